"""The site's errors and its queue reach the one forecast that pages, the API and digests share."""

from datetime import date

import pytest

from budgets.balances import balance_of
from budgets.ledger import transfer
from budgets.quarters import Quarter
from dashboards.advice.alerts import digest_lines, warn_of_budgets
from dashboards.horizon import Horizon
from dashboards.standing import standings
from dashboards.summaries.forecast_basis import keep_basis
from engine.units import HOUR_S
from scheduler_bridge.control.cycle import run_cycle
from tests.builders import Q4, load_budgets
from tests.dashboards.support import headline, run_daily, run_job
from tests.scheduler_bridge.control.simulated import simulated_cluster, submit


def standing_of(node):
    return standings([balance_of(node, Quarter.current())], Horizon.of(Quarter.current()))[0]


def test_a_steady_site_gets_a_narrower_band_around_the_same_forecast(lab):
    run_daily("alder", 1, hours=5, first="2026-06-20", days=143)
    before = standing_of(lab.alder).projection
    keep_basis()
    after = standing_of(lab.alder).projection
    assert after.expected == before.expected
    margins = [projection.expected[1][1] - projection.heavy[1][1] for projection in (before, after)]
    assert 0.5 * margins[0] < margins[1] < 0.8 * margins[0]


def test_a_long_run_brings_the_run_out_date_forward_everywhere_until_the_reading_is_old(lab, site_clock):
    run_daily("alder", 1, hours=1)
    cluster = simulated_cluster()
    submit(cluster, "alder", 8, hours=300, time_limit_s=300 * HOUR_S)
    run_cycle(cluster)
    assert standing_of(lab.alder).outlook.state == "lasts"

    keep_basis()
    # From noon on 10 November, 8 cards take five days to use the 960 GPU-hours that are left, unless the run ends.
    outlook = standing_of(lab.alder).outlook
    assert (outlook.earliest, outlook.runs_out) == (date(2026, 11, 15), date(2026, 11, 16))
    assert "runs out 16 Nov" in headline(lab.member, lab.alder.get_absolute_url())
    assert "runs out 16 Nov" in " ".join(digest_lines()[lab.lead.pk])
    warn_of_budgets()
    assert "on course to run out on 16 Nov" in lab.lead.notices.get(kind="threshold").text
    assert standing_of(lab.root).outlook.state == "runs out"

    site_clock.advance(2 * HOUR_S)
    assert standing_of(lab.alder).outlook.state == "lasts"


def daily_gpu_hours(node):
    (_, first), (_, second) = standing_of(node).projection.expected[:2]
    return round((first - second) / HOUR_S, 1)


def test_days_on_which_a_project_had_run_out_do_not_pass_for_a_lack_of_demand(lab):
    run_daily("alder", 10, hours=10, days=10)  # All its 1,000 GPU-hours, by 10 October.
    run_daily("birch", 1, hours=5)
    assert standing_of(lab.alder).left_at_end[0] / HOUR_S == pytest.approx(-100 * 52, rel=0.01)
    assert daily_gpu_hours(lab.root) < 20  # Without time, it adds next to nothing to its portfolio's use.

    transfer(actor=None, source=lab.birch, target=lab.alder, quarter=Q4, gpu_seconds=500 * HOUR_S, reason="Deadline")
    assert (daily_gpu_hours(lab.alder), daily_gpu_hours(lab.root)) == (100, pytest.approx(105, rel=0.05))
    assert standing_of(lab.alder).outlook.runs_out == date(2026, 11, 15)


@pytest.mark.parametrize(("last_budget", "ran_out"), [(1000, True), (1001, False)])
def test_only_a_spent_budget_excuses_the_quiet_end_of_last_quarter(lab, site_clock, last_budget, ran_out):
    site_clock.set("2026-10-01T12:00Z")
    load_budgets(f"Lab/Vision/alder,2026Q3,{last_budget}")
    run_daily("alder", 10, hours=10, first="2026-08-20", days=10)
    run_job("birch", start="2026-10-01T00:00", end="2026-10-01T11:00")
    assert daily_gpu_hours(lab.alder) == 100 if ran_out else daily_gpu_hours(lab.alder) < 5
