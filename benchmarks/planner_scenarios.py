"""The planner's seven scenarios. They were fixed before the planner was written: change them and the figures lapse."""

import csv
import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from random import Random

from engine.cluster import Node, Request
from engine.jobs import Job, JobClass
from engine.simulation.scenario import Scenario, ServingCurve, TraceJob
from engine.units import CARD, DAY_S, HOUR_S, MINUTE_S
from tests.engine.referee import SHARED, quarter

START_S = int(datetime(2026, 8, 4, tzinfo=UTC).timestamp())  # A Tuesday.
LENGTH_S = 2 * DAY_S
KNOWN_DAYS = 21
PAST_JOBS = 120
REQUESTS = SHARED / "data" / "requests" / "hourly.csv"
REQUESTS_START = "2024-12-03 00:00:00"  # The trace's last Tuesday.
# For each kind of work: how common it is, and its range of time limits in hours.
KINDS = {JobClass.TRAINING: (5, 6, 24), JobClass.BATCH: (3, 2, 8), JobClass.QUANTIZATION: (2, 1, 4)}


@dataclass(frozen=True, slots=True)
class Case:
    name: str
    gpus: int
    trough: int  # Of serving, in cards.
    peak: int
    jobs: int
    sizes: tuple[int, ...]  # Each fits beside serving's peak, so none blocks `fifo` for good.
    projects: int
    priorities: int = 5
    regular: bool = True


CASES = (
    Case("one node", 8, 2, 6, 36, (1, 1, 2), 1),
    Case("mostly serving", 16, 2, 12, 44, (1, 2, 2, 4), 2),
    Case("equal priorities", 16, 2, 6, 44, (1, 2, 4, 4), 2, priorities=1),
    Case("three teams", 32, 4, 16, 64, (1, 2, 4, 8), 3),
    Case("wide jobs", 32, 4, 12, 40, (1, 2, 4, 8, 16), 2),
    Case("30 jobs", 64, 8, 24, 30, (4, 8, 8, 16, 32), 3),
    Case("real requests", 32, 1, 16, 64, (1, 2, 4, 8), 2, regular=False),
)


def scenario_of(case: Case, seed: int = 0) -> Scenario:
    """Half of the jobs wait at the start, and the rest arrive over the first 36 hours. Seed 0 is the benchmark."""
    random = Random(f"{case.name} {seed}")
    projects = [f"team{number}" for number in range(case.projects)]
    habits = {(f"{p}-user{n}", p): random.uniform(0.5, 0.85) for p in projects for n in range(2)}

    def draw(name: str, submit_s: int) -> TraceJob:
        (user, project), share_of_limit = random.choice(list(habits.items()))
        kind = random.choices(list(KINDS), [weight for weight, _, _ in KINDS.values()])[0]
        limit_s = random.randint(*KINDS[kind][1:]) * HOUR_S
        job = Job(
            id=name,
            project_id=project,
            request=Request(parts=random.choice(case.sizes) * CARD),
            submit_s=submit_s,
            job_class=kind,
            user=user,
            priority=random.randrange(case.priorities),
            time_limit_s=limit_s,
        )
        return TraceJob(job=job, duration_s=round(limit_s * share_of_limit * random.uniform(0.85, 1.15)))

    submits = sorted(START_S + (n % 2) * random.randrange(36 * HOUR_S) for n in range(case.jobs))
    jobs = [draw(str(number), submit_s) for number, submit_s in enumerate(submits)]
    history = tuple(draw(f"past{number}", START_S - 7 * DAY_S) for number in range(PAST_JOBS))
    nodes = [Node(id=f"n{number}", cards=8, model="H100") for number in range(case.gpus // 8)]
    budgets = {f"Lab/{project}": case.gpus * 92 * 24 / case.projects for project in projects}
    steps = _daily_curve(case, random) if case.regular else _requests_curve(case)
    return replace(
        quarter(nodes, jobs, budgets),
        until_s=START_S + LENGTH_S,
        history=history,
        serving=ServingCurve(steps=steps, peak=case.peak),
    )


def with_wrong_run_times(scenario: Scenario) -> Scenario:
    """Each job runs from half to one and a half times as long as its limit and its user's history suggest."""
    random = Random(50)
    jobs = (replace(t, duration_s=round(t.duration_s * random.uniform(0.5, 1.5))) for t in scenario.jobs)
    return replace(scenario, jobs=tuple(jobs))


def with_surprise_peak(scenario: Scenario) -> Scenario:
    """Serving jumps to its peak from 01:00 to 04:00 of the second night, which it has never done."""
    curve = scenario.serving
    assert curve and curve.peak
    from_s = START_S + DAY_S + HOUR_S
    steps = ((at_s, curve.peak if from_s <= at_s < from_s + 3 * HOUR_S else cards) for at_s, cards in curve.steps)
    return replace(scenario, serving=replace(curve, steps=tuple(steps)))


def _daily_curve(case: Case, random: Random) -> tuple[tuple[int, int], ...]:
    """It rises from 06:00, peaks at 14:00 and is down by 22:00. Weekends reach 60%, and days and steps vary."""
    steps = []
    for day_s in range(START_S - KNOWN_DAYS * DAY_S, START_S + LENGTH_S, DAY_S):
        height = (0.6 if datetime.fromtimestamp(day_s, UTC).weekday() >= 5 else 1) * random.uniform(0.9, 1.05)
        for offset_s in range(0, DAY_S, 30 * MINUTE_S):
            daylight = max(0.0, math.sin(math.pi * (offset_s / HOUR_S - 6) / 16))
            cards = case.trough + (case.peak - case.trough) * daylight * height * random.uniform(0.95, 1.05)
            steps.append((day_s + offset_s, min(case.peak, round(cards))))
    return tuple(steps)


def _requests_curve(case: Case) -> tuple[tuple[int, int], ...]:
    """The trace's GPU time by the hour, scaled so that its busiest hour needs the case's peak."""
    rows = list(csv.DictReader(REQUESTS.read_text().splitlines()))
    first = next(index for index, row in enumerate(rows) if row["hour"] == REQUESTS_START)
    scale = case.peak / max(float(row["gpu_seconds"]) for row in rows)
    return tuple(
        (
            START_S + (index - first) * HOUR_S,
            max(case.trough, min(case.peak, math.ceil(float(row["gpu_seconds"]) * scale))),
        )
        for index, row in enumerate(rows)
    )
