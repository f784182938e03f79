"""Changes to the rate card."""

from datetime import date
from decimal import Decimal
from typing import Literal

from django.db import transaction
from django.db.models import Min

from budgets.frozen import closed_quarters
from budgets.models import Capacity, GpuModel, Rate, SiteUsage
from budgets.models.hardware import UNKNOWN_MODEL
from budgets.rollup import reprice
from common import clock
from common.database import is_in_use, lock
from common.errors import Conflict, Refused
from common.typos import ask_if_unknown
from people.access import require_admin
from people.audit import audit
from people.models import User

MAX_WEIGHT = 1_000
MAX_PRICE = 1_000_000
MAX_SPEED = 1_000


@transaction.atomic
def set_rate(
    *,
    actor: User | None,
    model: str,
    weight: Decimal,
    since: date | None = None,
    price: Decimal | None = None,
    cluster: str = "",
    speed: Decimal | None = None,
    as_typed: bool = False,
) -> Rate:
    """Set what a card-hour of the model costs from a day on, and charge the usage since then again.

    Without `speed`, the model keeps the speed that it has.
    """
    require_admin(actor, "change the rate card")
    model, cluster = model.strip(), cluster.strip()
    lock("budgets")
    if not as_typed:
        ask_about_names(model, cluster)
    since = since or offered_day(model, cluster)
    rate, outcome = store_rate(actor=actor, model=model, cluster=cluster, since=since, weight=weight, price=price)
    if outcome != "unchanged":
        reprice(rate.model_id, since)
    if speed is not None:
        store_speed(actor=actor, model=rate.model, speed=speed)
    return rate


def store_speed(*, actor: User | None, model: GpuModel, speed: Decimal | None) -> bool:
    """For a caller that has checked rights. A speed holds for every day and cluster. Return whether it changed."""
    speed_milli = None if speed is None else checked_speed_milli(speed)
    if speed_milli == model.speed_milli:
        return False
    model.speed_milli = speed_milli
    model.save(update_fields=["speed_milli"])
    audit(actor, "set speed", model, speed_milli=speed_milli)
    return True


def checked_speed_milli(speed: Decimal, field: str = "speed") -> int:
    if not (speed.is_finite() and Decimal("0.001") <= speed <= MAX_SPEED):
        raise Refused(f"A speed must be from 0.001 to {MAX_SPEED:,}.", field=field)
    return round(speed * 1000)


def store_rate(
    *, actor: User | None, model: str, cluster: str, since: date, weight: Decimal, price: Decimal | None
) -> tuple[Rate, Literal["new", "changed", "unchanged"]]:
    """For a caller that holds the lock, has checked rights, and will `reprice` the model's usage."""
    if not 0 < len(model) <= 200:
        raise Refused("A model's name needs 1 to 200 characters.", field="model")
    if len(cluster) > 100:
        raise Refused("A cluster's name has at most 100 characters.", field="cluster")
    if not (weight.is_finite() and Decimal("0.001") <= weight <= MAX_WEIGHT):
        raise Refused(f"The weight must be from 0.001 to {MAX_WEIGHT:,}.", field="weight")
    if price is not None and not (price.is_finite() and 0 <= price <= MAX_PRICE):
        raise Refused(f"The price must be from 0 to {MAX_PRICE:,}.", field="price")
    values = {"weight_milli": round(weight * 1000), "price_milli": None if price is None else round(price * 1000)}
    earlier = next((rate for rate in rates_of(model, cluster) if rate.since == since), None)
    if earlier and (earlier.weight_milli, earlier.price_milli) == tuple(values.values()):
        return earlier, "unchanged"
    if (closed := max(closed_quarters(), default=None)) and since <= closed.last_day:
        message = f"{closed} is closed, and keeps its rates. Choose {closed.plus(1).first_day} or a later day."
        raise Conflict(message, field="since", code="period_closed")
    rate, is_new = Rate.objects.update_or_create(
        model_id=GpuModel.ids_for([model])[model],
        cluster=earlier.cluster if earlier else _as_spelt(cluster),
        since=since,
        defaults=values,
    )
    audit(actor, "set rate", rate, **values)
    return rate, "new" if is_new else "changed"


def ask_about_names(model: str, cluster: str) -> None:
    """Before any cards are known, a site may well set several rates in a row."""
    if model and model.casefold() != UNKNOWN_MODEL and named_models_of_cards():
        ask_if_unknown([model], GpuModel.objects.values_list("name", flat=True), kind="GPU model", field="model")
    if cluster:
        ask_if_unknown([cluster], clusters_of_cards(), kind="cluster", field="cluster")


def rates_of(model: str, cluster: str) -> list[Rate]:
    """The model's rates for just that cluster, or with "" for the whole site. The earliest comes first."""
    rates = Rate.objects.filter(model__key=model.casefold()).select_related("model").order_by("since")
    return [rate for rate in rates if rate.cluster.casefold() == cluster.casefold()]


def first_open_usage(model: str | None, cluster: str = "") -> date | None:
    """The first day of usage that a rate can still cover. None as the model means any."""
    usage = SiteUsage.objects.all() if model is None else SiteUsage.objects.filter(model__key=model.casefold())
    if cluster:
        usage = usage.filter(cluster=_as_spelt(cluster))
    if closed := max(closed_quarters(), default=None):
        usage = usage.filter(day__gt=closed.last_day)
    return usage.aggregate(first=Min("day"))["first"]


def offered_day(model: str, cluster: str = "") -> date:
    """A first rate is offered from the first usage, and a later one from today."""
    is_first = not (rates_of(model, cluster) or rates_of(model, ""))
    return min((is_first and first_open_usage(model, cluster)) or date.max, clock.today())


def uncovered_usage_warning(rate: Rate) -> str | None:
    """For a first rate that begins after the usage does."""
    model = rate.model.name
    begins = min(other.since for other in (rate, *rates_of(model, rate.cluster), *rates_of(model, "")))
    if rate.since == begins and (first := first_open_usage(model, rate.cluster)) and first < begins:
        return (
            f"{model} has been in use since {first}, and until {begins} weighs 1 and has no price. "
            f"To cover that usage, set its rate from {first}."
        )
    return None


@transaction.atomic
def delete_rate(*, actor: User | None, rate: Rate) -> None:
    """One that has not begun, or whose cluster or model nothing else names. Such a model goes with its last rate."""
    require_admin(actor, "change the rate card")
    lock("budgets")
    model, is_used = rate.model, is_in_use(rate.model)
    is_of_no_cluster = rate.cluster and _as_spelt(rate.cluster) not in clusters_of_cards()
    if is_used and rate.since <= clock.today() and not is_of_no_cluster:
        raise Conflict(f"The rate of {rate} has been in use. Set another for that day to correct it.", code="in_use")
    audit(actor, "delete rate", rate, weight_milli=rate.weight_milli, price_milli=rate.price_milli)
    rate.delete()
    if is_used:
        reprice(model.pk, rate.since)
    elif not model.rates.exists():
        model.delete()


def models_of_cards() -> set[int]:
    """The ids of those that a cluster has had, or that a job has used."""
    return {key for rows in (Capacity, SiteUsage) for key in rows.objects.values_list("model_id", flat=True).distinct()}


def named_models_of_cards() -> list[str]:
    """Their names. Jobs whose model is unknown give no reason to doubt another name."""
    models = GpuModel.objects.filter(pk__in=models_of_cards()).exclude(key=UNKNOWN_MODEL)
    return list(models.values_list("name", flat=True))


def clusters_of_cards() -> set[str]:
    return {
        name for rows in (Capacity, SiteUsage) for name in rows.objects.values_list("cluster", flat=True).distinct()
    }


def _as_spelt(cluster: str) -> str:
    return cluster and next((name for name in clusters_of_cards() if name.casefold() == cluster.casefold()), cluster)
