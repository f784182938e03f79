"""Grants that are good for certain models or days only, and caps on members."""

from dataclasses import replace

import pytest

from benchmarks.model_budgets import CASES, scenario_of
from engine.actions import SetFunding, Start
from engine.decide import decide
from engine.earmarks import spread
from engine.grants import tree_at
from engine.jobs import JobClass
from engine.policy import Policy
from engine.shares import advance_shares
from engine.simulation.simulate import simulate
from engine.tree import GPU_HOUR, TreeNode, WhenSpent
from engine.units import DAY_S, HOUR_S
from tests.engine.builders import grant, job, nodes, project, running, scenario, snapshot, starts, trace
from tests.engine.random_sites import random_policy, random_site
from tests.engine.test_invariants import steps

H100, A100 = ("h100",), ("a100",)
HARDWARE = (*nodes(1, prefix="a", model="A100"), *nodes(1, prefix="h", model="H100"))


def tree_of(*grants, **settings):
    """Each grant is for 30 days, in which 720 GPU-hours are one card."""
    names = sorted({each.project_id for each in grants})
    return tree_at(0, [TreeNode(id=name, **settings) for name in names], grants)


def placed(decision):
    return {key: (start.spots[0].node_id, start.funded) for key, start in starts(decision).items()}


def reasons(decision, job_id):
    return [reason.text for waiting in decision.queue if waiting.job_id == job_id for reason in waiting.reasons]


@pytest.mark.parametrize("case", ["opposite budgets", "no job names a model"])
def test_with_opposite_budgets_each_team_gets_what_it_is_owed_of_each_model(case):
    small = CASES[case]._replace(nodes={"h100": 2, "a100": 2})
    site = scenario_of(small, seed=1, days=10)
    replay = simulate(site, Policy())
    for team, model, part in [("alder", "h100", 3), ("alder", "a100", 1), ("birch", "h100", 1), ("birch", "a100", 3)]:
        owed, delivered = replay.shares_by_model[team][model]
        whole_s = 16 * GPU_HOUR * 240 * small.weights[model]
        assert owed == pytest.approx(whole_s * part / 4, rel=0.04)  # Less the first hours, when few jobs have come.
        assert delivered >= 0.95 * owed


SPREADS = {  # Entitlements by models; then for each, its part on the B200s, of which there are 10 in 100 cards.
    "time for any model leaves promised cards": ({("b",): 10, (): 90}, {("b",): 1, (): 0}),
    "and takes what is not promised": ({("b",): 4, (): 96}, {("b",): 1, (): 6 / 96}),
    "budgets count in proportion": ({("b",): 8, (): 192}, {("b",): 1, (): 12 / 192}),
    "a wider grant makes way": ({("b",): 5, ("b", "h"): 35, (): 60}, {("b",): 1, ("b", "h"): 5 / 35, (): 0}),
    "grants that overlap": ({("b", "h"): 30, ("a", "h"): 70}, {("b", "h"): 10 / 30, ("a", "h"): 0}),
}


@pytest.mark.parametrize(("entitlements", "on_b200"), SPREADS.values(), ids=list(SPREADS))
def test_where_an_entitlement_counts(entitlements, on_b200):
    parts = spread(entitlements, {"b": 10, "h": 30, "a": 60, "": 0})
    assert {models: part.get("b", 0) for models, part in parts.items()} == pytest.approx(on_b200)
    assert all(sum(part.values()) == pytest.approx(1) for part in parts.values())


def test_a_job_that_names_no_model_goes_where_its_project_can_pay_and_borrows_the_rest():
    tree = tree_of(grant("alder", 5_760, models=H100), grant("birch", 5_760))
    jobs = [job(name, gpus=8) for name in "123"]
    decision = decide(snapshot(HARDWARE, *jobs, tree=tree), Policy())
    assert placed(decision) == {"1": ("h0", True), "2": ("a0", False)}
    assert decision.unpaid_nodes["3"] == {"a0"}
    assert "not good for A100, so it would run unfunded there" in reasons(decision, "3")[1]


def test_under_stop_a_job_waits_beside_free_cards_that_its_project_cannot_pay_for():
    tree = tree_of(grant("alder", 5_760, models=H100), when_spent=WhenSpent.STOP)
    jobs = running("old", "alder", on="h0"), job("any"), job("named", models=("A100",))
    decision = decide(snapshot(HARDWARE, *jobs, tree=tree), Policy())
    assert not placed(decision)
    assert {waiting.job_id: waiting.funded for waiting in decision.queue} == {"any": True, "named": False}
    why = "What is left of its project's budget is not good for A100, and the project does not borrow."
    assert reasons(decision, "named") == [why] == reasons(decision, "any")[1:]


def test_promised_cards_are_taken_back_and_not_lost_to_a_project_that_has_used_nothing():
    tree = tree_of(grant("alder", 5_760, models=H100), grant("birch", 5_760))
    back = snapshot(HARDWARE, running("lent", "birch", on="h0", hours=9), job("new", gpus=8), tree=tree)
    assert decide(back, Policy()).preempted == ["lent"]
    kept = snapshot(
        HARDWARE, running("own", "alder", on="h0", hours=9), job("new", "birch", models=("H100",)), tree=tree
    )
    assert decide(kept, Policy()).preempted == []


def test_free_cards_of_another_model_come_before_a_preemption():
    tree = tree_of(grant("alder", 4_000, models=H100), grant("alder", 100, models=A100), grant("birch", 5_000))
    decision = decide(snapshot(HARDWARE, running("old", on="h0", hours=9), job("new"), tree=tree), Policy())
    assert (placed(decision), decision.preempted) == ({"new": ("a0", True)}, [])


def test_a_debug_job_is_funded_only_on_its_projects_models():
    tree = tree_of(grant("alder", 5_760, models=H100))
    debug = {"job_class": JobClass.DEBUG, "time_limit_s": 600}
    jobs = job("any", user="u", **debug), job("named", user="v", models=("A100",), **debug)
    assert placed(decide(snapshot(HARDWARE, *jobs, tree=tree), Policy())) == {
        "any": ("h0", True),
        "named": ("a0", False),
    }


def test_protections_on_one_model_commit_the_time_that_another_would_use():
    tree = tree_of(grant("alder", 10, models=H100), grant("alder", 40))
    decision = decide(snapshot(HARDWARE, running("old", "alder", on="h0"), job("new"), tree=tree), Policy())
    assert placed(decision) == {"new": ("a0", False)}  # 56 GPU-hours are still to come.


def test_a_waiting_job_that_suits_two_models_is_owed_once():
    tree = tree_of(grant("alder", 5_760, models=H100), grant("alder", 5_760, models=A100))
    meter = advance_shares([snapshot(HARDWARE, job("1", gpus=4), tree=tree)], Policy(), HOUR_S)["alder"]
    assert (meter.owed, meter.by_model["h100"].owed) == (4 * GPU_HOUR, 2 * GPU_HOUR)


def test_cards_on_another_cluster_draw_the_time_for_any_model_away():
    tree = tree_of(grant("alder", 5_760, models=H100), grant("birch", 5_760))
    here = snapshot(HARDWARE[1:], job("1", gpus=8), tree=tree)
    for elsewhere, cards in [({}, 4), ({"a100": 8 * GPU_HOUR / HOUR_S}, 8)]:
        owed = advance_shares([replace(here, supply_elsewhere=elsewhere)], Policy(), HOUR_S)["alder"].owed
        assert owed == cards * GPU_HOUR


def test_a_replay_spends_earmarked_time_first_and_an_award_only_in_its_days():
    grants = [grant("alder", 80, models=H100), grant("alder", 1_000, 0, 1, lapses=True), grant("alder", 500)]
    jobs = [trace("1", gpus=8, hours=30, models=("H100",))]
    (node,) = simulate(scenario(HARDWARE, jobs, grants, days=2), Policy()).final.tree
    assert (node.earmarks[0].balance, node.balance) == (0, (500 - 6 * 8) * GPU_HOUR)


@pytest.mark.parametrize("seed", [1_004, 1_005, 1_006, 1_007, 1_016, 1_017])
def test_no_run_is_funded_where_there_is_nothing_to_pay_with(seed):
    assert random_policy(seed).keeps_contract
    models, checked = {node.id: node.model_key for node in random_site(seed).nodes}, 0
    for before, _, actions, after in steps(seed):
        tree, exempt = {node.id: node for node in before.tree}, {each.project_id for each in before.exemptions}
        runs = {run.job.id: run for run in after.running}
        promised = {promise.job_id for promise in before.memory.promises}
        for action in actions:
            if isinstance(action, Start | SetFunding) and action.funded and action.job_id not in promised:
                run = runs[action.job_id]
                if run.job.project_id not in exempt and run.job.job_class not in (JobClass.DEBUG, JobClass.INTERACTIVE):
                    node, checked = tree[run.job.project_id], checked + 1
                    assert node.balance_on(models[run.spots[0].node_id]) > 0
                    assert node.member_balances.get(run.job.user, 1) > 0
    assert checked


def capped(left, **settings):
    return [project("alder", member_balances={"ann": left * GPU_HOUR}, **settings)]


def test_a_member_past_the_cap_borrows_behind_the_projects_other_jobs():
    jobs = job("1", user="ann", gpus=4, submit_s=0), job("2", user="bob", gpus=4), job("3", user="ann", gpus=4)
    decision = decide(snapshot(nodes(1), *jobs, tree=capped(0)), Policy())
    assert [(key, start.funded) for key, start in starts(decision).items()] == [("2", True), ("1", False)]
    assert "Its owner's cap" in reasons(decision, "3")[-1] and not decision.queue[0].funded


def test_under_stop_a_member_gets_no_more_protections_than_the_cap_pays_for():
    jobs = [job(name, user="ann") for name in "123"]
    decision = decide(snapshot(nodes(1), *jobs, tree=capped(12, when_spent=WhenSpent.STOP)), Policy())
    assert list(starts(decision)) == ["1", "2"]
    assert reasons(decision, "3") == [
        "Its owner's cap on their share of the project's budget is spent or committed to running jobs, "
        "and the project does not borrow."
    ]


def test_a_members_run_goes_on_unfunded_once_the_cap_and_its_protection_are_over():
    jobs = [trace(user, user=user, hours=24) for user in ("ann", "bob")]
    tree = (TreeNode(id="alder", member_balances={"ann": 10 * GPU_HOUR}),)
    replay = simulate(scenario(nodes(1), jobs, [grant("alder", 500)], days=2, tree=tree), Policy())
    segments = {run.job_id: list(run.segments) for run in replay.runs}
    assert segments == {"ann": [(0, 10 * HOUR_S, True), (10 * HOUR_S, DAY_S, False)], "bob": [(0, DAY_S, True)]}


def test_a_small_grant_for_a_model_changes_little_for_anyone():
    """Two teams use one model each, and the third takes either. All ask for more than their shares."""
    teams = {"alder": (("H100",), 4), "birch": (("A100",), 4), "cedar": ((), 8)}
    jobs = [
        trace(f"{team}-{number}", team, hours=3 + number % 3, models=models)
        for team, (models, _) in teams.items()
        for number in range(250)
    ]
    ordinary = [grant(team, cards * 720) for team, (_, cards) in teams.items()]
    before, after = (
        simulate(scenario(HARDWARE, jobs, grants, days=4), Policy()).shares
        for grants in (ordinary, [*ordinary, grant("alder", 1, models=H100)])
    )
    for team, (_, cards) in teams.items():
        assert before[team].owed == pytest.approx(cards * 96 * GPU_HOUR)
        assert after[team].owed == pytest.approx(before[team].owed, abs=GPU_HOUR)
        assert after[team].delivered == pytest.approx(before[team].delivered, rel=0.03)


def test_a_promise_holds_against_a_larger_budget_that_wants_the_same_cards():
    jobs = [trace(f"{team}-{n}", team, hours=3 + n % 3, models=("H100",)) for team in "ab" for n in range(250)]
    grants = [grant("a", 6 * 720, models=H100), grant("b", 10 * 720)]
    owed, delivered = simulate(scenario(HARDWARE, jobs, grants, days=4), Policy()).shares_by_model["a"]["h100"]
    assert owed == pytest.approx(6 * 96 * GPU_HOUR) and delivered >= 0.97 * owed


def test_time_for_a_model_that_it_never_uses_gives_a_project_no_more_of_another():
    jobs = [trace(f"{team}-{n}", team, hours=3 + n % 3, models=("H100",)) for team in "ab" for n in range(250)]
    grants = [grant("a", 4 * 720), grant("a", 8 * 720, models=A100), grant("b", 4 * 720)]
    shares = simulate(scenario(HARDWARE, jobs, grants, days=4), Policy()).shares
    assert shares["a"].delivered == pytest.approx(shares["b"].delivered, rel=0.03)
