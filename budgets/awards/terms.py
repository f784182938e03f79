"""Records and amends an award's terms."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from decimal import ROUND_CEILING, Decimal

from django.db import transaction
from django.db.models import QuerySet, Sum

from budgets.earmarks import keys_of
from budgets.entries import NewEntries, shift
from budgets.late import settle_late_usage
from budgets.ledger import MAX_GPU_HOURS
from budgets.models import Award, Earmark, Entry, GpuModel, Line, TreeNode
from budgets.pricing import MAX_PRICE
from budgets.quarters import Quarter
from budgets.rates import RateCard
from budgets.supply import pools
from common import clock
from common.database import lock
from common.errors import Conflict, Refused
from common.templatetags.figures import hours
from engine.units import HOUR_S
from people.access import require_admin
from people.audit import audit
from people.models import User

MAX_YEARS = 20
MAX_MONEY = 10**12
MAX_REFERENCE_LENGTH, MAX_FUNDER_LENGTH = 100, 200


@dataclass(frozen=True, slots=True, kw_only=True)
class Terms:
    reference: str
    funder: str = ""
    first_day: date
    last_day: date
    gpu_seconds: int | None = None  # The amount is either this or `money`.
    money: Decimal | None = None
    price: Decimal | None = None  # Of a GPU-hour. Without one, the award keeps its own, or takes the rate card's.


@transaction.atomic
def save_award(*, actor: User | None, terms: Terms, award: Award | None = None, models: Iterable[str] = ()) -> Award:
    """A new award, or new terms for one. `models` are those whose rates set the price of an award in money."""
    require_admin(actor, "record an award")
    lock("budgets")
    if award:
        award.refresh_from_db()
    award = award or Award()
    award.is_open_ended = award.has_open_days = False
    store_terms(actor, award, terms, models)
    require_covered(award)
    return award


def store_terms(actor: User | None, award: Award, terms: Terms, models: Iterable[str] = ()) -> bool:
    """Whether anything changed. For the holder of the lock, who has checked rights and will `require_covered`."""
    before = _values(award) if award.pk else None
    _set_names(award, terms)
    if not terms.first_day <= terms.last_day or terms.last_day.year - terms.first_day.year > MAX_YEARS:
        raise Refused(f"The last day must follow the first, by at most {MAX_YEARS} years.", field="last_day")
    award.first_day, award.last_day = terms.first_day, terms.last_day
    _set_amount(award, terms, models)
    award.save()
    if _values(award) == before:
        return False
    audit(actor, "amend award" if before else "record award", award, **_values(award))
    if before:
        _move_into_its_days(actor, award)
        settle_late_usage()  # New days or a new price can change what it pays for in a closed quarter.
    return True


@transaction.atomic
def delete_award(*, actor: User | None, award: Award) -> None:
    """For one recorded by mistake."""
    require_admin(actor, "delete an award")
    lock("budgets")
    if Entry.objects.filter(earmark__award=award).exists():
        raise Conflict(f"{award} is in the ledger, so it stays. Fund its projects with 0 instead.", code="in_use")
    audit(actor, "delete award", award)
    award.delete()


def terms_of(award: Award) -> Terms:
    money, price = (
        None if milli is None else Decimal(milli) / 1000 for milli in (award.money_milli, award.price_milli)
    )
    return Terms(
        reference=award.reference,
        funder=award.funder,
        first_day=award.first_day,
        last_day=award.last_day,
        gpu_seconds=award.gpu_seconds if money is None else None,
        money=money,
        price=price,
    )


def allotted(award: Award) -> int:
    """The GPU-seconds that it has handed to projects, over all quarters. A refund only undoes a payment."""
    handed_out = lines_of(award).exclude(entry__kind=Entry.Kind.REFUND)
    totals = handed_out.values_list("node_id", "entry__earmark_id").annotate(total=Sum("gpu_seconds"))
    return sum(max(0, int(total)) for _, _, total in totals)


def lines_of(award: Award) -> QuerySet[Line]:
    return Line.objects.filter(entry__earmark__award=award, node__isnull=False).order_by()


def require_covered(award: Award) -> None:
    if (handed_out := allotted(award)) > award.gpu_seconds:
        raise Conflict(
            f"{award} comes to {hours(award.gpu_seconds)} GPU-hours, and its projects would have {hours(handed_out)}. "
            "Raise its amount, or fund them with less.",
            field="gpu_hours",
            code="insufficient_budget",
        )


def bought_by(money: Decimal, price_milli: int) -> int:
    """Whole GPU-seconds, rounded down."""
    return int(money * 1000 * HOUR_S // price_milli)


def _values(award: Award) -> dict[str, object]:
    names = ("reference", "funder", "gpu_seconds", "money_milli", "price_milli")
    return {name: getattr(award, name) for name in names} | {"days": f"{award.first_day} to {award.last_day}"}


def _set_names(award: Award, terms: Terms) -> None:
    reference, funder = (unicodedata.normalize("NFC", " ".join(t.split())) for t in (terms.reference, terms.funder))
    if not (0 < len(reference) <= MAX_REFERENCE_LENGTH and reference.isprintable()):
        raise Refused(f"A reference needs 1 to {MAX_REFERENCE_LENGTH} printable characters.", field="reference")
    if len(funder) > MAX_FUNDER_LENGTH or not funder.isprintable():
        raise Refused(f"A funder's name has at most {MAX_FUNDER_LENGTH} printable characters.", field="funder")
    if Award.objects.filter(key=reference.casefold()).exclude(pk=award.pk).exists():
        raise Conflict(f"There is already an award {reference}.", field="reference", code="exists")
    award.reference, award.key, award.funder = reference, reference.casefold(), funder


def _set_amount(award: Award, terms: Terms, models: Iterable[str]) -> None:
    if (terms.gpu_seconds is None) == (terms.money is None):
        raise Refused("Give the amount either in GPU-hours or in money.", field="gpu_hours")
    if terms.money is None:
        award.gpu_seconds, award.money_milli, award.price_milli = terms.gpu_seconds or 0, None, None
    else:
        if not 0 <= terms.money <= MAX_MONEY:
            raise Refused(f"The money must be from 0 to {MAX_MONEY:,}.", field="money")
        if terms.price is not None and not Decimal("0.001") <= terms.price <= MAX_PRICE:
            raise Refused(f"The price must be from 0.001 to {MAX_PRICE:,}.", field="price")
        price_milli = (
            round(terms.price * 1000)
            if terms.price
            else award.price_milli or card_price_milli(models, award.first_day, award.last_day)
        )
        award.money_milli, award.price_milli = int(terms.money * 1000), price_milli
        award.gpu_seconds = bought_by(terms.money, price_milli)
    if not 0 <= award.gpu_seconds <= MAX_GPU_HOURS * HOUR_S:
        raise Refused(f"An award can come to between 0 and {MAX_GPU_HOURS:,} GPU-hours.", field="gpu_hours")


def card_price_milli(models: Iterable[str], first_day: date, last_day: date) -> int:
    """The dearest GPU-hour among the models, so that the money is sure to cover the hours that it shows."""
    keys, rates, cards = keys_of(models), RateCard(), pools()
    day = min(max(first_day, clock.today()), last_day)
    prices = [
        (Decimal(rate.price_milli * 1000) / rate.weight_milli).to_integral_value(ROUND_CEILING)
        for model in (GpuModel.objects.filter(key__in=keys) if keys else GpuModel.objects.all())
        for cluster in {pool.cluster for pool in cards if pool.model == model} or {""}
        if (rate := rates.on(day, cluster, model.pk)).price_milli
    ]
    if not prices:
        raise Refused("The rate card has no price for these cards. Set one, or give the award's own.", field="price")
    return int(max(prices))


def _move_into_its_days(actor: User | None, award: Award) -> None:
    """Time for a quarter that the award no longer reaches goes to the nearest one that it does."""
    first, last = Quarter.containing(award.first_day), Quarter.containing(award.last_day)
    outside = lines_of(award).exclude(entry__period__range=(str(first), str(last)))
    columns = ("entry__period", "node_id", "entry__earmark_id", "entry__kind")
    entries = NewEntries(actor)
    for period, node_id, earmark_id, kind, total in outside.values_list(*columns).annotate(Sum("gpu_seconds")):
        if total:
            quarter, earmark = Quarter.parse(period), Earmark.objects.get(pk=earmark_id)
            project, reason = (
                TreeNode.objects.get(pk=node_id),
                f"{award} now runs {award.first_day} to {award.last_day}",
            )
            for where, amount in ((quarter, -int(total)), (min(max(quarter, first), last), int(total))):
                entries.add(shift(Entry.Kind(kind), where, None, project, amount, earmark), reason=reason)
    entries.write()
