"""A refund goes back to the sources that paid."""

from datetime import timedelta

import pytest

from budgets.awards.report import reports_of
from budgets.awards.terms import allotted
from budgets.closing import close_period
from budgets.ledger import KeyReused
from budgets.models import Entry, Segment
from budgets.refunds import refund
from tests.budgets.awards.support import Q3, award_for, books, set_rates, use
from tests.budgets.statements.support import costs
from tests.builders import HOUR, Q4, load_budgets
from upkeep.audit import find_faults


@pytest.fixture(autouse=True)
def rates(lab):
    set_rates()


def give_back(project, hours, actor=None, quarter=Q4, **options):
    return refund(actor=actor, project=project, quarter=quarter, gpu_seconds=hours * HOUR, reason="Lost", **options)


def test_two_funders_are_credited_as_they_paid(lab):
    awards = [
        award_for(lab.alder, name, "2026-10-01", "2026-12-31", 10 * split, split=split)
        for name, split in (("A", 60), ("B", 40))
    ]
    use("alder", "2026-11-02", 100)
    for _ in range(2):
        give_back(lab.alder, 50, lab.admin, key="once")
    with pytest.raises(KeyReused):
        give_back(lab.alder, 51, lab.admin, key="once")
    assert books(lab.alder) == {"A": (630, 60), "B": (420, 40), "ordinary": (1000, 0)}
    assert costs("2026-11", "award") == {"A": 30, "B": 20}
    report = reports_of(awards)[0]
    assert (report.spent, report.left, report.not_handed_out, allotted(awards[0])) == (30, 570, 0, 600 * HOUR)
    assert [(line.model, line.cost_milli) for line in report.lines()] == [("A100", 60_000), ("Refund", -30_000)]
    assert not any(find_faults().values())


def test_a_lost_run_is_refunded_to_the_budget_for_its_model(lab):
    load_budgets("Lab/Vision/alder,2026Q4,100,H100", header="path,period,gpu_hours,model")
    use("alder", "2026-11-02", 8, "H100")
    use("alder", "2026-11-02", 30)
    for key, hours in (("h100", 20), ("a100", 30)):
        give_back(lab.alder, hours, key=key, segments=Segment.objects.filter(model__key=key))
    assert books(lab.alder) == {"H100 only": (120, 20), "ordinary": (1030, 30)}


def test_an_award_in_money_gets_back_the_money_and_never_more_than_it_paid(lab):
    award = award_for(lab.alder, "G-1", "2026-10-01", "2026-12-31", money=500)  # At 2 for a GPU-hour.
    use("alder", "2026-11-02", 100)  # At 1.
    give_back(lab.alder, 40)
    assert (reports_of([award])[0].spent, costs("2026-11", "award")) == (60, {"G-1": 60})
    give_back(lab.alder, 70)
    assert (reports_of([award])[0].spent, books(lab.alder)["ordinary"]) == (0, (1010, 0))


@pytest.mark.parametrize(
    ("days_on", "expected"), [(0, {"ordinary": (1010, 0)}), (1, {"G-1": (90, 0), "ordinary": (1000, 0)})]
)
def test_a_refund_for_a_closed_quarter_goes_to_the_award_if_that_still_runs(lab, days_on, expected):
    award_for(lab.alder, "G-1", "2026-07-01", str(Q3.last_day + timedelta(days=days_on)), 100)
    use("alder", "2026-09-30", 20)
    close_period(actor=None, quarter=Q3, carry_over_percent=0)
    give_back(lab.alder, 10, quarter=Q3)
    assert books(lab.alder) == expected and Entry.objects.filter(kind="refund").count() == 1
