"""The planner against HiGHS on small cases, with the same problem. Run: python -m benchmarks.planner_optimum"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from statistics import mean

import highspy

from benchmarks.planner_scenarios import START_S, Case, scenario_of
from engine.forecasting.demand import SLOTS
from engine.planner.problem import Problem, Task, value_of
from engine.planner.search import solve
from engine.planner.survey import Survey
from engine.policy import Policy, PolicyName
from engine.scheduling.fairshare import serve_first
from engine.scheduling.machines import bits
from engine.simulation.simulate import simulator_for

PLANNER = Policy(name=PolicyName.PLANNER)
SMALL = (  # Half of a case's jobs wait at its start.
    Case("6 jobs, 8 GPUs", 8, 2, 6, 12, (1, 2, 4), 1),
    Case("8 jobs, 8 GPUs", 8, 1, 4, 16, (1, 2, 4), 1),
    Case("8 jobs, 16 GPUs", 16, 2, 8, 16, (2, 4, 8), 1),
    Case("8 jobs, 16 GPUs, 2 projects", 16, 2, 8, 16, (2, 4, 8), 2),
)


def first_problem(case: Case, seed: int) -> Problem:
    scenario = scenario_of(case, seed)
    simulator = simulator_for(replace(scenario, jobs=scenario.jobs[: case.jobs // 2]), PLANNER)
    simulator.move_to(START_S)
    simulator.snapshot()
    serve_first(simulator.state, review=True)
    return Survey(simulator.state).problem


def upper_bound(problem: Problem, time_limit_s: float = 30) -> float:
    """What HiGHS proves that no plan exceeds: within 0.1% of the optimum, or further above it at the time limit."""
    highs = highspy.Highs()
    rows: dict[object, int] = {}
    for option, value in {"output_flag": False, "threads": 1, "mip_rel_gap": 1e-3, "time_limit": time_limit_s}.items():
        highs.setOptionValue(option, value)

    def limit(key: object, least: float, most: float) -> None:
        rows[key] = len(rows)
        highs.addRow(least, most, 0, [], [])

    floors: dict[int, float] = defaultdict(float)
    for index, (task, block) in enumerate(zip(problem.tasks, solve(problem, 0), strict=True)):
        limit(("task", index), 0, 1)
        floors[task.project] += block.value if block else 0
    for project, floor in floors.items():
        limit(("project", project), floor - 1e-6, highspy.kHighsInf)
    for slot in range(SLOTS):
        for machine, free_from in enumerate(problem.free_from):
            limit(("machine", machine, slot), 0, sum(first <= slot for first in free_from))
        for trough in problem.troughs:
            limit(("trough", trough.mask, slot), 0, max(0, trough.spare[slot]))

    for index, task in enumerate(problem.tasks):
        for machines, cards, start, end in _every_block(problem, task):
            uses = {rows["task", index]: 1.0, rows["project", task.project]: task.value(start, end)}
            for slot in range(start, end):
                uses |= {rows["machine", machine, slot]: cards for machine in machines}
                uses |= {rows["trough", t.mask, slot]: task.cards for t in problem.troughs if t.mask >> machines[0] & 1}
            highs.addCol(-task.value(start, end), 0, 1, len(uses), list(uses), list(uses.values()))
            highs.changeColIntegrality(highs.getNumCol() - 1, highspy.HighsVarType.kInteger)
    highs.run()
    return -highs.getInfo().mip_dual_bound


def _every_block(problem: Problem, task: Task) -> Iterator[tuple[tuple[int, ...], int, int, int]]:
    rises = {slot for trough in problem.troughs for slot in trough.rises} if task.may_be_cut else set()
    for (piece,) in task.layouts:
        for machines in combinations(bits(piece.mask), piece.nodes):
            for start in range(SLOTS):
                last = min(SLOTS, start + task.slots)
                for end in {last, *(slot for slot in rises if start < slot < last)}:
                    yield machines, piece.cards, start, end


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    print("| Case | Contract's order, mean gap | Planner, mean gap | Planner, worst gap |\n|---|---|---|---|")
    for case in SMALL:
        first, searched = [], []
        for seed in seeds:
            problem = first_problem(case, seed)
            bound = upper_bound(problem)
            first.append(1 - value_of(solve(problem, 0)) / bound)
            searched.append(1 - value_of(solve(problem, PLANNER.plan_effort)) / bound)
        print(f"| {case.name} | {mean(first):.1%} | {mean(searched):.1%} | {max(searched):.1%} |", flush=True)


if __name__ == "__main__":
    main()
