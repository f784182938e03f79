"""What holds at every step of any replay, checked on seeded random sites."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from engine.actions import Cause, Preempt, Start
from engine.cluster import NodeStatus
from engine.decide import decide
from engine.simulation.replay import Outcome
from engine.simulation.simulate import simulate
from engine.simulation.simulator import Simulator
from engine.units import CARD
from tests.engine.random_sites import random_policy, random_site


def steps(seed):
    """Yield each step of a replay: what a live loop would have seen, and what the simulator did."""
    site = random_site(seed)
    simulator = Simulator(site, random_policy(seed))
    while (time_s := simulator.next_time_s()) < site.until_s:
        review = simulator.move_to(time_s)
        before = simulator.snapshot()
        actions = simulator.schedule(review)
        yield before, review, tuple(actions), simulator.snapshot()


def shuffled(snapshot, random):
    parts = {name: getattr(snapshot, name) for name in ("nodes", "tree", "waiting", "running")}
    return replace(snapshot, **{name: tuple(random.sample(items, len(items))) for name, items in parts.items()})


@pytest.mark.parametrize("seed", [*range(24), *range(1_000, 1_010)])
def test_the_simulator_decides_as_a_fresh_snapshot_would_in_any_order(seed):
    random = Random(seed)
    for before, review, actions, after in steps(seed):
        decision = decide(shuffled(before, random), random_policy(seed), review=review)
        assert (decision.actions, decision.memory) == (actions, after.memory)
        assert sorted(waiting.job_id for waiting in decision.queue) == sorted(job.id for job in after.waiting)
        assert all(waiting.reasons for waiting in decision.queue)
        if review:
            assert decide(before, random_policy(seed)) == decision


@pytest.mark.parametrize("seed", [*range(100, 148), *range(1_100, 1_110)])
def test_no_card_is_held_twice_and_no_protection_is_broken(seed):
    policy = random_policy(seed)
    for before, _, actions, after in steps(seed):
        nodes = {node.id: node for node in after.nodes}
        load, cpus = Counter(), Counter()
        for run in after.running:
            for spot in run.spots:
                cpus[spot.node_id] += run.job.request.cpus_per_node
                load.update({(spot.node_id, card): spot.parts // len(spot.cards) for card in spot.cards})
        assert all(parts <= CARD and card < nodes[name].cards for (name, card), parts in load.items())
        assert all(used <= (nodes[name].cpus or used) for name, used in cpus.items())

        runs, jobs = {run.job.id: run for run in before.running}, {job.id: job for job in before.waiting}
        for action in actions:
            if isinstance(action, Start):
                request = jobs[action.job_id].request
                assert action.takes_turns or request.parts <= sum(s.parts for s in action.spots) <= request.cards * CARD
                assert len({nodes[spot.node_id].model for spot in action.spots}) == 1
                for spot in action.spots:
                    node = nodes[spot.node_id]
                    assert node.status == NodeStatus.UP and not {*node.sick_cards, *node.cordoned_cards} & {*spot.cards}
                    assert node.model in (request.models or node.model)
            elif isinstance(action, Preempt):
                assert action.job_id not in {notice.job_id for notice in before.memory.notices}
                assert action.cause == Cause.SICK or action.for_job_id in {p.job_id for p in after.memory.promises}
                run = runs[action.job_id]
                if run.funded:
                    asked_s = policy.default_min_runtime_s if run.job.min_runtime_s is None else run.job.min_runtime_s
                    assert before.now_s >= (run.funded_at_s or run.started_at_s) + asked_s


@pytest.mark.parametrize("seed", [*range(200, 248), *range(1_200, 1_210)])
def test_every_preemption_is_followed_by_its_start_and_no_work_vanishes(seed):
    site, policy = replace(random_site(seed), failures=()), replace(random_policy(seed), turns_per_card=1)
    replay = simulate(site, policy)
    assert simulate(site, policy) == replay
    worked = Counter()
    for run in replay.runs:
        worked[run.job_id] += run.end_s - run.start_s - run.lost_s
        if run.outcome == Outcome.PREEMPTED and run.end_s < site.until_s - policy.grace_s:
            starts = [other.start_s for other in replay.runs if other.job_id == run.preempted_for]
            assert any(abs(start_s - run.end_s) <= policy.grace_s for start_s in starts)
    durations = {trace.job.id: trace.duration_s for trace in site.jobs}
    assert all(worked[run.job_id] == durations[run.job_id] for run in replay.runs if run.outcome == Outcome.COMPLETED)
