import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.forecast_backtest import backtest, daily_use
from engine.forecast import HORIZONS_DAYS, Forecast, Queues, calibrate, forecast
from tests.tabular.support import SHARED_DATA, needs_shared, seeded


def of_one(daily, days, widths=(), queue=None):
    queues = queue and Queues(*np.array(queue, float).reshape(4, 1, 1))
    return Forecast(*(part[0].tolist() for part in forecast(np.array([[0.0, *daily]]), days, widths, queues)))


def swinging(teams, days):
    random, swing, columns = np.random.default_rng(1), 0, []
    for _ in range(days):
        columns.append(100 + (swing := 0.6 * swing + random.normal(0, 25, teams)))
    return np.maximum(0, np.array(columns).T)


def trending(teams, days):
    """Use that keeps rising or falling, which the model does not expect."""
    random = np.random.default_rng(1)
    return 1000 * np.exp(random.normal(0, 0.06, (teams, 1)) * np.arange(days) + random.normal(0, 0.3, (teams, days)))


@pytest.mark.parametrize("daily", [[], [0, 0, 0], [5] + [0] * 90])
def test_no_recent_use_forecasts_none(daily):
    assert of_one(daily, 2).high == [0, 0]


def test_steady_use_goes_on_whenever_it_began():
    assert of_one([0] * 20 + [10] * 9, 3).expected == pytest.approx([10, 20, 30])


def test_recent_days_count_for_more():
    assert of_one([10] * 14 + [30] * 14, 10).expected[-1] > 240


def test_the_band_is_wider_for_a_short_or_noisy_past():
    def width(daily):
        ahead = of_one(daily, 7)
        return ahead.high[-1] - ahead.low[-1]

    assert width([10] * 28) < min(width([10]), width([0, 0, 20, 20] * 7)) / 2


def test_the_band_holds_about_four_times_in_five():
    assert 0.75 < backtest(swinging(60, 40))[7].band_held < 0.85


def test_a_site_that_the_model_does_not_fit_gets_a_band_that_does():
    plain, calibrated = (backtest(trending(60, 70), calibrated=it)[7].band_held for it in (False, True))
    assert abs(calibrated - 0.8) < 0.05 < abs(plain - 0.8)


@pytest.mark.parametrize("daily", [np.zeros((0, 30)), np.zeros((5, 30)), np.ones((5, 3))])
def test_a_new_site_gets_the_models_own_band(daily):
    assert calibrate(daily) == [1] * len(HORIZONS_DAYS)


def test_steady_services_do_not_take_the_band_away_from_a_team_or_from_horizons_not_yet_seen():
    widths = calibrate(np.vstack([np.full((200, 20), 5.0), swinging(1, 20)]))
    assert (widths[0], widths[-1]) == pytest.approx((0.5, 1), abs=0.01)


QUEUES = {  # Running, waiting, held a day and even pace; the use after 1, 5 and 20 days, where 10 a day is usual.
    "large runs fade as they end": ((100, 0, 50, 20), [39.3, 91.8, 200]),
    "waiting work takes over at the pace of the budget": ((100, 1000, 50, 20), [39.3, 100, 400]),
    "and only until it is done": ((100, 200, 50, 20), [39.3, 100, 300]),
    "a project that gets no cards uses no more for waiting": ((0, 1000, 0, 20), [10, 50, 200]),
    "a queue within the usual use changes nothing": ((5, 3, 10, 20), [10, 50, 200]),
}


@pytest.mark.parametrize(("queue", "used"), QUEUES.values(), ids=list(QUEUES))
def test_work_in_hand_raises_the_forecast(queue, used):
    ahead = of_one([10] * 28, 20, queue=queue)
    assert [ahead.expected[day - 1] for day in (1, 5, 20)] == pytest.approx(used, abs=0.1)
    assert ahead.low == of_one([10] * 28, 20).low


def test_with_heavy_use_a_project_keeps_its_cards_while_it_has_work():
    assert of_one([10] * 28, 7, queue=(100, 200, 50, 20)).high == [50, 100, 150, 200, 250, 300, 300]


AMOUNTS = st.floats(0, 1e12)


@seeded
@given(
    st.lists(AMOUNTS, max_size=100),
    st.integers(0, 100),
    st.lists(st.floats(0.5, 2), min_size=len(HORIZONS_DAYS), max_size=len(HORIZONS_DAYS)),
    st.tuples(AMOUNTS, AMOUNTS, AMOUNTS, AMOUNTS),
)
def test_curves_rise_and_the_band_holds_the_expected(daily, days, widths, queue):
    ahead = of_one(daily, days, widths, queue)
    assert len(ahead.expected) == days
    assert all(0 <= low <= mid <= high for mid, low, high in zip(*ahead, strict=True))
    assert all(curve == sorted(curve) for curve in ahead)


@needs_shared
def test_on_helios_the_band_keeps_its_word_and_a_week_ahead_beats_a_straight_line():
    scores = backtest(daily_use(SHARED_DATA / "helios/team-days.csv"))
    assert scores[7].forecast_error < scores[7].line_error
    assert [days for days, score in scores.items() if not 75 <= round(100 * score.band_held) <= 85] == []
