import pytest

from common.templatetags.figures import column_format
from tests.builders import signed_in
from tests.dashboards.support import run_daily


@pytest.mark.parametrize(
    ("values", "is_money", "written"),
    [
        ([1167.2, 916.46, 0.3, 0], True, ["1,167", "916", "<1", "0"]),
        ([916.46, 12, 0.001], True, ["916.46", "12.00", "<0.01"]),
        ([120.4, 91.6, -5], False, ["120", "92", "−5"]),
        ([12.25, 3, -0.001], False, ["12.2", "3.0", "0.0"]),
        ([8, 16.0], False, ["8", "16"]),
    ],
)
def test_a_column_has_one_number_of_decimals(values, is_money, written):
    assert list(map(column_format([*values, None], is_money=is_money), values)) == written


@pytest.mark.parametrize(("hours", "is_short"), [(11, False), (14, True)])
def test_a_budget_that_ends_with_the_quarter_raises_no_alarm(lab, hours, is_short):
    """1,000 GPU-hours last 91 of the quarter's 92 days at 11 a day, and 71 at 14."""
    run_daily("alder", 1, hours=hours)
    client = signed_in(lab.owner)
    assert f"Short of time ({int(is_short)})" in client.get("/budgets/").text
    assert ('<span class="warn">runs out' in client.get(lab.alder.get_absolute_url()).text) == is_short
