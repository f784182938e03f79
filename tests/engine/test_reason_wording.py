"""What a job that lacks cards is told."""

from dataclasses import replace

import pytest

from engine.decide import decide
from engine.policy import Policy
from engine.units import HOUR_S, MINUTE_S
from tests.engine.builders import NOW_S, job, nodes, project, running, snapshot

NEW = job("new", gpus=8)
TWO_MODELS = [*nodes(1, model="A"), *nodes(1, prefix="b", model="B")]
CASES = {
    "protected runs": (snapshot(nodes(1), running("a"), NEW), "none is free. Protected runs hold 8 of the 8. No job"),
    "over its share": (snapshot(nodes(1), running("a", "alder", hours=9), NEW), "free. Its project is 100% over its"),
    "no weaker claim": (
        snapshot(nodes(2), running("a", "alder", hours=9), running("b", on="n1", hours=9), NEW),
        "holds 100% of its share of the cluster. Too few of the runs past their protection have a weaker claim.",
    ),
    "no budget": (
        snapshot(nodes(1), running("a", hours=9), NEW, tree=[project("alder", left=0), project("birch")]),
        "It would run unfunded",
    ),
    "who is ahead": (
        snapshot(nodes(1), running("a"), *(job(f"old{n}", gpus=8, priority=1) for n in range(2)), NEW),
        "2 jobs are ahead of it for these cards, all of its own project.",
    ),
    "jobs that want other cards are not in its way": (
        snapshot(
            TWO_MODELS,
            running("a"),
            running("b", on="b0"),
            job("old", priority=1, models=("B",)),
            job("new", models=("A",)),
        ),
        "No job ahead of it wants these cards.",
    ),
    "a cluster on which nothing is preempted": (
        replace(snapshot(nodes(1), running("a"), NEW), supported_actions=frozenset()),
        "Running jobs hold 8 of the 8.",
    ),
}


def reason(state):
    return next(waiting.reasons[0] for waiting in decide(state, Policy()).queue if waiting.job_id == "new")


@pytest.mark.parametrize(("state", "words"), CASES.values(), ids=list(CASES))
def test_it_says_which_it_is(state, words):
    assert words in reason(state).text


@pytest.mark.parametrize(
    "leaving", [[running("a", funded=False, wants_unfunded=True)], []], ids=["promised", "to start now"]
)
def test_a_job_that_has_not_started_is_no_protected_run(leaving):
    told = reason(snapshot(nodes(1), *leaving, job("first", gpus=8, priority=1), NEW))
    assert (told.facts["protected_cards"], told.facts["protection_ends_s"], told.facts["promised_cards"]) == (0, 0, 8)
    assert "Protected" not in told.text and "about to start have been promised 8" in told.text


@pytest.mark.parametrize(
    ("values", "left_s"),
    [({}, 8 * HOUR_S), ({"time_limit_s": HOUR_S}, HOUR_S), ({"job_class": "debug"}, 15 * MINUTE_S)],
)
def test_a_protection_ends_no_later_than_its_run_must(values, left_s):
    state = snapshot(nodes(1), running("a", gpus=2, hours=0, **values), NEW)
    assert reason(state).facts["protection_ends_s"] == NOW_S + left_s
