"""Forecasts a project's further use from its daily use so far.

Use is modelled as a level that drifts slowly, plus a swing around it that fades from day to day.
docs/reference/budgets.md has the method, and docs/figures.md its backtest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise
from math import sqrt

HALF_LIFE_DAYS = 7  # The fair-share window. It also weighs the days of a week about evenly.
HISTORY_DAYS = 56  # Older days weigh under 0.4% in all.
MAX_PERSISTENCE = 0.9
ASSUMED_SPREAD = 0.5  # Of the level. It counts as one day seen, so that a day or two never look certain.

_KEEP = 0.5 ** (1 / HALF_LIFE_DAYS)
_NORMAL_90 = 1.2816


@dataclass(frozen=True, slots=True)
class Forecast:
    """Cumulative further use after 1, 2, ... days, in the unit of the history. `low` to `high` is an 80% band."""

    expected: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]


def forecast(daily: Sequence[float], days_ahead: int) -> Forecast:
    """`daily` holds whole days, the oldest first. Days before the first use say nothing of the pace."""
    days = [max(0.0, float(use)) for use in dropwhile(lambda use: use <= 0, daily)][-HISTORY_DAYS:]
    if not any(days):
        nothing = (0.0,) * days_ahead
        return Forecast(nothing, nothing, nothing)

    weights = [_KEEP**age for age in reversed(range(len(days)))]
    weight = sum(weights)
    level = sum(w * use for w, use in zip(weights, days, strict=True)) / weight
    days_seen = weight**2 / sum(w * w for w in weights)

    swings = [use - level for use in days]
    squares = sum(w * swing * swing for w, swing in zip(weights, swings, strict=True))
    products = sum(w * a * b for w, (a, b) in zip(weights[1:], pairwise(swings), strict=True))
    correlation = products / squares if squares else 0.0
    # A short series understates its own autocorrelation, by about (1 + 3r) / n.
    persistence = min(MAX_PERSISTENCE, max(0.0, correlation + (1 + 3 * correlation) / max(days_seen, 4)))
    variance = squares / weight + (ASSUMED_SPREAD * level) ** 2 / days_seen
    # A swing that lasts for days moves a sum by more than its own size.
    lasting_variance = variance * (1 + persistence) / (1 - persistence)
    quantile = _NORMAL_90 + (_NORMAL_90**3 + _NORMAL_90) / (4 * days_seen)  # Student's t, to first order.

    expected, low, high = [0.0], [0.0], [0.0]
    faded = 1.0
    from_swings = from_level = from_drift = 0.0
    for day in range(days_ahead):
        faded *= persistence
        total = expected[-1] + level + faded * swings[-1]
        from_swings += (1 - faded) ** 2
        from_level += 1 - faded
        from_drift += ((1 - _KEEP) * day) ** 2  # The drift for which this half-life is the best one.
        margin = quantile * sqrt(lasting_variance * (from_swings + from_level**2 / days_seen + from_drift))
        expected.append(total)
        low.append(max(low[-1], total - margin))  # What is used stays used.
        high.append(total + margin)
    return Forecast(tuple(expected[1:]), tuple(low[1:]), tuple(high[1:]))
