"""Rates, accounts and the tree change from a date on, and what came before stays."""

from datetime import date
from decimal import Decimal

import pytest

from budgets.accounts import assign_account
from budgets.balances import balance_of, balances
from budgets.pricing import set_rate
from budgets.tree import create_node, move_node, rename_node, set_role
from common.errors import NotAllowed, Refused
from scheduler_bridge.models import Job
from tests.builders import HOUR, Q4, card_hours, job_row, load_budgets, load_jobs, node

ALDER, BIRCH = "Lab/Vision/alder", "Lab/Speech/birch"
TWO_DAYS = ("2026-10-01T00:00Z", "2026-10-03T00:00Z")


def figures(quarter=Q4):
    return {balance.path: (balance.budget / HOUR, balance.used / HOUR) for balance in balances(quarter).values()}


@pytest.mark.parametrize("rate_first", [True, False])
def test_a_rate_holds_from_its_day_and_leaves_raw_hours_alone(lab, rate_first):
    steps = [
        lambda: set_rate(actor=lab.admin, model="H100", since=date(2026, 10, 2), weight=Decimal("2.5")),
        lambda: load_jobs(
            job_row(1, "alder", 1, *TWO_DAYS) + ",h100", header="job,account,gpus,submit,start,end,model"
        ),
    ]
    for step in steps if rate_first else reversed(steps):
        step()
    assert (figures()[ALDER], card_hours()) == ((1000, 24 + 60), {"alder": 48})


def test_a_move_takes_this_quarter_along_and_leaves_the_last(lab):
    load_budgets(f"{ALDER},2026Q3,500")
    load_jobs(job_row(1, "alder", 1, "2026-09-30T00:00Z", "2026-10-03T00:00Z"))
    last_quarter = figures(Q4.plus(-1))
    move_node(actor=lab.owner, node=lab.alder, parent=lab.speech)
    assert figures(Q4.plus(-1)) == last_quarter
    assert last_quarter["Lab/Vision"] == (500, 24)
    assert (figures()["Lab/Vision"], figures()["Lab/Speech"]) == ((0, 0), (2000, 48))


def test_a_branch_read_alone_has_the_figures_of_the_whole_tree(lab):
    load_budgets(f"{ALDER},2026Q3,500", f"{BIRCH},2026Q3,300")
    load_jobs(job_row(1, "alder", 1, "2026-09-30T00:00Z", "2026-10-03T00:00Z"))
    set_role(actor=None, node=lab.vision, user=lab.outsider, role="viewer")
    move_node(actor=lab.owner, node=lab.alder, parent=lab.speech)
    for quarter in (Q4.plus(-1), Q4):
        for whole in balances(quarter).values():
            alone = balance_of(whole.node, quarter)
            assert (alone.path, alone.budget, alone.used) == (whole.path, whole.budget, whole.used)
    # The project that has left still counts in that quarter's sum, but cannot be reached.
    [vision] = balances(Q4.plus(-1), lab.outsider).values()
    assert (vision.budget, vision.used, vision.children) == (500 * HOUR, 24 * HOUR, [])


def test_portfolios_that_swap_places_keep_a_tree_in_every_quarter(lab, site_clock):
    move_node(actor=None, node=lab.vision, parent=lab.speech)
    site_clock.set("2027-02-01T00:00Z")
    move_node(actor=None, node=node("Lab/Speech/Vision"), parent=lab.root)
    move_node(actor=None, node=lab.speech, parent=node("Lab/Vision"))
    assert {ALDER, BIRCH} <= figures(Q4.plus(-1)).keys()
    assert {"Lab/Speech/Vision/alder", BIRCH} <= figures().keys()
    assert {ALDER, "Lab/Vision/Speech/birch"} <= figures(Q4.plus(1)).keys()


def test_a_portfolio_cannot_move_into_itself_even_from_a_stale_page(lab):
    stale_speech, stale_vision = node("Lab/Speech"), node("Lab/Vision")
    move_node(actor=lab.owner, node=lab.vision, parent=lab.speech)
    with pytest.raises(Refused, match="into itself"):
        move_node(actor=lab.owner, node=stale_speech, parent=stale_vision)


def test_a_rename_from_a_stale_page_does_not_undo_a_move(lab):
    move_node(actor=lab.owner, node=node(ALDER), parent=lab.speech)
    rename_node(actor=lab.owner, node=lab.alder, name="aspen")
    assert lab.alder.path == "Lab/Speech/aspen"


def test_roles_follow_a_rename_and_do_not_reach_a_similar_name(lab):
    set_role(actor=None, node=lab.vision, user=lab.outsider, role="viewer")
    create_node(actor=None, parent=lab.root, name="Sight 2", kind="project")
    rename_node(actor=lab.owner, node=lab.vision, name="Sight")
    assert [balance.path for balance in balances(Q4, lab.outsider).values()] == ["Lab/Sight", "Lab/Sight/alder"]


def test_a_first_assignment_takes_all_unassigned_usage_and_jobs(lab):
    load_jobs(job_row(1, "stray", 1, *TWO_DAYS))
    assert figures()["Unassigned"] == (0, 48)
    assign_account(actor=lab.owner, account="STRAY", project=lab.alder)
    assert "Unassigned" not in figures()
    assert (figures()[ALDER], Job.objects.get().project) == ((1000, 48), lab.alder)


def test_a_later_assignment_splits_a_run_at_its_day(lab):
    load_jobs(job_row(1, "alder", 1, *TWO_DAYS), job_row(2, "alder", 1, "2026-10-01T00:00Z", "2026-10-02T00:00Z"))
    assign_account(actor=lab.owner, account="alder", project=lab.birch, since=date(2026, 10, 2))
    assert card_hours("project") == {ALDER: 48, BIRCH: 24}
    assert dict(Job.objects.values_list("job_id", "project__path")) == {"1": BIRCH, "2": ALDER}


def test_importing_the_same_budgets_again_leaves_an_assignment_standing(lab):
    load_jobs(job_row(1, "alder", 1, *TWO_DAYS))
    assign_account(actor=lab.owner, account="alder", project=lab.birch, since=date(2026, 10, 1))
    assert card_hours("project") == {BIRCH: 48}
    load_budgets(f"{ALDER},2026Q4,1000", f"{BIRCH},2026Q4,1000")
    assert card_hours("project") == {BIRCH: 48}


@pytest.mark.parametrize("account", ["birch", "stray"])
def test_an_owner_cannot_take_an_account_whose_jobs_they_may_not_see(lab, account):
    load_jobs(job_row(1, account, 1, *TWO_DAYS))
    set_role(actor=None, node=lab.vision, user=lab.outsider, role="owner")
    with pytest.raises(NotAllowed):
        assign_account(actor=lab.outsider, account=account, project=lab.alder, since=date(2026, 1, 1))
    assert not Job.objects.visible_to(lab.outsider).exists()
