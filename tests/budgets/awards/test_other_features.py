"""Where earmarked time meets forecasts, previews, merges and closings."""

from dataclasses import replace
from datetime import date, timedelta

import pytest
from django.template.loader import render_to_string

from budgets import ledger
from budgets.archiving import merge_projects
from budgets.awards.terms import save_award, terms_of
from budgets.balances import balance_of
from budgets.closing import close_period
from budgets.preview.making import previewed
from budgets.quarters import Quarter
from budgets.supply import overfunding_warning
from dashboards.advice.moves import suggest_moves
from dashboards.horizon import Horizon
from dashboards.standing import standings
from tests.budgets.awards.support import Q3, award_for, books, set_rates, use
from tests.budgets.statements.support import costs, issue, price, read
from tests.builders import HOUR, Q4, job_row, load_budgets, load_jobs, load_nodes


@pytest.fixture(autouse=True)
def rates(lab):
    set_rates()


def use_daily(**hours):
    """One card, on the 40 days of the quarter so far."""
    days = [Q4.first_day + timedelta(days=count) for count in range(40)]
    rows = (
        job_row(f"{account}{day}", account, 1, f"{day}T00:00Z", f"{day}T{own:02}:00Z")
        for account, own in hours.items()
        for day in days
    )
    load_jobs(*rows)


def end(award, last_day):
    save_award(actor=None, award=award, terms=replace(terms_of(award), last_day=date.fromisoformat(last_day)))


def test_a_merge_bills_a_funder_for_none_of_the_other_projects_earlier_work(lab):
    award_for(lab.alder, "G-1", "2026-10-01", "2027-03-31", 1820)
    use("alder", "2026-10-02", 10)
    use("birch", "2026-10-05", 200)
    issue("2026-10")
    merge_projects(actor=None, project=lab.alder, into=lab.birch)
    use("birch", "2026-11-10", 7)
    assert books(lab.birch) == {"G-1": (910, 7), "ordinary": (2000, 200)}
    assert (costs("2026-11", "award"), read("2026-11").correction_count) == ({"G-1": 7}, 0)


def test_a_merge_keeps_the_split_between_two_funders(lab):
    award_for(lab.alder, "A", "2026-10-01", "2026-12-31", 600, split=60)
    award_for(lab.alder, "B", "2026-10-01", "2026-12-31", 400, split=40)
    merge_projects(actor=None, project=lab.alder, into=lab.birch)
    use("birch", "2026-11-10", 100)
    assert books(lab.birch) == {"A": (600, 60), "B": (400, 40), "ordinary": (2000, 0)}


def test_extending_an_award_past_a_closed_quarter_leaves_that_as_it_was(lab):
    award = award_for(lab.alder, "G-1", "2026-04-01", "2026-06-30", 100)
    use("alder", "2026-08-01", 30)
    for quarter in (Quarter(2026, 2), Q3):
        close_period(actor=None, quarter=quarter, carry_over_percent=0)
    end(award, "2026-12-31")
    assert books(lab.alder, Q3) == {"ordinary": (0, 30)}
    assert books(lab.alder) == {"G-1": (70, 0), "ordinary": (1030, 0)}


def test_a_project_runs_out_when_its_only_award_ends(lab):
    load_budgets("Lab/Vision/alder,2026Q4,0", header="path,period,gpu_hours")
    award_for(lab.alder, "G-1", "2026-10-01", "2026-11-30", 5000)
    use_daily(alder=10)
    [top] = standings([balance_of(lab.alder.parent.parent, Q4)], Horizon.of(Q4))
    [alder] = [standing for standing in top.walk() if standing.node == lab.alder]
    assert alder.outlook.runs_out == date(2026, 12, 1)
    assert alder.outlook.left_at_end / HOUR == pytest.approx(-310, rel=0.1)
    assert top.outlook.left_at_end / HOUR == pytest.approx(1000 - 310, rel=0.1)


def test_an_award_that_is_spent_before_it_ends_leaves_the_forecast_alone(lab):
    award_for(lab.alder, "G-1", "2026-10-01", "2026-11-30", 500)
    use_daily(alder=10)
    [alder] = standings([balance_of(lab.alder, Q4)], Horizon.of(Q4))
    assert alder.outlook.left_at_end / HOUR == pytest.approx(1500 - 920, rel=0.1)


@pytest.mark.parametrize(("models", "most"), [((), 300), (("H100",), 300 - 184)])
def test_a_suggested_move_takes_only_ordinary_time_that_is_not_needed(lab, models, most):
    load_budgets("Lab/Speech/birch,2026Q4,300", header="path,period,gpu_hours")
    award_for(lab.birch, "G-1", "2026-10-01", "2026-12-31", 5000, models=models)
    use_daily(alder=18, birch=2)
    [move] = suggest_moves(lab.owner, Horizon.of(Q4))
    assert 0 < move.gpu_hours <= most
    amount = move.gpu_hours * HOUR
    ledger.transfer(actor=lab.owner, source=lab.birch, target=lab.alder, quarter=Q4, gpu_seconds=amount, reason="-")


def test_ending_an_award_early_shows_what_its_project_loses(lab):
    award = award_for(lab.alder, "G-1", "2026-10-01", "2026-12-31", 300)
    use("alder", "2026-10-02", 20)
    with previewed(lab.admin, "The award was amended") as preview:
        end(award, "2026-11-09")
    [change] = [change for change in preview.changes if change.node_id == lab.alder.pk]
    assert (change.loss, change.left_after) == (280 * HOUR, balance_of(lab.alder, Q4).remaining)
    assert lab.lead.notices.filter(text__contains="1,000 GPU-hours left for 2026Q4, down from 1,280").exists()


def test_a_backdated_price_shows_what_an_award_in_money_loses(lab):
    award_for(lab.alder, "G-1", "2026-10-01", "2026-12-31", money=500, models=["A100"])
    use("alder", "2026-10-02", 100)
    with previewed(lab.admin, "A rate was set", dry_run=True) as preview:
        price("3", since="2026-10-01")
    assert [change.loss for change in preview.changes if change.node_id == lab.alder.pk] == [200 * HOUR]


def test_a_preview_shows_ordinary_time_becoming_time_for_a_model(lab):
    rows = ("Lab/Vision/alder,2026Q4,0,", "Lab/Vision/alder,2026Q4,1000,H100")
    preview = load_budgets(*rows, header="path,period,gpu_hours,model").preview
    [change] = preview.changes
    assert (change.budget_change, change.by_source) == (0, {"ordinary time": -1000 * HOUR, "H100 only": 1000 * HOUR})
    assert "H100 only: +1,000" in render_to_string("budgets/changes.html", {"preview": preview})
    assert lab.lead.notices.filter(text__contains="in place of 1,000 GPU-hours (ordinary time)").exists()


def test_what_an_award_kept_counts_against_the_supply(lab):
    load_nodes("n1,2,A100", header="node,gpus,model")  # 4,416 GPU-hours, of which the lab has 2,000.
    award_for(lab.alder, "G-1", "2026-07-01", "2026-12-31", 4000)
    assert "funded with 6,000 GPU-hours" in overfunding_warning(Q4)
