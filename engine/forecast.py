"""Forecasts a project's further use from its daily use so far, its queue, and the errors of past forecasts.

Use is modelled as a level that drifts slowly, plus a swing around it that fades from day to day.
docs/reference/budgets.md has the method, and docs/figures.md its backtest.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

HALF_LIFE_DAYS = 7  # The fair-share window. It also weighs the days of a week about evenly.
HISTORY_DAYS = 56  # Older days weigh under 0.4% in all.
MAX_PERSISTENCE = 0.9
ASSUMED_SPREAD = 0.5  # Of the level. It counts as one day seen, so that a day or two never look certain.

BAND = 0.8
HORIZONS_DAYS = (1, 2, 3, 5, 7, 10, 14, 21, 28, 42, 56)  # The band is calibrated at these, and interpolated between.
JUDGED_DAYS = 28  # Forecasts that came due longer ago are left out.
CALIBRATION_DAYS = HISTORY_DAYS + HORIZONS_DAYS[-1] + JUDGED_DAYS
LEAST_DAYS = 3  # A forecast from fewer days of use is mostly assumption, and is not judged.
ASSUMED_CASES = 10  # What the horizon before counts for: as many cases as it takes to see one in each tail.
MOST_CHANGE = 2.0  # Errors are pooled, so a site's steadiest or wildest projects may move the others' band only so far.

_KEEP = 0.5 ** (1 / HALF_LIFE_DAYS)
_NORMAL_90 = 1.2816

Matrix = NDArray[np.float64]


class Forecast(NamedTuple):
    """Cumulative further use after 1, 2, ... days, with a row for each project. `low` to `high` is an 80% band."""

    expected: Matrix
    low: Matrix
    high: Matrix


class Queues(NamedTuple):
    """Each project's work in hand, as columns, in the unit of the history."""

    running: Matrix  # What its runs are likely still to use.
    waiting: Matrix
    held: Matrix  # What those runs use in a day.
    even_pace: Matrix  # What its budget pays for in a day.

    def likely_use(self, days: Matrix) -> Matrix:
        """Runs end one by one. Waiting work takes over their cards, but no more of them than the budget pays for."""
        running = self.running * -np.expm1(-self.held * days / np.maximum(self.running, 1e-9))
        return np.clip(np.minimum(self.held, self.even_pace) * days, running, running + self.waiting)

    def heavy_use(self, days: Matrix) -> Matrix:
        """The project keeps all its cards for as long as it has work."""
        return np.minimum(self.held * days, self.running + self.waiting)


def forecast(daily: Matrix, days_ahead: int, widths: Sequence[float] = (), queues: Queues | None = None) -> Forecast:
    """`daily` has a row of whole days for each project, the oldest first. `widths` come from `calibrate`."""
    expected, margin = _from_history(daily[:, -HISTORY_DAYS:], days_ahead)
    days = np.arange(1.0, days_ahead + 1)
    if widths:
        margin = margin * np.interp(days, HORIZONS_DAYS, widths)
    low = np.maximum.accumulate(np.maximum(expected - margin, 0), axis=1)  # Total use cannot fall.
    high = np.maximum.accumulate(expected + margin, axis=1)
    if queues:  # Work in hand may yet be cancelled, so it leaves the low end alone.
        expected = np.maximum(expected, queues.likely_use(days))
        high = np.maximum.reduce([high, expected, queues.heavy_use(days)])
    return Forecast(expected, low, high)


def calibrate(daily: Matrix) -> list[float]:
    """For each of `HORIZONS_DAYS`, by how much the band had to be widened to hold 80% of these projects' past use.

    Where few forecasts have come due, it leans on the horizon before. With none at all, the model's own band stands.
    """
    daily = daily[:, -CALIBRATION_DAYS:]
    today, so_far = daily.shape[1], np.pad(daily.cumsum(axis=1), ((0, 0), (1, 0)))
    made = {}
    for day in range(max(LEAST_DAYS, today - JUDGED_DAYS - HORIZONS_DAYS[-1]), today):
        past = daily[:, max(0, day - HISTORY_DAYS) : day]
        if (rows := np.flatnonzero((past[:, : past.shape[1] - LEAST_DAYS + 1] > 0).any(axis=1))).size:
            made[day] = rows, *_from_history(past[rows], today - day)

    widths, width = [], 1.0
    for horizon in HORIZONS_DAYS:
        width = max(width, 1.0)  # That use is steady over a day does not show that it is over a month.
        misses, weights = [], []
        for day, (rows, expected, margin) in made.items():
            if 0 <= (age := today - horizon - day) <= JUDGED_DAYS:
                actual = so_far[rows, day + horizon] - so_far[rows, day]
                misses.append(abs(actual - expected[:, horizon - 1]) / margin[:, horizon - 1])
                weights.append(np.full(rows.size, _KEEP**age))
        if misses:
            weight = np.concatenate(weights)
            needed = np.quantile(np.concatenate(misses), BAND, weights=weight, method="inverted_cdf")
            cases = weight.sum() / min(horizon, len(misses))  # Forecasts whose days overlap are one piece of evidence.
            width *= (np.clip(needed, 1 / MOST_CHANGE, MOST_CHANGE) / width) ** (cases / (cases + ASSUMED_CASES))
        widths.append(float(width))
    return widths


def _from_history(daily: Matrix, days_ahead: int) -> tuple[Matrix, Matrix]:
    """The expected use, and half the width of the model's band. Days before the first use say nothing of the pace."""
    begun = np.logical_or.accumulate(daily > 0, axis=1)
    begun[:, -1] = True  # A project that never ran gets a forecast of zero.
    days = np.maximum(daily, 0)

    weights = begun * _KEEP ** np.arange(days.shape[1])[::-1]
    weight = _across(weights)
    level = _across(weights * days) / weight
    days_seen = weight**2 / _across(weights**2)

    swings = begun * (days - level)
    squares = _across(weights * swings**2)
    products = _across(weights[:, 1:] * swings[:, :-1] * swings[:, 1:])
    correlation = products / np.where(squares > 0, squares, 1)
    # A short series understates its own autocorrelation, by about (1 + 3r) / n.
    persistence = np.clip(correlation + (1 + 3 * correlation) / np.maximum(days_seen, 4), 0, MAX_PERSISTENCE)
    variance = squares / weight + (ASSUMED_SPREAD * level) ** 2 / days_seen
    # A swing that lasts for days moves a sum by more than its own size.
    lasting_variance = variance * (1 + persistence) / (1 - persistence)
    quantile = _NORMAL_90 + (_NORMAL_90**3 + _NORMAL_90) / (4 * days_seen)  # Student's t, to first order.

    faded = np.cumprod(np.repeat(persistence, days_ahead, axis=1), axis=1)
    expected = np.cumsum(level + faded * swings[:, -1:], axis=1)
    from_swings = np.cumsum((1 - faded) ** 2, axis=1)
    from_level = np.cumsum(1 - faded, axis=1)
    from_drift = np.cumsum(((1 - _KEEP) * np.arange(days_ahead)) ** 2)  # The drift for which this half-life is best.
    return expected, quantile * np.sqrt(lasting_variance * (from_swings + from_level**2 / days_seen + from_drift))


def _across(values: Matrix) -> Matrix:
    return values.sum(axis=1, keepdims=True)
