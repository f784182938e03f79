"""Whether each team gets what it is owed of each model, where budgets are for certain models.

    python -m benchmarks.model_budgets [--seeds 5] [--days 30] [--policy fairshare]

Every team asks for more of each model than its share, so that what it gets is up to the scheduler alone.
"""

import argparse
from collections.abc import Iterator, Mapping
from random import Random
from typing import NamedTuple

from engine.cluster import Node, Request
from engine.grants import Grant
from engine.jobs import Job
from engine.policy import Policy, PolicyName
from engine.simulation.scenario import Scenario, TraceJob
from engine.simulation.simulate import simulate
from engine.tree import UNIT_WEIGHT, TreeNode
from engine.units import CARD, DAY_S, HOUR_S

ANY = ""
SIZES = (1, 1, 1, 2, 2, 4, 8)
OVERLOAD = 1.2  # What each team asks for, as a multiple of all the cards.


class Case(NamedTuple):
    nodes: Mapping[str, int]  # Of eight cards, by model.
    weights: Mapping[str, float]
    budgets: Mapping[str, Mapping[str, float]]  # By team and model: cards of weight 1 for the whole time.
    naming_no_model: float = 0  # The share of the jobs.


EVEN, HEAVY = {"h100": 1.0, "a100": 1.0}, {"h100": 2.5, "a100": 1.0}
OPPOSITE = {"alder": {"h100": 48, "a100": 16}, "birch": {"h100": 16, "a100": 48}}
OPPOSITE_HEAVY = {"alder": {"h100": 120, "a100": 16}, "birch": {"h100": 40, "a100": 48}}
CASES = {
    "opposite budgets": Case({"h100": 8, "a100": 8}, EVEN, OPPOSITE),
    "unequal weights": Case({"h100": 8, "a100": 8}, HEAVY, OPPOSITE_HEAVY),
    "half of the jobs name no model": Case({"h100": 8, "a100": 8}, HEAVY, OPPOSITE_HEAVY, 0.5),
    "no job names a model": Case({"h100": 8, "a100": 8}, HEAVY, OPPOSITE_HEAVY, 1),
    "scarce cards promised beside budgets for any model": Case(
        {"h100": 2, "a100": 14},
        HEAVY,
        {"alder": {"h100": 30}, "birch": {ANY: 70}, "cedar": {"a100": 20, ANY: 32}},
        0.3,
    ),
}


def scenario_of(case: Case, seed: int, days: int) -> Scenario:
    until_s = days * DAY_S
    return Scenario(
        nodes=tuple(Node(id=f"{m}-{n}", cards=8, model=m) for m, count in case.nodes.items() for n in range(count)),
        jobs=tuple(job for team in case.budgets for job in _jobs(case, team, Random(f"{seed} {team}"), until_s)),
        tree=tuple(TreeNode(id=team) for team in case.budgets),
        grants=tuple(
            Grant(
                project_id=team,
                amount=round(cards * CARD * until_s),
                starts_at_s=0,
                ends_at_s=until_s,
                models=(model,) if model else (),
            )
            for team, budgets in case.budgets.items()
            for model, cards in budgets.items()
        ),
        weights={model: round(weight * UNIT_WEIGHT) for model, weight in case.weights.items()},
        until_s=until_s,
    )


def _jobs(case: Case, team: str, random: Random, until_s: int) -> Iterator[TraceJob]:
    asked_per_s, at_s, number = OVERLOAD * 8 * sum(case.nodes.values()), 0.0, 0
    while at_s < until_s:
        cards, duration_s = random.choice(SIZES), round(min(48, random.lognormvariate(1.3, 1)) * HOUR_S)
        models = random.choices(list(case.nodes), list(case.nodes.values()))
        request = Request(parts=cards * CARD, models=() if random.random() < case.naming_no_model else tuple(models))
        job = Job(id=f"{team}-{number}", project_id=team, request=request, submit_s=int(at_s))
        yield TraceJob(job=job, duration_s=duration_s)
        at_s, number = at_s + cards * duration_s / asked_per_s, number + 1


def worst_ratio(scenario: Scenario, policy: Policy) -> float:
    """The least, over teams and models, of delivered ÷ owed."""
    by_model = simulate(scenario, policy).shares_by_model
    return min(each.delivered / each.owed for totals in by_model.values() for each in totals.values() if each.owed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--policy", type=PolicyName, default=PolicyName.FAIRSHARE)
    options = parser.parse_args()
    policy = Policy(name=options.policy)
    print("The worst team and model, delivered ÷ owed, for each seed")
    for name, case in CASES.items():
        ratios = [worst_ratio(scenario_of(case, seed, options.days), policy) for seed in range(options.seeds)]
        print(f"{name:52}", *(f"{ratio:6.1%}" for ratio in ratios), flush=True)


if __name__ == "__main__":
    main()
