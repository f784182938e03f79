"""Reasons, and what the scheduler does without each."""

from dataclasses import replace

import pytest

from engine.advice.lifting import Lift, without
from engine.advice.reasons import checked_reasons
from engine.advice.trial import Case, Trial
from engine.policy import Policy
from engine.tree import WhenSpent
from tests.engine.advice.moments import random_moment
from tests.engine.builders import job, nodes, project, running, snapshot

SCATTERED = running("a", gpus=3), running("b", gpus=5, on="n1")
SPENT = (project("alder", left=0, when_spent=WhenSpent.STOP), project("birch"))
RACKS = [replace(node, domain=f"rack{index // 2}") for index, node in enumerate(nodes(4))]
NEW = job("new", gpus=8)

CASES = {
    "scattered cards": (snapshot(nodes(2), *SCATTERED, NEW), ["fragmentation enough"]),
    "a sick card": (snapshot(nodes(1, sick_cards=(7,)), NEW), ["health enough"]),
    "two racks": (
        snapshot(RACKS, running("a"), running("b", on="n2"), job("new", gpus=16, same_domain=True)),
        ["topology enough"],
    ),
    "no such model": (snapshot(nodes(1), job("new", models=("B200",))), ["no_matching_spec joint"]),
    "a full cluster": (snapshot(nodes(1), running("a"), NEW), ["higher_priority enough"]),
    "a spent budget": (snapshot(nodes(1), NEW, tree=SPENT), ["quota enough"]),
    "a cap": (snapshot(nodes(1), NEW, tree=[project("alder", max_cards=4)]), ["quota enough"]),
    "a hold": (snapshot(nodes(1), job("new", held=True)), ["held enough"]),
    "a dependency": (snapshot(nodes(1), job("new", awaits_dependency=True)), ["dependency enough"]),
    "the scheduler's own rule": (snapshot(nodes(1), job("new", scheduler_reason="Licenses")), ["scheduler enough"]),
    "policy and physics at once": (
        snapshot(nodes(2), *SCATTERED, NEW, tree=SPENT),
        ["quota joint", "fragmentation joint"],
    ),
    "gathered cards would go to another job": (
        snapshot(nodes(2), *SCATTERED, job("older", gpus=8, priority=1), NEW),
        ["fragmentation joint", "higher_priority joint"],
    ),
    "with budget it would preempt its way in": (
        snapshot(nodes(2), running("a", gpus=3, funded=False, wants_unfunded=True), SCATTERED[1], NEW, tree=SPENT),
        ["quota enough", "fragmentation minor"],
    ),
    "cards kept for a large job": (
        snapshot(nodes(1), running("a", gpus=4), job("big", gpus=8, priority=1), job("new", requeueable=False)),
        ["reservation enough"],
    ),
    "it starts now": (snapshot(nodes(1), NEW), []),
}


@pytest.mark.parametrize(("state", "expected"), CASES.values(), ids=list(CASES))
def test_every_reason_and_its_verdict(state, expected):
    found = checked_reasons(Trial(Case(state, Policy(), "new")))
    assert [f"{item.reason.code} {item.verdict}" for item in found] == expected


def test_policy_is_kept_apart_from_physics_and_the_numbers_come_along():
    quota, shapes = checked_reasons(Trial(Case(CASES["policy and physics at once"][0], Policy(), "new")))
    assert (quota.nature, shapes.nature) == ("policy", "physics")
    assert (shapes.reason.facts["free_cards"], shapes.reason.facts["most_on_one_node"]) == (8, 5)


def test_on_random_states_no_reason_is_beyond_the_checks():
    for seed in range(40):
        case = random_moment(seed).case
        codes = [item.reason.code for item in checked_reasons(Trial(case))]
        assert codes or Trial(case).placed
        assert "no_matching_spec" in codes or Trial(without(case, set(Lift))).placed, seed
