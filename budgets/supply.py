"""What the clusters can deliver. The bridge writes it, and funding is checked against it."""

from collections import defaultdict
from collections.abc import Mapping

from django.db.models import Max, Sum

from budgets.models import Capacity, Line
from budgets.quarters import Quarter
from budgets.rates import RateCard
from common import clock
from common.templatetags.figures import hours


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


def healthy_supply(quarter: Quarter) -> int | None:
    """Weighted GPU-seconds, with today's health assumed to last. None if no cluster is known."""
    series: dict[tuple[str, int], list[tuple[int, int]]] = defaultdict(list)
    rows = Capacity.objects.order_by("since_s").values_list("cluster", "model_id", "since_s", "healthy_parts")
    for cluster, model_id, since_s, healthy in rows:
        series[cluster, model_id].append((since_s, healthy))
    if not series:
        return None
    rates, gpu_ms = RateCard(), 0
    start_s, end_s = quarter.start_s, quarter.end_s
    for (_, model_id), steps in series.items():
        for (since_s, healthy), (until_s, _) in zip(steps, [*steps[1:], (end_s, 0)], strict=True):
            for day, seconds in clock.split_by_day(max(since_s, start_s), min(until_s, end_s)):
                gpu_ms += rates.on(day, model_id).gpu_ms(healthy * seconds)
    return gpu_ms // 1000


def overfunding_warning(quarter: Quarter) -> str | None:
    supply = healthy_supply(quarter)
    lines = Line.objects.filter(entry__period=str(quarter), node__isnull=False).exclude(entry__kind="refund")
    funded = lines.aggregate(total=Sum("gpu_seconds", default=0))["total"]
    if supply is None or funded <= supply * 1.0001:  # Budgets that share out the supply are rounded.
        return None
    return (
        f"{quarter} is funded with {hours(funded)} GPU-hours, but healthy cards supply {hours(supply)}. "
        "Not every project can get its whole budget."
    )
