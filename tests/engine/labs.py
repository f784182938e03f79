"""Seeded labs, each hard for a scheduler in its own way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import exp, log
from random import Random

from engine.cluster import Node, Request
from engine.jobs import Job, JobClass
from engine.simulation.scenario import Scenario, TraceJob
from engine.units import CARD, DAY_S, HOUR_S, MINUTE_S
from tests.engine.referee import QUARTER_END_S, QUARTER_START_S, quarter

DAYS = (QUARTER_END_S - QUARTER_START_S) // DAY_S
MIXED_SIZES = (1,) * 24 + (2,) * 5 + (4,) * 5 + (8,) * 4 + (16,)


@dataclass(frozen=True)
class Team:
    path: str
    weight: float  # Of the budget.
    demand: float = 2.5  # Times its share, while it is active.
    sizes: Sequence[int] = MIXED_SIZES
    median_s: float = 4 * HOUR_S
    spread: float = 1.4  # Of the log of run times.
    active_days: tuple[float, float] = (0, DAYS)
    debug_per_day: float = 1


def lab(seed: int, cards: int, teams: Sequence[Team]) -> Scenario:
    """Poisson arrivals with log-normal run times, on nodes of 8. The budgets add up to the whole supply."""
    random, total = Random(seed), sum(team.weight for team in teams)
    found = []
    for team in teams:
        name = team.path.split("/")[-1]
        start_s, end_s = (QUARTER_START_S + day * DAY_S for day in team.active_days)
        mean_work_s = sum(team.sizes) / len(team.sizes) * team.median_s * exp(team.spread**2 / 2)
        per_s = team.demand * cards * team.weight / total / mean_work_s
        for debug, rate in ((False, per_s), (True, team.debug_per_day / DAY_S)):
            time_s = start_s
            while rate and (time_s := time_s + random.expovariate(rate)) < end_s:
                if debug:
                    size, duration_s = random.choice((1, 1, 2)), random.uniform(MINUTE_S, 15 * MINUTE_S)
                else:
                    size, duration_s = random.choice(team.sizes), random.lognormvariate(log(team.median_s), team.spread)
                found.append((int(time_s), name, size, debug, max(MINUTE_S, int(duration_s)), random.randrange(6)))
    requests = {size: Request(parts=size * CARD) for _, _, size, *_ in found}
    jobs = [
        TraceJob(
            job=Job(
                id=str(number),
                project_id=name,
                request=requests[size],
                submit_s=submit_s,
                job_class=JobClass.DEBUG if debug else JobClass.TRAINING,
                user=f"{name}-{user}",
            ),
            duration_s=duration_s,
        )
        for number, (submit_s, name, size, debug, duration_s, user) in enumerate(sorted(found))
    ]
    nodes = [Node(id=f"n{index:05}", cards=8, model="H100", domain=f"rack{index // 8}") for index in range(cards // 8)]
    return quarter(nodes, jobs, {team.path: cards * DAYS * 24 * team.weight / total for team in teams})


def seasonal(seed: int) -> Scenario:
    """Half of the teams work for only some weeks, at four times their share."""
    random = Random(seed)
    teams = [Team(f"Lab/P{index % 2}/steady{index}", random.uniform(1, 3), demand=3) for index in range(4)]
    for index in range(4):
        first_day = random.uniform(0, 62)
        days = (first_day, first_day + random.uniform(20, 30))
        teams.append(Team(f"Lab/P{index % 3}/season{index}", random.uniform(1, 3), demand=4, active_days=days))
    return lab(seed, 128, teams)


def flood(seed: int) -> Scenario:
    """One team asks for eight times its share, in short jobs of one GPU."""
    random = Random(seed)
    teams = [Team(f"Lab/P{index % 2}/team{index}", random.uniform(1, 3), demand=2) for index in range(5)]
    return lab(seed, 128, [*teams, Team("Lab/P0/flood", 1, demand=8, sizes=(1,), median_s=2 * HOUR_S, spread=1)])


def giants(seed: int) -> Scenario:
    """One team runs only 32-GPU jobs on 128 GPUs, with a share of about that size."""
    random = Random(seed)
    teams = [Team(f"Lab/P{index % 2}/team{index}", random.uniform(1, 3)) for index in range(5)]
    giant = Team("Lab/P0/giant", random.uniform(2, 4), sizes=(32,), median_s=10 * HOUR_S, spread=1, debug_per_day=0)
    return lab(seed, 128, [*teams, giant])


LABS: dict[str, Callable[[int], Scenario]] = {"seasonal": seasonal, "flood": flood, "giants": giants}
