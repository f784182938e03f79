"""What a budget had left through a quarter, day by day."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from django.db.models import Sum

from budgets.balances import Balance
from budgets.periods import Days
from common import clock
from common.database import InList
from dashboards.horizon import Horizon
from dashboards.later_lines import later_lines
from dashboards.outlook import Path, Projection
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
    daily_use, days_known = standing.daily_use, list(clock.split_by_day(horizon.quarter.start_s, horizon.at_s))
    if (last := len(days_known) - 1) >= 0:  # The last day takes all later use, so the line ends at what is left.
        daily_use[last] = sum(daily_use[last:])
    changes = _changes_by_day(standing.node_ids, horizon, standing.node.archived_s)

    at_s = horizon.quarter.start_s
    left = float(balance.budget - sum(change for _, change in changes.values()))
    for lapsed_s, lapsed in _lapses(balance, horizon):
        day = clock.moment(lapsed_s).date()
        changes[day] = (lapsed_s, changes.get(day, (0, 0))[1] - lapsed)
    days, fundings, path = [], [], [(at_s, left)]
    for (day, seconds), used in zip(days_known, daily_use, strict=False):
        changed_s, change = changes.get(day, (at_s, 0))
        if change:
            before = left - used * (changed_s - at_s) / seconds
            path += [(changed_s, before), (changed_s, before + change)]
            fundings.append(Funding(changed_s, change, before + change))
        at_s, left = at_s + seconds, left + change - used
        path.append((at_s, left))
        days.append(Day(day, at_s, change, used, left))
    projection = standing.projection if balance.remaining > 0 else None
    return BurnDown(horizon, balance.budget, days, path, fundings, projection)


def _lapses(balance: Balance, horizon: Horizon) -> list[tuple[int, int]]:
    """An award's rest goes on its last day. What money gained or lost on the rate card's prices shows at the end."""
    if not balance.lapsed:
        return []
    last_s = horizon.at_s - 1
    lapses = [
        (min(last_s, Days(source.last_day, source.last_day).end_s - 1), source.unspent)
        for below in balance.walk()
        for source in below.sources
        if source.unspent != source.left and balance.elapsed < 1
    ]
    return [*lapses, (last_s, balance.lapsed - sum(amount for _, amount in lapses))]


def _changes_by_day(node_ids: InList, horizon: Horizon, archived_s: int | None) -> dict[date, tuple[int, int]]:
    """Each day's last change and their net."""
    start_s, last_s = horizon.quarter.start_s, horizon.at_s - 1
    lines = later_lines(horizon.quarter, node_ids, archived_s).order_by("entry__at_s")
    changes: dict[date, tuple[int, int]] = defaultdict(lambda: (0, 0))
    for entered_s, change in lines.values_list("entry__at_s").annotate(Sum("gpu_seconds")):
        at_s = min(entered_s, last_s)
        if change and at_s >= start_s:
            day = clock.moment(at_s).date()
            changes[day] = (at_s, changes[day][1] + int(change))
    return changes
