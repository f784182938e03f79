from itertools import accumulate
from random import Random

import pytest

from engine.forecasting.demand import SLOT_S, SLOTS, forecast_demand, slot_peaks
from engine.forecasting.run_times import RunTimes
from engine.jobs import JobClass
from engine.units import DAY_S, HOUR_S
from tests.engine.builders import job


def office_hours(days, weekday=6, weekend=3):
    """Day 0 is a Monday. Nights need 2 cards."""
    return [
        step
        for day in range(days)
        for step in (
            (day * DAY_S, 2),
            (day * DAY_S + 8 * HOUR_S, weekend if day % 7 > 4 else weekday),
            (day * DAY_S + 20 * HOUR_S, 2),
        )
    ]


@pytest.mark.parametrize(("day", "noon"), [(21, 6), (25, 6), (26, 3), (27, 3)])
def test_serving_follows_the_day_and_the_week(day, noon):
    forecast = forecast_demand(office_hours(day), day * DAY_S, peak=8)
    assert forecast.expected[6] == pytest.approx(2)
    assert forecast.expected[24] == pytest.approx(noon, abs=0.3)
    assert forecast.low[24] < noon < forecast.high[24]


def test_until_the_weekly_pattern_has_proved_itself_yesterday_is_repeated_and_monday_has_its_headroom():
    forecast = forecast_demand(office_hours(7), 7 * DAY_S, peak=8)
    assert (forecast.repeats_yesterday, forecast.expected[24]) == (True, 3)
    assert forecast.headroom(8)[24] >= 6
    assert not forecast_demand(office_hours(21), 21 * DAY_S, peak=8).repeats_yesterday


def test_demand_that_wanders_is_forecast_no_worse_than_by_repeating_yesterday():
    random = Random(1)
    levels = list(accumulate((random.gauss(0, 3) for _ in range(60)), initial=100))
    steps = [(day * DAY_S, cards) for day, cards in enumerate(levels)]
    days = range(2, 60)
    error = sum(abs(forecast_demand(steps, day * DAY_S - 1, 999).expected[24] - levels[day]) for day in days)
    assert error <= 1.02 * sum(abs(levels[day - 1] - levels[day]) for day in days)


def test_the_future_changes_nothing():
    now_s = 9 * DAY_S + 7 * HOUR_S + 60
    past = [step for step in office_hours(10) if step[0] <= now_s]
    assert forecast_demand([*past, (now_s + 1, 50)], now_s, 50) == forecast_demand(past, now_s, 50)


@pytest.mark.parametrize("steps", [[], [(0, 2)], [(DAY_S, 2)]])
def test_with_no_history_the_peak_is_kept(steps):
    assert forecast_demand(steps, HOUR_S, peak=6).headroom(8) == (6,) * SLOTS


def test_a_surprise_raises_the_next_hours_and_fades():
    forecast = forecast_demand([*office_hours(14), (14 * DAY_S, 7)], 14 * DAY_S, peak=8)
    assert forecast.expected[0] == pytest.approx(7)
    assert forecast.expected[2] > 5 > forecast.expected[12]


def test_a_dearer_shortfall_keeps_more():
    steps = [(day * DAY_S, 10 + 7 * day % 11) for day in range(20)]
    forecast = forecast_demand(steps, 20 * DAY_S, peak=40)
    assert forecast.headroom(1)[-1] < forecast.headroom(5)[-1] < forecast.headroom(50)[-1]


def test_a_slot_counts_its_highest_moment():
    assert slot_peaks([(0, 1), (60, 5), (120, 2), (2 * SLOT_S, 0)], 0, 3) == [5, 2, 0]


def test_run_times_come_from_the_user_then_the_project_then_the_limit():
    def of(user, project="alder", hours=10, **extra):
        return job("j", project, user=user, time_limit_s=hours * HOUR_S, **extra)

    known = RunTimes([(of("ann"), h * HOUR_S) for h in (1, 2, 3)] + [(of("bob"), 8 * HOUR_S)] * 5)
    assert known.left(of("ann")) == (2 * HOUR_S, HOUR_S, 3 * HOUR_S)
    assert known.left(of("ann", hours=20)).expected_s == 4 * HOUR_S
    assert known.left(of("new")).expected_s == 8 * HOUR_S
    assert known.left(of("ann", "birch")).expected_s == 10 * HOUR_S
    assert known.left(of("ann", job_class=JobClass.QUANTIZATION)).expected_s == 10 * HOUR_S
    # A run that has outlasted all of its user's is judged by its project's.
    assert known.left(of("ann"), done_s=5 * HOUR_S).expected_s == 3 * HOUR_S
    assert known.left(of("ann"), done_s=12 * HOUR_S).expected_s > HOUR_S
