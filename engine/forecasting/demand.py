"""Forecasts a service's demand for the next 24 hours, from the same hours of past days.

Past days count more the more recent they are, and the more they resemble what came a whole number of weeks ago.
That finds the weekly pattern with no calendar, so it holds in any time zone and for any weekend.
Where this usual day has lately done no better than repeating yesterday, the forecast repeats yesterday.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import ceil, sqrt
from operator import itemgetter, mul
from statistics import NormalDist

from engine.units import DAY_S, MINUTE_S

SLOT_S = 30 * MINUTE_S
SLOTS = DAY_S // SLOT_S
HISTORY_DAYS = 28
HALF_LIFE_DAYS = 7
STRETCH = 12  # Days are compared in stretches of this many slots.
ASSUMED_SPREAD = 0.1  # Of the demand. It counts as one day seen, so that a day or two never look certain.
MOST_GROWTH = 1.5  # In a week. More is taken for an event, and not for a trend.
SURPRISE_KEPT = 0.85  # From one slot to the next, of the gap between the demand now and its forecast.
JUDGED_DAYS = 7  # A whole week, so that weekdays and weekends both count.
CLEARLY_LESS = 0.9  # A smaller lead over one week is as likely to be luck.

Steps = Sequence[tuple[int, float]]  # From each time on, a number of cards. In order of time.

_NORMAL = NormalDist()
_NORMAL_90 = _NORMAL.inv_cdf(0.9)


@dataclass(frozen=True, slots=True, kw_only=True)
class Demand:
    """The most cards needed in each slot from `from_s`. `low` to `high` is an 80% band."""

    from_s: int
    expected: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    peak: int  # The most cards that the service is ever given.
    days_seen: int  # Days of history. With none, the forecast is the peak.
    repeats_yesterday: bool = False

    def slot_at(self, time_s: int) -> int:
        """After the last slot, the day repeats."""
        return (time_s - self.from_s) // SLOT_S % SLOTS

    def headroom(self, shortfall_cost: float) -> tuple[int, ...]:
        """A card is worth keeping while the chance that it is needed, times the cost, exceeds what lending gains."""
        reach = _NORMAL.inv_cdf(max(0.5, shortfall_cost / (1 + shortfall_cost))) / _NORMAL_90
        wanted = (mean + reach * (high - mean) for mean, high in zip(self.expected, self.high, strict=True))
        return tuple(min(self.peak, ceil(cards - 0.5)) for cards in wanted)


def forecast_demand(steps: Steps, now_s: int, peak: int) -> Demand:
    """Steps after `now_s` are not looked at."""
    from_s = now_s - now_s % SLOT_S
    known = bisect_right(steps, now_s, key=itemgetter(0))
    days_seen = max(0, min(HISTORY_DAYS, (from_s - steps[0][0]) // DAY_S)) if known else 0
    present = min(peak, steps[known - 1][1]) if known else 0
    if not days_seen:
        flat = (float(peak),) * SLOTS
        return Demand(from_s=from_s, expected=flat, low=(0.0,) * SLOTS, high=flat, peak=peak, days_seen=0)

    past = slot_peaks(steps, from_s - days_seen * DAY_S, days_seen * SLOTS)
    usual, spreads = _usual_day(past)
    # Judged on whole UTC days, so that the choice holds for a day and is worked out once.
    today = from_s % DAY_S // SLOT_S
    repeats = not _beats_yesterday(tuple(past[-today % SLOTS : len(past) - today]))
    means = past[-SLOTS:] if repeats else usual

    # Demand may still rise in the present slot, so it corrects the forecast only if it is already above it.
    surprise = max(0.0, present - means[0])
    expected = [min(peak, mean + surprise * SURPRISE_KEPT**slot) for slot, mean in enumerate(means)]
    # The band takes in the usual day too, or a quiet Sunday would leave Monday without headroom.
    slots = list(zip(expected, usual, spreads, strict=True))
    return Demand(
        from_s=from_s,
        expected=tuple(expected),
        low=tuple(max(0.0, min(one, other) - _NORMAL_90 * spread) for one, other, spread in slots),
        high=tuple(min(peak, max(one, other) + _NORMAL_90 * spread) for one, other, spread in slots),
        peak=peak,
        days_seen=days_seen,
        repeats_yesterday=repeats,
    )


def slot_peaks(steps: Steps, from_s: int, slots: int) -> list[float]:
    """The most cards needed at any moment of each slot."""
    index = bisect_left(steps, from_s, key=itemgetter(0))
    level, peaks = steps[index - 1][1] if index else 0, []
    for start_s in range(from_s, from_s + slots * SLOT_S, SLOT_S):
        most = level
        while index < len(steps) and (step := steps[index])[0] < start_s + SLOT_S:
            level, index = step[1], index + 1
            most = level if step[0] == start_s or level > most else most
        peaks.append(most)
    return peaks


def _usual_day(past: Sequence[float]) -> tuple[list[float], list[float]]:
    """The mean and the spread of each slot of the day that follows these whole days."""
    past = _at_todays_level(list(past))
    means, spreads = [], []
    for first in range(0, SLOTS, STRETCH):
        days = [past[start : start + STRETCH] for start in range(len(past) - SLOTS + first, -1, -SLOTS)]
        weights = _weights(days)
        days_counted = 1 / sum(map(mul, weights, weights))
        for seen in zip(*days, strict=True):
            mean = sum(map(mul, weights, seen))
            variance = max(0.0, sum(map(mul, weights, map(mul, seen, seen))) - mean * mean)
            means.append(mean)
            spreads.append(sqrt(variance * (1 + 2 / days_counted) + (ASSUMED_SPREAD * mean) ** 2 / days_counted))
    return means, spreads


@lru_cache(maxsize=256)
def _beats_yesterday(past: tuple[float, ...]) -> bool:
    """Whether the usual day forecast the last of these whole days clearly better than repeating the day before."""
    usual_error = repeat_error = 0.0
    for start in range(max(SLOTS, len(past) - JUDGED_DAYS * SLOTS), len(past), SLOTS):
        actual = past[start : start + SLOTS]
        usual_error += _gap(_usual_day(past[:start])[0], actual)
        repeat_error += _gap(past[start - SLOTS : start], actual)
    return usual_error < CLEARLY_LESS * repeat_error


def _gap(one: Sequence[float], other: Sequence[float]) -> float:
    return sum([abs(a - b) for a, b in zip(one, other, strict=True)])


def _at_todays_level(past: list[float]) -> list[float]:
    """Takes out growth, as the last week shows it against the one before."""
    week = 7 * SLOTS
    if len(past) < 2 * week or not (before := sum(past[-2 * week : -week])):
        return past
    growth = min(MOST_GROWTH, max(1 / MOST_GROWTH, sum(past[-week:]) / before))
    return [cards * growth ** min(2, (len(past) - slot) / week) for slot, cards in enumerate(past)]


def _weights(days: list[list[float]]) -> list[float]:
    """`days` has the same stretch of each past day, yesterday first. The weights sum to 1."""
    weights = [0.5 ** (age / HALF_LIFE_DAYS) for age in range(len(days))]
    if weeks_ago := days[6::7]:
        usual = [sum(seen) / len(seen) for seen in zip(*weeks_ago, strict=True)]
        gaps = [_gap(day, usual) for day in days]
        noise = max(sorted(gaps)[len(gaps) // 7], 0.05 * sum(usual), 1e-6)
        weights = [weight / (1 + (gap / noise) ** 4) for weight, gap in zip(weights, gaps, strict=True)]
    total = sum(weights)
    return [weight / total for weight in weights]
