"""The referee's figures for whole quarters, as Markdown tables. Run: python -m benchmarks.engine_quality"""

import argparse
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from engine.policy import Policy, PolicyName
from engine.simulation.scenario import Scenario
from engine.simulation.simulate import simulate
from engine.units import HOUR_S
from tests.engine.labs import LABS, Team, lab
from tests.engine.referee import SHARED, judge, missed_targets, philly

COLUMNS = {  # The heading, and which of several seeds is the worst.
    "faults": ("Faults", max),
    "occupancy": ("Occupancy", min),
    "owed_delivered_worst_team": ("Worst team", min),
    "worst_charged_over_budget": ("Charged", max),
    "unfunded_share": ("Unfunded", max),
    "lost_to_restarts": ("Lost", max),
    "cut_short": ("Cut short", max),
    "in_vain": ("In vain", max),
    "debug": ("Debug p90, s", max),
    "multi_node": ("Multi-node", min),
}


def brief(seed: int) -> Scenario:
    """Nearly every run ends within its protection, so there is little to preempt; one team runs 32-GPU jobs."""
    random = Random(seed)
    teams = [
        Team(f"Lab/P{index % 2}/team{index}", random.uniform(1, 3), sizes=(1, 2, 4, 8), median_s=2 * HOUR_S, spread=0.8)
        for index in range(5)
    ]
    return lab(seed, 128, [*teams, Team("Lab/P0/giant", random.uniform(1, 1.5), sizes=(32,), debug_per_day=0)])


def light(seed: int) -> Scenario:
    """Three teams ask for 0.3 of their share, so they can seldom make up for a wait."""
    random = Random(seed)
    teams = [Team(f"Lab/P{index % 2}/team{index}", random.uniform(1, 3), demand=3) for index in range(4)]
    for index, hours in enumerate((1, 3, 8)):
        teams.append(Team(f"Lab/P{index}/light{index}", random.uniform(1, 2), demand=0.3, median_s=hours * HOUR_S))
    return lab(seed, 128, teams)


def wide(seed: int) -> Scenario:
    """Most of the work is in jobs of a node or more, so some nodes are nearly always reserved."""
    random, sizes = Random(seed), (1, 1, 2, 4, 8, 8, 8, 16, 32)
    return lab(seed, 128, [Team(f"Lab/P{i % 2}/team{i}", random.uniform(1, 3), sizes=sizes) for i in range(6)])


def small(seed: int) -> Scenario:
    """Four nodes, whose runs nearly all end within their protection, so debug jobs depend on the lane's reserve."""
    random = Random(seed)
    teams = [Team(f"Lab/P{i % 2}/team{i}", random.uniform(1, 3), median_s=2 * HOUR_S, spread=0.8) for i in range(4)]
    return lab(seed, 32, teams)


GENERATED = LABS | {"brief": brief, "light": light, "wide": wide, "small": small}


def verdict_of(scenario: Scenario, name: PolicyName = PolicyName.FAIRSHARE) -> dict:
    with TemporaryDirectory() as folder:
        verdict = judge(scenario, simulate(scenario, Policy(name=name)), Path(folder))
    waits = verdict["wait_seconds"]
    ratio = round(waits["multi_node"]["started"] / waits["other"]["started"], 2)
    return verdict | {"debug": int(waits["debug"]["p90"]), "multi_node": ratio}


def print_row(label: str, verdicts: list[dict], show_misses: bool = True) -> None:
    cells = [f"{worst(verdict[key] for verdict in verdicts):,}" for key, (_, worst) in COLUMNS.items()]
    misses = [name for verdict in verdicts for name in missed_targets(verdict)]
    missed = ", ".join(f"{name} ({misses.count(name)} of {len(verdicts)})" for name in sorted(set(misses)))
    print("|", " | ".join([label, *cells, (missed or "none") if show_misses else "–"]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", choices=["philly", *GENERATED], action="append", help="May be repeated.")
    options = parser.parse_args()
    chosen = options.only or ["philly", *GENERATED]
    seeds = range(101, 101 + options.seeds)  # Not those of the tests.
    if not SHARED.is_dir():
        parser.error("../shared is absent: it holds the referee and the trace")
    print("|", " | ".join(["Replay", *(heading for heading, _ in COLUMNS.values()), "Targets missed"]), "|")
    print("|---" * (len(COLUMNS) + 2) + "|")
    for label in chosen:
        if label in GENERATED:
            print_row(label, [verdict_of(GENERATED[label](seed)) for seed in seeds])
            continue
        for name in (name for name in PolicyName if name != PolicyName.PLANNER):  # It has benchmarks of its own.
            print_row(f"philly, `{name}`", [verdict_of(philly(), name)], name == PolicyName.FAIRSHARE)


if __name__ == "__main__":
    main()
