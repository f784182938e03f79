from collections import Counter
from dataclasses import replace

import pytest

from engine.advice.job_statistics import JobStatistics
from engine.cluster import Request
from engine.decide import decide
from engine.forecasting.demand import SLOT_S, forecast_demand
from engine.forecasting.forecasts import Forecasts, Service
from engine.forecasting.run_times import RunTimes
from engine.jobs import JobClass
from engine.policy import Policy, PolicyName
from engine.tree import Exemption, ExemptionKind
from engine.units import CARD, DAY_S, HOUR_S
from tests.engine.advice.moments import foresight
from tests.engine.builders import NOW_S, job, nodes, project, running, snapshot, starts

PLANNER = Policy(name=PolicyName.PLANNER, lane_reserve=0)
RISE_S = NOW_S - NOW_S % SLOT_S + 4 * HOUR_S


def before_the_rise(*jobs, hardware=None, **request):
    """In about four hours, birch's service goes from no cards to six."""
    steps = [(RISE_S - day * DAY_S + h * HOUR_S, cards) for day in range(9, 0, -1) for h, cards in ((0, 6), (8, 0))]
    service = Service(
        project_id="birch", request=Request(parts=CARD, **request), demand=forecast_demand(steps, NOW_S, 6)
    )
    cap = Exemption(kind=ExemptionKind.SERVING, project_id="birch", starts_at_s=0, ends_at_s=2 * NOW_S, cards=6)
    return snapshot(hardware or nodes(1), *jobs, forecasts=Forecasts(services=(service,)), exemptions=(cap,))


def blocks(decision):
    return {block.job_id: block for block in decision.day_plan.blocks}


LENT = {  # The job; whether it starts funded, or None if it waits.
    "beside the peak": (job("new", gpus=2), True),
    "it would outlast the trough": (job("new", gpus=4), False),
    "it ends before the rise": (job("new", gpus=8, time_limit_s=3 * HOUR_S), True),
    "its protection ends before": (job("new", gpus=8, min_runtime_s=3 * HOUR_S), True),
    "it could not be requeued": (job("new", gpus=4, requeueable=False), None),
}


@pytest.mark.parametrize("out_of_time", [None, lambda: True], ids=["planned", "out of time"])
@pytest.mark.parametrize(("newcomer", "funded"), LENT.values(), ids=list(LENT))
def test_lent_cards_take_no_protection_that_outlasts_the_trough(newcomer, funded, out_of_time):
    start = starts(decide(before_the_rise(newcomer), PLANNER, out_of_time=out_of_time)).get("new")
    assert (start and start.funded) is funded


def test_neither_a_promotion_nor_a_session_takes_the_headroom():
    held = running("old", "alder", gpus=2), running("lent", "alder", gpus=4, funded=False)
    now = before_the_rise(*held, job("session", job_class=JobClass.INTERACTIVE))
    assert [(a.job_id, a.funded) for a in decide(now, PLANNER).actions] == [("session", False)]
    assert [a.funded for a in decide(now, Policy(lane_reserve=0)).actions] == [True, True]


@pytest.mark.parametrize(("hours", "victims"), [(9, ["old"]), (1, [])])
def test_on_the_headroom_a_debug_job_still_takes_a_run_past_its_protection(hours, victims):
    now = before_the_rise(running("old", "alder", hours=hours), job("new", job_class=JobClass.DEBUG))
    assert decide(now, PLANNER).preempted == victims


def test_free_cards_are_lent_and_not_held_for_a_block_that_may_slip():
    old = running("old", "alder", gpus=4, hours=1, time_limit_s=2 * HOUR_S)
    queue = job("whole", gpus=8, priority=9, time_limit_s=2 * HOUR_S), job("small", time_limit_s=DAY_S)
    decision = decide(before_the_rise(old, *queue), PLANNER)
    assert [(action.job_id, action.funded) for action in decision.actions] == [("small", False)]
    assert [(r.job_id, r.expected_start_s) for r in decision.reservations] == [("whole", NOW_S + HOUR_S)]


def test_a_plan_that_gains_nothing_leaves_the_starts_to_fairshare():
    now = snapshot(nodes(3), *(job(str(gpus), gpus=gpus, time_limit_s=DAY_S) for gpus in (1, 2, 4, 8)))
    decision = decide(now, PLANNER)
    assert (decision.day_plan.gain, decision.day_plan.reorders) == (0, False)
    assert decision.actions == decide(now, Policy(lane_reserve=0)).actions != ()


def test_headroom_is_kept_only_on_nodes_that_the_service_can_use():
    hardware = nodes(1, model="A100", prefix="a") + nodes(1, model="H100", prefix="h")
    jobs = job("a", gpus=8, models=("A100",)), job("h", gpus=8, models=("H100",))
    found = starts(decide(before_the_rise(*jobs, hardware=hardware, models=("A100",)), PLANNER))
    assert (found["a"].funded, found["h"].funded) == (False, True)


def test_serving_takes_back_the_run_that_its_project_values_least():
    lent = [
        running(name, "alder", gpus=4, funded=False, priority=p, wants_unfunded=True)
        for name, p in (("a", 0), ("b", 5))
    ]
    for runs in (lent, [replace(run, job=replace(run.job, priority=5 - run.job.priority)) for run in lent]):
        now = before_the_rise(*runs, job("replica", "birch", job_class=JobClass.SERVING))
        assert decide(now, PLANNER).preempted == [min(runs, key=lambda run: run.job.priority).job.id]


def test_the_plan_packs_what_order_alone_would_not():
    day = {"time_limit_s": DAY_S}
    now = snapshot(nodes(1), job("five", gpus=5, submit_s=0, **day), job("a", gpus=4, **day), job("b", gpus=4, **day))
    decision = decide(now, PLANNER)
    assert set(starts(decision)) == {"a", "b"}
    assert decision.day_plan.reorders and decision.day_plan.gain == pytest.approx(8 / 5 - 1)
    late = decide(now, PLANNER, out_of_time=lambda: True)
    assert (late.actions, late.day_plan) == (decide(now, Policy(lane_reserve=0)).actions, None)
    assert set(starts(late)) == {"five"}


@pytest.mark.parametrize("priority", [0, 10**6])
def test_no_priority_buys_another_projects_turn(priority):
    day = {"time_limit_s": DAY_S}
    loud = [job(name, "birch", 4, priority=priority, **day) for name in "ab"]
    assert set(starts(decide(snapshot(nodes(1), job("five", gpus=5, **day), *loud), PLANNER))) == {"five"}


def test_the_plan_waits_for_running_jobs_and_overfills_no_node():
    old = running("old", "alder", gpus=6, hours=1, time_limit_s=3 * HOUR_S)
    sizes = [4, 16, 2, 8, 1, 12, 3, 8, 5, 2]
    queue = [job(str(n), gpus=size, priority=n % 3, time_limit_s=(1 + n % 4) * HOUR_S) for n, size in enumerate(sizes)]
    decision = decide(snapshot(nodes(2), old, *queue, tree=[project("alder")]), PLANNER)
    planned = blocks(decision)
    assert decision.preempted == [] and len(planned) == 11
    assert (planned["old"].is_running, planned["old"].end_s) == (True, NOW_S + 2 * HOUR_S)
    assert {name for name, block in planned.items() if block.start_s == NOW_S} == set(starts(decision))
    for at_s in range(NOW_S, NOW_S + DAY_S, SLOT_S):
        held = sum((Counter(dict(b.cards)) for b in planned.values() if b.start_s <= at_s < b.end_s), Counter())
        assert max(held.values(), default=0) <= 8


def test_the_assistants_estimate_is_the_plans():
    past = [(job("past", user="ann", time_limit_s=10 * HOUR_S), 3 * HOUR_S)] * 3
    old = running("old", "alder", hours=1, user="ann", time_limit_s=10 * HOUR_S)
    now = snapshot(nodes(1), old, job("new", gpus=8), forecasts=Forecasts(run_times=RunTimes(past)))
    estimate = foresight(now, PLANNER, JobStatistics([], NOW_S)).starts["new"]
    assert estimate.earliest_s <= estimate.likely_s == NOW_S + 2 * HOUR_S <= estimate.latest_s
    assert blocks(decide(now, PLANNER))["new"].start_s == estimate.likely_s
