"""Where the installed card-hours went."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

import pandas as pd

from dashboards.operations.blocks import ratio
from dashboards.operations.scope import Scope
from dashboards.summaries.sheets import CAPACITY, LAYOUTS, rows_of
from dashboards.summaries.sweep import PARTS

LAYOUT = LAYOUTS["capacity"]
HOURLY_DAYS = 3
BLOCK_DAYS, BLOCK_HOURS = 14, 6


@dataclass
class Capacity:
    """In part-seconds, by the names that `sweep.settle` gives."""

    total: Counter[str]
    by_stretch: dict[int, dict[str, int]]  # By the first hour of each.
    stretch_hours: int
    cost: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # Of the cards that have a price.
    priced: int = 0


def rates_of(total: Mapping[str, int]) -> dict[str, float | None]:
    """Availability and occupancy are of the nodes on record."""
    return {
        "availability": ratio(total["healthy"], total["installed"] - total["unlisted"]),
        "occupancy": ratio(total["healthy"] - total["free"], total["healthy"]),
        "utilization": ratio(total["load"], total["measured"]),
        "coverage": ratio(total["measured"], total["held"]),
    }


def capacity_totals(scope: Scope) -> dict[str, int]:
    return LAYOUT.totals(_hours(scope))


def capacity_by_cluster(scope: Scope) -> dict[int, dict[str, int]]:
    sheets = scope.period.sheets_by_cluster("capacity")
    return {calendar.cluster.pk: LAYOUT.totals(scope.of_its_model(sheet)) for calendar, sheet in sheets}


def capacity_of(scope: Scope) -> Capacity:
    hours = _hours(scope)
    period_days = (scope.last_day - scope.first_day).days + 1
    length = 1 if period_days <= HOURLY_DAYS else BLOCK_HOURS if period_days <= BLOCK_DAYS else 24
    found = Capacity(Counter(LAYOUT.totals(hours)), _by_stretch(hours, length), length)
    for calendar, sheet in scope.period.sheets_by_cluster("capacity"):
        days = LAYOUT.summed(scope.of_its_model(sheet), "day", "model")
        prices = pd.Series(
            [
                scope.rates.cost(date.fromordinal(day), calendar.cluster.name, model_id, 1)
                for day, model_id in rows_of(days[["day", "model"]])
            ],
            dtype=float,
        )
        found.priced += int(days["installed"][prices.notna()].sum())
        for name in ("installed", *PARTS):
            found.cost[name] += float((days[name] * prices).sum())
    return found


def _hours(scope: Scope) -> pd.DataFrame:
    return scope.of_its_model(scope.period.sheet("capacity"))


def _by_stretch(hours: pd.DataFrame, length: int) -> dict[int, dict[str, int]]:
    stretches = hours.groupby([hours["day"], hours["hour"] // length])
    firsts_s, sums = stretches["hour_s"].min(), stretches[list(CAPACITY)].sum()
    return {at_s: dict(zip(CAPACITY, row, strict=True)) for at_s, row in zip(firsts_s, rows_of(sums), strict=True)}
