"""What a budget had left through a quarter, day by day."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from django.db.models import Sum

from budgets.models import DailyUsage, Entry, Line
from common import clock
from dashboards.horizon import Horizon
from dashboards.outlook import Path, Projection, project
from dashboards.standing import Standing


@dataclass(frozen=True, slots=True)
class Day:
    """Amounts are weighted GPU-seconds."""

    day: date
    end_s: int
    funding: int  # The net of that day's grants, transfers, refunds and adjustments.
    used: float
    left: float


@dataclass(frozen=True, slots=True)
class Funding:
    at_s: int
    change: int
    left: float


@dataclass(frozen=True, slots=True)
class BurnDown:
    horizon: Horizon
    budget: int
    days: list[Day]
    path: Path
    fundings: list[Funding]
    projection: Projection | None

    def even_pace(self, at_s: int) -> float:
        return self.budget * (1 - self.horizon.quarter.elapsed(at_s))

    @property
    def spent_on(self) -> date | None:
        """The day since which nothing has been left."""
        found = None
        for day in self.days:
            found = (found or day.day) if day.left <= 0 else None
        return found


def burn_down(standing: Standing) -> BurnDown:
    horizon, balance = standing.horizon, standing.balance
    node_ids = [below.node.pk for below in standing.walk()]
    usage = DailyUsage.objects.during(horizon.quarter).filter(project__in=node_ids)
    used_ms = dict(usage.values_list("day").annotate(Sum("charged_ms")))
    last_day = clock.moment(horizon.at_s - 1).date()  # It takes what lies beyond, so the line ends at what is left.
    used_ms[last_day] = sum(charged_ms for day, charged_ms in used_ms.items() if day >= last_day)
    changes = _changes_by_day(node_ids, horizon)

    at_s = horizon.quarter.start_s
    left = float(balance.budget - sum(change for _, change in changes.values()))
    days, fundings, path = [], [], [(at_s, left)]
    for day, seconds in clock.split_by_day(at_s, horizon.at_s):
        used = int(used_ms.get(day, 0)) / 1000
        changed_s, change = changes.get(day, (at_s, 0))
        if change:
            before = left - used * (changed_s - at_s) / seconds
            path += [(changed_s, before), (changed_s, before + change)]
            fundings.append(Funding(changed_s, change, before + change))
        at_s, left = at_s + seconds, left + change - used
        path.append((at_s, left))
        days.append(Day(day, at_s, change, used, left))
    projection = project(balance.remaining, standing.history, horizon) if balance.remaining > 0 else None
    return BurnDown(horizon, balance.budget, days, path, fundings, projection)


def _changes_by_day(node_ids: list[int], horizon: Horizon) -> dict[date, tuple[int, int]]:
    """Each day's last change and their net. Base grants hold from the start, whenever they were imported."""
    start_s, last_s = horizon.quarter.start_s, horizon.at_s - 1
    lines = Line.objects.filter(entry__period=str(horizon.quarter), node__in=node_ids, entry__at_s__gt=start_s)
    lines = lines.exclude(entry__kind=Entry.Kind.BASE).order_by("entry__at_s")
    changes: dict[date, tuple[int, int]] = defaultdict(lambda: (0, 0))
    for entered_s, change in lines.values_list("entry__at_s").annotate(Sum("gpu_seconds")):
        at_s = min(entered_s, last_s)
        if change and at_s >= start_s:
            day = clock.moment(at_s).date()
            changes[day] = (at_s, changes[day][1] + int(change))
    return changes
