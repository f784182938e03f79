"""How often start ranges held, on replays. At random moments the futures are run, knowing only the past.

python -m benchmarks.start_estimates [--moments N] [--seeds N...] [REPLAY...]

The replays are seeded labs of 128 GPUs, and `philly` where ../shared is present. Each moment is just before a random
job is submitted, and tests the range that a quote would have given it. It also tests the ranges of all the jobs that
wait then. Each moment counts alike, however long its queue.
"""

import argparse
import time
from dataclasses import dataclass, field, replace
from math import inf
from random import Random
from statistics import mean, median

from engine.advice.estimates import StartEstimate, newcomer_start
from engine.advice.futures import HORIZON_S, foresee
from engine.decide import decide
from engine.policy import Policy
from engine.simulation.scenario import Scenario
from engine.simulation.simulate import simulate
from engine.simulation.simulator import Simulator
from engine.units import DAY_S, HOUR_S, MINUTE_S
from tests.engine.advice.moments import job_statistics_at, run_until
from tests.engine.labs import Team, lab
from tests.engine.referee import SHARED, philly

WARM_UP_S = 7 * DAY_S
CPU_S = 4  # For one moment's futures.
AT_ONCE_S = Policy().grace_s + MINUTE_S


def with_demand(seed: int, demand: float) -> Scenario:
    random = Random(seed)
    return lab(seed, 128, [Team(f"Lab/P{index % 2}/team{index}", random.uniform(1, 3), demand) for index in range(6)])


def impatient(seed: int) -> Scenario:
    """People cancel what has not started in a day or two. One in ten waits on, and only those are asked about."""
    scenario, random = with_demand(seed, 2), Random(seed)
    jobs = (
        replace(trace, gives_up_at_s=trace.job.submit_s + round(random.uniform(0.5, 2.5) * DAY_S))
        if random.random() < 0.9
        else trace
        for trace in scenario.jobs
    )
    return replace(scenario, jobs=tuple(jobs))


def uneven(seed: int) -> Scenario:
    """Some teams ask for far more than their share, and others for far less."""
    random, demands = Random(seed), (0.3, 0.5, 0.7, 1.1, 1.4, 1.8)
    return lab(seed, 128, [Team(f"Lab/P{n % 2}/team{n}", random.uniform(1, 3), d) for n, d in enumerate(demands)])


REPLAYS = {
    "busy": lambda seed: with_demand(seed, 0.9),
    "full": lambda seed: with_demand(seed, 1.05),
    "uneven": uneven,
    "impatient": impatient,
    "philly": lambda seed: philly(),
}


@dataclass
class Tally:
    held: list[float] = field(default_factory=list)  # A share for each moment.
    closed: list[float] = field(default_factory=list)  # Likewise, of the ranges with both ends.
    quotes: list[bool] = field(default_factory=list)
    waits_s: list[float] = field(default_factory=list)
    widths_s: list[int] = field(default_factory=list)
    jobs: int = 0


def held(estimate: StartEstimate, start_s: float, slack_s: int = 0) -> bool:
    return (estimate.earliest_s or estimate.horizon_s) - slack_s <= start_s <= (estimate.latest_s or inf) + slack_s


def measure(scenario: Scenario, moments: int, seed: int, tally: Tally) -> None:
    policy, starts = Policy(), dict[str, list[int]]()
    for run in simulate(scenario, policy).runs:
        starts.setdefault(run.job_id, []).append(run.start_s)
    first_s = min(trace.job.submit_s for trace in scenario.jobs) + WARM_UP_S
    patient = {trace.job.id: trace.job for trace in scenario.jobs if trace.gives_up_at_s is None}
    asked = [job for job in patient.values() if first_s <= job.submit_s < scenario.until_s - HORIZON_S]
    simulator = Simulator(scenario, policy)
    for new in sorted(Random(seed).sample(asked, moments), key=lambda job: job.submit_s):
        run_until(simulator, new.submit_s)
        snapshot, began = simulator.snapshot(), time.process_time()
        now_s, statistics = snapshot.now_s, job_statistics_at(simulator)

        def spent(began: float = began) -> float:
            return (time.process_time() - began) / CPU_S

        seen = foresee(snapshot, policy, decide(snapshot, policy), statistics, spent)
        results = [
            (estimate, min((at_s for at_s in starts.get(job_id, ()) if at_s >= now_s), default=inf))
            for job_id, estimate in seen.starts.items()
            if job_id in patient and (estimate.latest_s or inf) > now_s + AT_ONCE_S
        ]
        closed = [(estimate, start_s) for estimate, start_s in results if estimate.latest_s]
        for shares, among in ((tally.held, results), (tally.closed, closed)):
            shares += [mean(held(*result) for result in among)] if among else []
        tally.jobs += len(results)
        tally.waits_s += [start_s - now_s for _, start_s in closed]
        tally.widths_s += [(estimate.latest_s or 0) - (estimate.earliest_s or 0) for estimate, _ in closed]
        quoted = newcomer_start(seen.newcomers[new.project_id], new.request.cards, new.request.models)
        if quoted and new.job_class not in ("debug", "interactive"):
            start_s = min(starts.get(new.id, [inf]))
            tally.quotes.append(held(quoted.later_by(new.submit_s - now_s), start_s, AT_ONCE_S))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("replays", nargs="*", default=[name for name in REPLAYS if name != "philly" or SHARED.is_dir()])
    parser.add_argument("--moments", type=int, default=15, help="For each seed.")
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    options = parser.parse_args()
    print(
        "| Replay | Ranges | Held | With both ends | Held, of those | Median wait, h | Median width, h | Quotes held |"
    )
    print("|---" * 8 + "|")
    for name in options.replays:
        tally = Tally()
        for seed in options.seeds:
            measure(REPLAYS[name](seed), options.moments, seed, tally)
        print(
            f"| {name} | {tally.jobs:,} | {mean(tally.held):.0%} | {len(tally.widths_s):,} | {mean(tally.closed):.0%} "
            f"| {median(tally.waits_s) / HOUR_S:.1f} | {median(tally.widths_s) / HOUR_S:.1f} "
            f"| {mean(tally.quotes):.0%} of {len(tally.quotes)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
