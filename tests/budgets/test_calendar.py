from datetime import date

import pytest

from budgets.quarters import Quarter
from budgets.rollup import rebuild_usage
from tests.builders import Q4, card_hours, job_row, load_jobs


@pytest.mark.parametrize(
    ("month", "named_by", "quarter", "first_day", "last_day"),
    [
        (1, "end", "2026Q4", "2026-10-01", "2026-12-31"),
        (10, "end", "2027Q1", "2026-10-01", "2026-12-31"),
        (4, "start", "2026Q3", "2026-10-01", "2026-12-31"),
        (2, "end", "2027Q4", "2026-11-01", "2027-01-31"),
        (12, "start", "2025Q4", "2026-09-01", "2026-11-30"),
    ],
)
def test_fiscal_years(settings, site_clock, month, named_by, quarter, first_day, last_day):
    settings.FISCAL_YEAR_START_MONTH, settings.FISCAL_YEAR_NAMED_BY = month, named_by
    current = Quarter.current()
    assert [str(current), str(current.first_day), str(current.last_day)] == [quarter, first_day, last_day]
    assert Quarter.containing(date.fromisoformat(first_day)) == Quarter.containing(current.last_day) == current


@pytest.mark.parametrize(("zone", "in_q4"), [("America/Los_Angeles", 5), ("Asia/Kathmandu", 17.75)])
def test_quarters_end_at_the_sites_midnight_once_usage_is_rebuilt(lab, settings, zone, in_q4):
    load_jobs(job_row(1, "alder", 1, "2026-09-30T12:00Z", "2026-10-01T12:00Z"))
    assert card_hours(quarter=Q4) == {"alder": 12}
    settings.TIME_ZONE = zone
    rebuild_usage()
    assert (card_hours(quarter=Q4), card_hours()) == ({"alder": in_q4}, {"alder": 24})


@pytest.mark.parametrize(("day", "hours"), [("2026-09-06", 23), ("2026-04-04", 25)])
def test_days_on_which_the_clocks_change_at_midnight(lab, settings, day, hours):
    settings.TIME_ZONE = "America/Santiago"
    load_jobs(job_row(1, "alder", 1, "2026-04-01T00:00Z", "2026-10-01T00:00Z"))
    assert (card_hours("day")[day], card_hours()) == (hours, {"alder": 183 * 24})
