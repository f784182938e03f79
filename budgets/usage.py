"""Usage summed for reports."""

from collections import defaultdict
from typing import Any, NamedTuple

from django.db.models import QuerySet, Sum

from budgets.models import ClosedNode
from budgets.quarters import Quarter
from engine.units import CARD, HOUR_S

GROUPINGS = {
    "account": "account__name",
    "project": "project__path",
    "user": "user",
    "model": "model__name",
    "cluster": "cluster",
    "day": "day",
}
NOT_NAMED = "unknown"


class Total(NamedTuple):
    name: str
    card_hours: float  # Raw, funded or not.
    unfunded_card_hours: float
    gpu_hours: float  # Weighted, and charged to a budget.
    cost: float | None  # Of the usage that has a price.


def totals(usage: QuerySet[Any], by: str, quarter: Quarter | None = None) -> list[Total]:
    """The largest first; days are in order. Given a closed quarter, projects have the paths that they had in it."""
    closed = ClosedNode.objects.filter(closing__period=str(quarter))
    former = dict(closed.values_list("node__path", "path")) if quarter and by == "project" else {}
    rows = usage.order_by().values_list(GROUPINGS[by], "funded")
    sums: dict[str, list[Any]] = defaultdict(lambda: [0, 0, 0, None])
    for name, funded, part_seconds, charged_ms, cost_milli in rows.annotate(
        Sum("part_seconds"), Sum("charged_ms"), Sum("cost_milli")
    ):
        total = sums[former.get(name, str(name)) or NOT_NAMED]
        total[0] += int(part_seconds)
        total[1] += 0 if funded else int(part_seconds)
        total[2] += int(charged_ms)
        if cost_milli is not None:
            total[3] = (total[3] or 0) + int(cost_milli) / 1000
    found = [
        Total(name, raw / (CARD * HOUR_S), unfunded / (CARD * HOUR_S), charged_ms / (1000 * HOUR_S), cost)
        for name, (raw, unfunded, charged_ms, cost) in sums.items()
        if raw or charged_ms
    ]
    return sorted(found) if by == "day" else sorted(found, key=lambda total: (-total.card_hours, total.name))
