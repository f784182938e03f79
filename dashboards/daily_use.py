"""Each project's charged use by the day, as forecasts and burn-downs read it."""

from collections.abc import Mapping
from datetime import timedelta

import numpy as np

from budgets.models import ProjectUsage
from budgets.quarters import Quarter
from budgets.summaries import QUARTER_DAYS
from common.database import InList
from dashboards.horizon import Horizon
from engine.forecast import Matrix


def daily_ms(rows: Mapping[int, int], horizon: Horizon, past_days: int) -> Matrix:
    """A row for each node: so many whole days before the horizon, and then its quarter's days as it was closed."""
    use_ms = np.zeros((len(rows), past_days + QUARTER_DAYS))
    first_day = horizon.day - timedelta(days=past_days)
    spanned = [Quarter.containing(first_day + timedelta(days=days)) for days in range(0, past_days, 28)]
    quarters = {str(quarter): quarter for quarter in (*spanned, horizon.quarter)}
    stored = ProjectUsage.objects.filter(period__in=quarters, project__in=InList(rows))
    found = list(stored.values_list("period", "is_late", "project_id", "daily_charged_ms"))
    for period, is_late in {row[:2] for row in found}:
        own = [row for row in found if row[:2] == (period, is_late)]
        places = [rows[row[2]] for row in own]
        days = np.frombuffer(b"".join(row[3] for row in own), "<i8").reshape(-1, QUARTER_DAYS)
        if period == str(horizon.quarter) and not is_late:
            use_ms[places, past_days:] = days
        shift = (quarters[period].first_day - first_day).days
        first, last = max(0, shift), min(past_days, shift + QUARTER_DAYS)
        use_ms[places, first:last] += days[:, first - shift : last - shift]
    return use_ms
