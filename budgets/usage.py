"""Usage summed for reports."""

from collections import Counter, defaultdict
from datetime import date
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet, Sum

from budgets.models import ClosedNode, ProjectUsage, QuarterUsage, TreeNode
from budgets.quarters import Quarter
from budgets.summaries import DAYS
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
    column, names = GROUPINGS[by], {}
    if by == "project":
        column, names = "project_id", dict(TreeNode.objects.values_list("pk", "path"))
        names |= dict(ClosedNode.objects.filter(closing__period=str(quarter)).values_list("node_id", "path"))
    # Grouping in the order of the table's index spares the database a sort.
    leading = ["period"] if by == "project" and usage.model is QuarterUsage else []
    rows = usage.order_by().values_list(*leading, column)
    unfunded = Sum("part_seconds", filter=Q(funded=False), default=0)
    sums: dict[str, list[Any]] = defaultdict(lambda: [0, 0, 0, None])
    for *_, name, part_seconds, charged_ms, cost_milli, free in rows.annotate(
        raw=Sum("part_seconds"), charged=Sum("charged_ms"), cost=Sum("cost_milli"), free=unfunded
    ):
        total = sums[names.get(name) or str(name) or NOT_NAMED]
        total[0] += int(part_seconds)
        total[1] += int(free)
        total[2] += int(charged_ms)
        if cost_milli is not None:
            total[3] = (total[3] or 0) + int(cost_milli) / 1000
    found = [
        Total(name, raw / (CARD * HOUR_S), unfunded / (CARD * HOUR_S), charged_ms / (1000 * HOUR_S), cost)
        for name, (raw, unfunded, charged_ms, cost) in sums.items()
        if raw or charged_ms
    ]
    return sorted(found) if by == "day" else sorted(found, key=lambda total: (-total.card_hours, total.name))


def charged_ms_by_project(first_day: date, last_day: date) -> Counter[int]:
    """On those days, as their quarters were closed. It reads one row for each project and quarter."""
    found: Counter[int] = Counter()
    quarter = Quarter.containing(first_day)
    while quarter.first_day <= last_day and first_day <= last_day:
        days = slice(max(0, (first_day - quarter.first_day).days), (last_day - quarter.first_day).days + 1)
        for key, packed in ProjectUsage.objects.during(quarter).values_list("project_id", "daily_charged_ms"):
            if charged_ms := sum(DAYS.unpack(packed)[days]):
                found[key] += charged_ms
        quarter = quarter.plus(1)
    return found
