"""Remedies and start estimates. benchmarks/remedies.py and benchmarks/start_estimates.py try many more."""

from dataclasses import replace
from random import Random

import pytest

from engine.advice.changes import Change
from engine.advice.job_statistics import JobStatistics, PastJob, Survival
from engine.advice.trial import Case
from engine.policy import Policy
from engine.simulation.resume import Resumed
from engine.simulation.simulator import Simulator
from engine.tree import WhenSpent
from engine.units import DAY_S, HOUR_S
from tests.engine.advice.moments import chances_for, foresight, random_moment, remedies_for, run_until, truth_at
from tests.engine.builders import NOW_S, grant, job, nodes, project, running, scenario, snapshot, trace

SPENT = (project("alder", left=-10, when_spent=WhenSpent.STOP), project("birch"))
RACKS = [replace(node, domain=f"rack{index // 2}") for index, node in enumerate(nodes(4))]


def remedies(state):
    return remedies_for(Case(state, Policy(), "new"))


def starts(state, history=()):
    return foresight(state, Policy(), JobStatistics(history, state.now_s)).starts


CASES = {
    "fewer GPUs": (snapshot(nodes(1), running("a", gpus=3), job("new", gpus=8)), Change(kind="fewer_gpus", cards=5)),
    "another model": (
        snapshot([*nodes(1, model="A"), *nodes(1, prefix="b", model="B")], running("a"), job("new", models=("A",))),
        Change(kind="another_model", model="B"),
    ),
    "a shorter minimum runtime": (
        snapshot(
            nodes(1), running("a", gpus=4, hours=5), job("big", gpus=8, priority=1), job("new", requeueable=False)
        ),
        Change(kind="shorter_runtime", runtime_s=2 * HOUR_S),
    ),
    "the fast lane": (
        snapshot(nodes(1), running("a", "alder", hours=9), job("new", gpus=4)),
        Change(kind="debug_lane", cards=2, runtime_s=900),
    ),
    "a transfer": (snapshot(nodes(1), job("new", gpus=8), tree=SPENT), Change(kind="transfer", gpu_hours=10 + 8 * 8)),
    "running unfunded": (snapshot(nodes(1), job("new", gpus=8), tree=SPENT), Change(kind="unfunded")),
    "any domain": (
        snapshot(RACKS, running("a"), running("b", on="n2"), job("new", gpus=16, same_domain=True)),
        Change(kind="any_domain"),
    ),
}


@pytest.mark.parametrize("screen_from", [0, 2000], ids=["large", "small"])
@pytest.mark.parametrize(("state", "change"), CASES.values(), ids=list(CASES))
def test_each_kind_of_remedy_is_found(state, change, screen_from, monkeypatch):
    monkeypatch.setattr("engine.advice.remedies.SCREEN_FROM_JOBS", screen_from)
    assert change in [remedy.change for remedy in remedies(state)]


def test_nothing_is_offered_that_would_not_help():
    assert remedies(snapshot(nodes(1), running("a"), job("new", gpus=8))) == []
    assert remedies(snapshot(nodes(1), job("new", gpus=8, held=True))) == []


def test_every_remedy_starts_the_job_in_the_simulator_with_the_true_run_times():
    tried = 0
    for seed in range(40, 100):
        moment = random_moment(seed)
        for remedy in remedies_for(moment.case):
            assert moment.real_start_s(remedy.change.applied(moment.case)) <= remedy.start_s, (seed, remedy)
            tried += 1
    assert tried > 30


def test_a_smaller_job_that_starts_sooner_but_not_now_is_a_chance():
    runs = running("a", "alder", 4, time_limit_s=2 * HOUR_S), running("b", "alder", 4, time_limit_s=40 * HOUR_S)
    history = [PastJob(job=job(str(n), submit_s=0), waited_s=0, ran_s=99 * HOUR_S, is_over=True) for n in range(30)]
    state = snapshot(nodes(1), *runs, job("new", gpus=8))
    assert remedies(state) == []
    [chance] = chances_for(Case(state, Policy(), "new"), JobStatistics(history, NOW_S))
    assert (chance.change.cards, chance.estimate.likely_s) == (4, NOW_S + HOUR_S)
    assert starts(state, history)["new"].likely_s > NOW_S + 7 * HOUR_S


@pytest.mark.parametrize(("hours", "likely_h"), [(3, 2), (6, 5)])
def test_the_estimate_follows_how_long_such_jobs_have_run(hours, likely_h):
    history = [
        PastJob(
            job=job(str(n), "birch", submit_s=NOW_S - 20 * DAY_S), waited_s=0, ran_s=hours * HOUR_S + n, is_over=True
        )
        for n in range(100)
    ]
    estimate = starts(snapshot(nodes(1), running("a"), job("new", gpus=8)), history)["new"]
    assert estimate.earliest_s <= estimate.likely_s <= estimate.latest_s
    assert estimate.likely_s == pytest.approx(NOW_S + likely_h * HOUR_S, abs=120)


def test_no_start_is_promised_where_time_alone_cannot_bring_one():
    assert starts(snapshot(nodes(1), job("new", held=True))) == {}
    assert starts(snapshot(nodes(1), job("new"), tree=SPENT))["new"].earliest_s is None


def test_jobs_that_still_run_count_as_long_ones():
    curve, random = Survival([(10, True)] * 50 + [(100, False)] * 50), Random(0)
    assert sum(curve.draw(0, random) is None for _ in range(1000)) == pytest.approx(500, abs=60)
    assert curve.draw(10, random) is None


def test_a_resumed_simulator_goes_on_as_the_first_would_have():
    random = Random(1)
    jobs = [
        trace(str(n), random.choice(("alder", "birch")), random.choice((1, 4, 8)), at=n / 4, hours=random.randint(1, 7))
        for n in range(60)
    ]
    first = Simulator(scenario(nodes(2), jobs, [grant("alder", 5000), grant("birch", 2500)]), Policy())
    run_until(first, 10 * HOUR_S + 1)
    second = Resumed(first.snapshot(), Policy(), truth_at(first))
    second.expect(first.traces[arrival.id] for arrival in first.arrivals)
    done = len(first.runs)
    for simulator in (first, second):
        run_until(simulator, 30 * HOUR_S)
    assert len(second.runs) > 10
    assert [(run.job_id, run.end_s) for run in second.runs] == [(run.job_id, run.end_s) for run in first.runs[done:]]
