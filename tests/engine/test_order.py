"""Rules 1 to 3: who is funded, and who goes first."""

from dataclasses import replace

import pytest

from engine.actions import ActionKind, Cause, SetFunding
from engine.decide import decide
from engine.policy import Policy
from engine.shares import advance_shares
from engine.tree import GPU_HOUR, TreeNode, WhenSpent
from engine.units import HOUR_S
from tests.engine.builders import NOW_S, codes, job, nodes, project, running, snapshot, starts

ORDERS = {  # The tree, and who gets the only node.
    "least usage goes first": ([project("alder", used=50), project("birch", used=40)], "birch"),
    "usage counts against entitlement": ([project("alder", share=6, used=50), project("birch", 2, used=40)], "alder"),
    "the portfolio is compared before the project": (
        [
            TreeNode(id="vision"),
            project("alder", used=0, parent_id="vision"),
            project("cedar", used=500, parent_id="vision"),
            project("birch", used=100),
        ],
        "birch",
    ),
    "a project behind what it is owed moves up": (
        [project("alder", used=500, owed=900 * GPU_HOUR, delivered=600 * GPU_HOUR), project("birch")],
        "alder",
    ),
    "until it has caught up with what it will be owed after the lookahead": (
        [project("alder", used=500, owed=900 * GPU_HOUR, delivered=932 * GPU_HOUR), project("birch")],
        "birch",
    ),
    "funded work goes before a spent budget": ([project("alder", left=0), project("birch", used=900)], "birch"),
}


@pytest.mark.parametrize(("tree", "winner"), ORDERS.values(), ids=list(ORDERS))
def test_two_projects_want_one_node(tree, winner):
    jobs = [job("alder", "alder", 8), job("birch", "birch", 8)]
    assert list(starts(decide(snapshot(nodes(1), *jobs, tree=tree), Policy()))) == [winner]
    full = snapshot(nodes(1), running("old", "other"), *jobs, tree=tree)
    assert decide(full, Policy(reservations=0)).queue[0].job_id == winner


def test_priority_orders_jobs_only_inside_their_project():
    jobs = [job("low", gpus=8), job("high", gpus=8, priority=1), job("loud", "birch", 8, priority=10**6)]
    decision = decide(snapshot(nodes(1), *jobs), Policy())
    assert list(starts(decision)) == ["high"]
    assert [waiting.job_id for waiting in decision.queue] == ["low", "loud"]


def test_an_empty_cluster_is_divided_by_entitlement():
    jobs = [job(f"{name}{index}", name) for name in ("alder", "birch") for index in range(32)]
    tree = [project("alder", share=3), project("birch", share=1)]
    decision = decide(snapshot(nodes(4), *jobs, tree=tree), Policy())
    assert sum(name.startswith("alder") for name in starts(decision)) == 24
    assert sum(waiting.job_id.startswith("alder") for waiting in decision.queue[:8]) == 6


def test_a_dearer_model_counts_for_more():
    hardware = nodes(1, model="H100") + nodes(1, prefix="a", model="A100") + nodes(1, prefix="free")
    jobs = [running("h", "alder", on="n0"), running("a", "birch", on="a0"), job("1", gpus=8), job("2", "birch", 8)]
    tree = [project("alder"), project("birch")]
    for weights, winner in (({"H100": 3000}, "2"), ({"A100": 3000}, "1")):
        assert list(starts(decide(snapshot(hardware, *jobs, tree=tree, weights=weights), Policy()))) == [winner]


FUNDING = {  # The project; the job; whether it starts funded (None: it waits).
    "with budget": (project("alder"), job("new"), True),
    "spent, borrowing": (project("alder", left=0), job("new"), False),
    "spent, stopping": (project("alder", left=0, when_spent=WhenSpent.STOP), job("new"), None),
    "anyone may ask for an unfunded run": (
        project("alder", left=0, when_spent=WhenSpent.STOP),
        job("new", wants_unfunded=True),
        False,
    ),
    "even with budget": (project("alder"), job("new", wants_unfunded=True), False),
    "unassigned": (project("alder"), job("new", "nobody"), False),
}


@pytest.mark.parametrize(("owner", "new", "funded"), FUNDING.values(), ids=list(FUNDING))
def test_funding_of_a_new_job(owner, new, funded):
    decision = decide(snapshot(nodes(1), new, tree=[owner]), Policy())
    assert [start.funded for start in starts(decision).values()] == ([] if funded is None else [funded])
    assert codes(decision, "new") == (["quota"] if funded is None else [])


def test_a_small_balance_does_not_fund_a_whole_queue():
    decision = decide(snapshot(nodes(1), *(job(str(i)) for i in range(8)), tree=[project("alder", left=10)]), Policy())
    assert sum(start.funded for start in starts(decision).values()) == 2  # Each commits 8 hours.


@pytest.mark.parametrize(("asked_s", "hours"), [(None, 8), (HOUR_S, 1), (100 * HOUR_S, 8)])
def test_protection_is_the_declared_minimum_runtime_up_to_the_cap(asked_s, hours):
    decision = decide(snapshot(nodes(1), job("new", min_runtime_s=asked_s)), Policy())
    assert starts(decision)["new"].protected_until_s == NOW_S + hours * HOUR_S


def test_funding_lasts_through_the_protection_and_no_longer():
    runs = running("young", gpus=4, hours=7), running("old", gpus=4, hours=9)
    spent = snapshot(nodes(1), *runs, tree=[project("birch", left=-5)])
    assert decide(spent, Policy()).actions == (SetFunding(job_id="old", funded=False, cause=Cause.BUDGET_SPENT),)
    assert decide(replace(spent, supported_actions=frozenset({ActionKind.START})), Policy()).actions == ()


def test_new_budget_funds_a_run_that_did_not_ask_to_be_free():
    runs = running("lent", gpus=4, funded=False), running("free", gpus=4, funded=False, wants_unfunded=True)
    actions = decide(snapshot(nodes(1), *runs), Policy()).actions
    assert actions == (SetFunding(job_id="lent", funded=True, cause=Cause.BUDGET_AVAILABLE),)


def test_a_cap_on_a_portfolio_holds_its_projects_together():
    tree = [TreeNode(id="top", max_cards=3), project("alder", parent_id="top"), project("birch", parent_id="top")]
    decision = decide(snapshot(nodes(1), running("old", gpus=2), job("1"), job("2"), tree=tree), Policy())
    assert list(starts(decision)) == ["1"]
    assert codes(decision, "2") == ["quota"]


def test_a_tree_with_a_cycle_is_refused():
    with pytest.raises(ValueError, match="cycle"):
        decide(snapshot(nodes(1), tree=[TreeNode(id="a", parent_id="b"), TreeNode(id="b", parent_id="a")]), Policy())


OWED = {  # What alder, with half of 8 cards, has; GPU-hours owed and delivered after an hour.
    "its share, if it asks for more": ([job("1", gpus=8)], {}, (4, 0)),
    "what it asks for, if less": ([job("1"), running("2", "alder", 2)], {}, (3, 2)),
    "delivered may exceed owed": ([running("1", "alder", 8, funded=False)], {}, (4, 8)),
    "a run that cannot be funded counts": ([running("1", "alder", 2, funded=False, unfundable=True)], {}, (2, 2)),
    "no more than its budget": ([job("1", gpus=8)], {"budget": GPU_HOUR}, (1, 0)),
    "no more than its cap": ([job("1"), job("2"), job("3")], {"max_cards": 2}, (2, 0)),
    "nothing for what cannot run": (
        [job("1", held=True), job("2", gpus=64), job("3", wants_unfunded=True)],
        {},
        (0, 0),
    ),
}


@pytest.mark.parametrize(("jobs", "settings", "hours"), OWED.values(), ids=list(OWED))
def test_what_a_project_is_owed(jobs, settings, hours):
    now = snapshot(nodes(1), *jobs, tree=[project("alder", **settings), project("birch")])
    assert advance_shares([now], Policy(), HOUR_S)["alder"].totals == (hours[0] * GPU_HOUR, hours[1] * GPU_HOUR)


def test_a_share_spans_every_cluster():
    both = [snapshot(nodes(1), job("1", gpus=8)), snapshot(nodes(1, prefix="far"))]
    assert advance_shares(both, Policy(), HOUR_S)["alder"].owed == 8 * GPU_HOUR


@pytest.mark.parametrize("setting", [{"name": "lottery"}, {"placement": "any"}, {"grace_s": -1}, {"turns_per_card": 0}])
def test_a_setting_without_meaning_is_refused(setting):
    with pytest.raises(ValueError, match=r"Choose from|or more"):
        decide(snapshot(nodes(1)), Policy(**setting))
