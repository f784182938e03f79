"""How long a plan takes, in process CPU time. Run: python -m benchmarks.planner_speed"""

import time
from collections.abc import Callable
from dataclasses import replace
from statistics import median

from benchmarks.planner_scenarios import START_S, Case, scenario_of
from engine.decide import decide
from engine.planner.step import plan_after_cycle
from engine.policy import Policy, PolicyName
from engine.scheduling.loading import load
from engine.simulation.simulate import simulator_for
from engine.snapshot import Snapshot

PLANNER = Policy(name=PolicyName.PLANNER)
SIZES = (
    (Case("30 jobs on 64 GPUs", 64, 8, 24, 30, (4, 8, 8, 16, 32), 3), 15),
    (Case("30 small jobs on 64 GPUs", 64, 8, 24, 30, (1, 2, 4, 8), 3), 15),
    (Case("1,000 jobs on 1,024 GPUs", 1024, 64, 256, 1000, (1, 1, 2, 4, 8, 16), 20), 1000),
)


def all_waiting(case: Case) -> Snapshot:
    """The hardest moment: only serving runs, so every job is still to be laid."""
    scenario = scenario_of(case)
    jobs = tuple(replace(trace, job=replace(trace.job, submit_s=START_S)) for trace in scenario.jobs)
    simulator = simulator_for(replace(scenario, jobs=jobs), PLANNER)
    simulator.move_to(START_S)
    return simulator.snapshot()


def milliseconds(work: Callable[[], object], times: int) -> float:
    taken = []
    for _ in range(times):
        began = time.process_time()
        work()
        taken.append(1000 * (time.process_time() - began))
    return median(taken)


def print_row(case: Case, goal_ms: int) -> None:
    snapshot, times = all_waiting(case), 5 if case.jobs > 100 else 41
    plan_ms = milliseconds(lambda: plan_after_cycle(load(snapshot, PLANNER)), times)
    decide_ms = milliseconds(lambda: decide(snapshot, PLANNER), times)
    print(f"| {case.name} | {plan_ms:,.1f} | {decide_ms:,.1f} | {goal_ms:,} |")


if __name__ == "__main__":
    print("| Case | A plan, ms | A whole decision, ms | Goal, ms |\n|---|---|---|---|")
    for size in SIZES:
        print_row(*size)
