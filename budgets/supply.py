"""What the clusters can deliver. The bridge writes it, and funding is checked against it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from django.db.models import Max, Q, QuerySet, Sum

from budgets.models import Capacity, Earmark, GpuModel, Line, Maintenance, TreeNode
from budgets.quarters import Quarter
from budgets.rates import RateCard
from budgets.sources import sources_in
from common import clock
from common.errors import Refused
from common.templatetags.figures import hours
from engine.units import CARD

ROUNDING = 1.0001  # Budgets that share out the supply are rounded.


class Supply(NamedTuple):
    """Weighted GPU-seconds."""

    healthy: int
    maintenance: int


def set_capacity(cluster: str, parts: Mapping[int, tuple[int, int]], at_s: int) -> None:
    """Record a cluster's (installed, healthy) parts by model id. The first record stands for the past as well."""
    rows = Capacity.objects.filter(cluster=cluster)
    latest = rows.values("model_id").annotate(last=Max("id")).values("last")
    stored = {row.model_id: row for row in Capacity.objects.filter(pk__in=latest)}
    for model_id in parts.keys() | stored.keys():
        installed, healthy = parts.get(model_id, (0, 0))
        row = stored.get(model_id)
        if row is None or (row.installed_parts, row.healthy_parts) != (installed, healthy):
            since_s = max(at_s, row.since_s if row else 0) if stored else 0
            values = {"installed_parts": installed, "healthy_parts": healthy}
            rows.update_or_create(cluster=cluster, model_id=model_id, since_s=since_s, defaults=values)


def pools() -> list[Capacity]:
    """Each cluster's cards of each model, as they are now."""
    latest = Capacity.objects.values("cluster", "model_id").annotate(last=Max("id")).values("last")
    present = Capacity.objects.filter(pk__in=latest, installed_parts__gt=0)
    return list(present.select_related("model").order_by("cluster", "model__key"))


def capacity_from(start_s: int) -> QuerySet[Capacity]:
    """Each pool as it was then, and every later change, in order."""
    earlier = Capacity.objects.filter(since_s__lte=start_s).values("cluster", "model").annotate(last=Max("pk"))
    return Capacity.objects.filter(Q(since_s__gt=start_s) | Q(pk__in=earlier.values("last"))).order_by("since_s")


def require_cards(cluster: str, model: GpuModel | None, cards: int | None) -> None:
    installed = sum(p.installed_parts for p in pools() if p.cluster == cluster and model in (None, p.model))
    if not installed:
        raise Refused(f'No {model or "cards"} in a cluster named "{cluster[:100]}". Choose others.', field="pool")
    if cards is not None and not 0 < cards * CARD <= installed:
        raise Refused(f"Give from 1 to {installed // CARD:,} cards, which is all that {cluster} has.", field="cards")


def price_of_a_gpu_hour(quarter: Quarter) -> float | None:
    """In the site's currency, averaged over the healthy cards that have a price."""
    rates = RateCard()
    terms = [(pool.healthy_parts, rates.on(quarter.first_day, pool.cluster, pool.model_id)) for pool in pools()]
    weighted = sum(parts * t.weight_milli for parts, t in terms if t.price_milli is not None)
    return sum(parts * (t.price_milli or 0) for parts, t in terms) / weighted if weighted else None


def supply_of(quarter: Quarter, model_keys: Collection[str] = ()) -> Supply | None:
    """With today's health assumed to last, and of all models unless some are given. None if no cluster is known."""
    series: dict[tuple[str, int], list[tuple[int, int, int]]] = defaultdict(list)
    columns = ("cluster", "model_id", "since_s", "installed_parts", "healthy_parts")
    changes = capacity_from(quarter.start_s).filter(since_s__lt=quarter.end_s)
    for cluster, model_id, since_s, installed, healthy in changes.values_list(*columns):
        series[cluster, model_id].append((since_s, installed, healthy))
    if not series:
        return None
    if model_keys:
        model_ids = set(GpuModel.objects.filter(key__in=model_keys).values_list("pk", flat=True))
        series = {key: steps for key, steps in series.items() if key[1] in model_ids}
    rates, healthy_ms, lost_ms = RateCard(), 0, 0
    start_s, end_s = quarter.start_s, quarter.end_s
    windows = list(Maintenance.objects.filter(start_s__lt=end_s, end_s__gt=start_s))
    for (cluster, model_id), steps in series.items():
        own = [window for window in windows if window.cluster == cluster and window.model_id in (None, model_id)]
        for (since_s, installed, healthy), (until_s, _, _) in zip(steps, [*steps[1:], (end_s, 0, 0)], strict=True):
            for from_s, to_s, lost in _losses(own, max(since_s, start_s), min(until_s, end_s), installed, healthy):
                for day, seconds in clock.split_by_day(from_s, to_s):
                    rate = rates.on(day, cluster, model_id)
                    healthy_ms += rate.gpu_ms(healthy * seconds)
                    lost_ms += rate.gpu_ms(lost * seconds)
    return Supply(healthy_ms // 1000, lost_ms // 1000)


def healthy_supply(quarter: Quarter, model_keys: Collection[str] = ()) -> int | None:
    """Weighted GPU-seconds, less maintenance."""
    supply = supply_of(quarter, model_keys)
    return None if supply is None else supply.healthy - supply.maintenance


def _losses(
    windows: list[Maintenance], start_s: int, end_s: int, installed: int, healthy: int
) -> Iterator[tuple[int, int, int]]:
    """The span, cut wherever the healthy parts that maintenance takes change."""
    edges = {at_s for window in windows for at_s in (window.start_s, window.end_s) if start_s < at_s < end_s}
    for from_s, to_s in pairwise([start_s, *sorted(edges), end_s]):
        active = [window for window in windows if window.start_s <= from_s < window.end_s]
        out = sum(installed if window.cards is None else window.cards * CARD for window in active)
        if any(window.start_s <= clock.now_s() for window in active):  # Cards drained for it count as sick already.
            out -= installed - healthy
        yield from_s, to_s, max(0, min(healthy, out))


def promised_by_models(quarter: Quarter, nodes: QuerySet[TreeNode] | None = None) -> Counter[frozenset[str]]:
    """The GPU-seconds that are good for certain models only, by the keys of those."""
    promised: Counter[frozenset[str]] = Counter()
    for sources in sources_in(quarter, None if nodes is None else list(nodes.values_list("pk", flat=True))).values():
        for source in sources:
            if source.model_keys:
                promised[frozenset(source.model_keys)] += source.amount
    return +promised


def funded_from_supply(quarter: Quarter) -> int:
    """All budgets, with what awards kept from earlier quarters, and without refunds."""
    lines = Line.objects.filter(entry__period=str(quarter), node__isnull=False).exclude(entry__kind="refund")
    kept = sum(source.kept for sources in sources_in(quarter).values() for source in sources)
    return int(lines.aggregate(total=Sum("gpu_seconds", default=0))["total"]) + kept


def overfunding_warning(quarter: Quarter) -> str | None:
    supply, funded = healthy_supply(quarter), funded_from_supply(quarter)
    if supply is None or funded <= supply * ROUNDING:
        return None if supply is None else _overpromising_warning(quarter)
    return (
        f"{quarter} is funded with {hours(funded)} GPU-hours, but healthy cards supply {hours(supply)}. "
        "Not every project can get its whole budget."
    )


def _overpromising_warning(quarter: Quarter) -> str | None:
    promised = promised_by_models(quarter)
    for group in sorted(promised, key=sorted):
        total = sum(amount for models, amount in promised.items() if models <= group)
        if total > (supply := healthy_supply(quarter, group) or 0) * ROUNDING:
            names = " or ".join(Earmark(keys=",".join(sorted(group))).model_names)
            return (
                f"{quarter} promises {hours(total)} GPU-hours of {names}, but those cards supply {hours(supply)}. "
                "Not every project can get its whole budget."
            )
    return None
