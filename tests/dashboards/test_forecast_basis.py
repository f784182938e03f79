"""The site's errors and its queue reach the one forecast that pages, the API and digests share."""

from datetime import date

from budgets.balances import balance_of
from budgets.quarters import Quarter
from dashboards.advice.alerts import digest_lines, warn_of_budgets
from dashboards.horizon import Horizon
from dashboards.standing import standings
from dashboards.summaries.forecast_basis import keep_basis
from engine.units import HOUR_S
from scheduler_bridge.control.cycle import run_cycle
from tests.dashboards.support import headline, run_daily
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
