"""How long a decision and a replay take, in CPU seconds. Run: python -m benchmarks.engine_speed [--large]"""

import argparse
from collections import Counter
from math import exp
from random import Random
from statistics import median
from time import process_time

from engine.cluster import Node, Request, Spot
from engine.decide import decide
from engine.jobs import Job, JobClass, Run
from engine.policy import Policy, PolicyName
from engine.simulation.figures import figures
from engine.simulation.scenario import Scenario
from engine.simulation.simulate import simulate
from engine.snapshot import Snapshot
from engine.tree import GPU_HOUR, TreeNode
from engine.units import CARD, DAY_S
from tests.engine.labs import DAYS, MIXED_SIZES, Team, lab

NOW_S = 1_790_000_000
MODELS = ("H100", "A100", "L40", "B200")


def busy_cluster(size: int, fill: float) -> Snapshot:
    """`size` GPUs of four models and `size` waiting jobs of 200 projects. `fill` is the share of nodes in use."""
    random = Random(size)
    nodes = [
        Node(id=f"n{i:05}", cards=8, model=MODELS[i // 32 % 4], domain=f"rack{i // 16}", cpus=96)
        for i in range(size // 8)
    ]
    tree = [TreeNode(id=f"portfolio{index}") for index in range(10)]
    for index in range(200):
        rate = round(random.uniform(0.2, 1.8) * size / 200 * CARD)
        tree.append(
            TreeNode(
                id=f"project{index}",
                parent_id=f"portfolio{index % 10}",
                entitlement=rate,
                budget=rate * 92 * DAY_S,
                balance=rate * 40 * DAY_S if index % 10 else -GPU_HOUR,
                recent_usage=round(rate * 7 * DAY_S * random.uniform(0.3, 1.7)),
                owed=rate * 40 * DAY_S,
                delivered=round(rate * 40 * DAY_S * random.uniform(0.95, 1.3)),
            )
        )

    def job(job_id: str, cards: int) -> Job:
        request = Request(
            parts=cards * CARD,
            models=random.choice(((), *((model,) for model in MODELS))),
            same_domain=cards > 8,
            cpus_per_node=min(cards, 8) * random.choice((4, 8, 12)),
        )
        return Job(
            id=job_id,
            project_id=f"project{random.randrange(200)}",
            request=request,
            submit_s=NOW_S - random.randrange(1, 3 * DAY_S),
            job_class=JobClass.DEBUG if cards == 1 and random.random() < 0.01 else JobClass.TRAINING,
            user=f"user{random.randrange(1000)}",
        )

    running: list[Run] = []
    for node in nodes[: round(fill * len(nodes))]:
        free = node.cards
        while free:
            cards = random.choice([n for n in MIXED_SIZES if n <= free])
            free -= cards
            running.append(
                Run(
                    job=job(f"r{len(running)}", cards),
                    spots=(Spot(node.id, cards * CARD),),
                    started_at_s=NOW_S - random.randrange(1, DAY_S),
                    funded=random.random() < 0.9,
                )
            )
    waiting = tuple(job(f"w{index}", random.choice(MIXED_SIZES)) for index in range(size))
    return Snapshot(now_s=NOW_S, nodes=tuple(nodes), tree=tuple(tree), waiting=waiting, running=tuple(running))


def busy_quarter(jobs: int) -> Scenario:
    """About `jobs` jobs of 30 teams, on one GPU for each 100 jobs, asking for 2.5 times the supply."""
    random, cards = Random(1), jobs // 100 // 8 * 8
    mean_s = 2.5 * cards * DAYS * DAY_S / jobs / (sum(MIXED_SIZES) / len(MIXED_SIZES))
    median_s = mean_s / exp(Team.spread**2 / 2)
    return lab(1, cards, [Team(f"Lab/P{i % 5}/team{i}", random.uniform(1, 4), median_s=median_s) for i in range(30)])


def time_decisions(size: int) -> None:
    for label, fill in (("full", 1.0), ("half-full", 0.5), ("empty", 0.0)):
        snapshot, times = busy_cluster(size, fill), []
        for _ in range(3):
            began = process_time()
            decision = decide(snapshot, Policy())
            times.append(process_time() - began)
        actions = dict(Counter(str(action.kind) for action in decision.actions))
        print(f"decide, {size:,} GPUs and waiting jobs, {label}: {median(times):.2f} s {actions}", flush=True)


def time_replays(jobs: int, names: list[PolicyName]) -> None:
    scenario = busy_quarter(jobs)
    for name in names:
        began = process_time()
        replay = simulate(scenario, Policy(name=name))
        spent = process_time() - began
        print(
            f"simulate {name}, {len(scenario.jobs):,} jobs on {8 * len(scenario.nodes):,} GPUs: {spent:.1f} s,",
            f"{len(replay.runs):,} runs, occupancy {figures(scenario, replay).occupancy:.3f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="ten times the size; takes minutes")
    scale = 10 if parser.parse_args().large else 1
    time_decisions(10_000 * scale)
    time_replays(
        100_000 * scale, [n for n in PolicyName if n != PolicyName.PLANNER] if scale == 1 else [PolicyName.FAIRSHARE]
    )


if __name__ == "__main__":
    main()
