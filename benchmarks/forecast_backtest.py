"""Backtests the burn-down forecast beside a straight line, and prints Markdown tables.

    python -m benchmarks.forecast_backtest [FILE...] [--replays]

A file holds either daily use (columns team, day, gpu_hours) or finished jobs, as `import_jobs` reads them.
"""

import argparse
import csv
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
from numpy.typing import NDArray

from benchmarks.site import enter, new_site
from engine.forecast import HISTORY_DAYS, Matrix, Queues, calibrate, forecast
from engine.policy import Policy
from engine.simulation.scenario import Scenario
from engine.simulation.simulate import simulate
from engine.tree import GPU_HOUR
from engine.units import CARD, DAY_S, HOUR_S
from tests.engine import labs
from tests.engine.referee import philly

FIRST_ORIGIN_DAYS = 7
HORIZONS_DAYS = (1, 3, 7, 14, 21, 42)
LONGEST_LIMIT = 4  # The traces have no time limits, so each job gets one of up to this many times its length.


@dataclass(frozen=True)
class Score:
    cases: int
    forecast_error: float  # Each error, and the width, is a sum over the cases as a share of their real use.
    line_error: float
    band_held: float
    band_width: float


def backtest(
    daily: Matrix, *, calibrated: bool = True, queues_on: Callable[[int], Queues] | None = None
) -> dict[int, Score]:
    """By horizon. On each day, calibrate and forecast from the days before it, and compare with what followed."""
    cases = defaultdict(list)
    for today in range(FIRST_ORIGIN_DAYS, daily.shape[1]):
        past = daily[:, :today]
        ahead = forecast(past, HORIZONS_DAYS[-1], calibrate(past) if calibrated else (), queues_on and queues_on(today))
        for days in HORIZONS_DAYS:
            if today + days <= daily.shape[1]:
                actual, line = daily[:, today : today + days].sum(axis=1), past.mean(axis=1) * days
                found = np.array([actual, line, *(part[:, days - 1] for part in ahead)])
                cases[days].append(found[:, past[:, -HISTORY_DAYS:].any(axis=1)])
    return {days: _score(*np.hstack(found)) for days, found in cases.items()}


def _score(actual: Matrix, line: Matrix, expected: Matrix, low: Matrix, high: Matrix) -> Score:
    used, held = actual.sum(), (low <= actual) & (actual <= high)
    error, line_error = (abs(guess - actual).sum() / used for guess in (expected, line))
    return Score(len(actual), error, line_error, held.mean(), (high - low).sum() / used)


def daily_use(path: Path) -> Matrix:
    with path.open(newline="", encoding="utf-8") as file:
        reader = csv.DictReader(file)
        if "day" not in (reader.fieldnames or ()):
            return _daily_use_of_jobs(path)
        teams = defaultdict(list)
        for row in sorted(reader, key=lambda row: row["day"]):
            teams[row["team"]].append(float(row["gpu_hours"]))
    return np.array(list(teams.values()))


def _daily_use_of_jobs(path: Path) -> Matrix:
    """Card-hours by account, over the whole UTC days that the file spans."""
    from importing.job_rows import read_jobs  # These need Django to have started.
    from tabular import Source

    runs = [(job, job.start_s, job.end_s) for job in read_jobs(Source(path, path.name)) if job.start_s and job.end_s]
    part_seconds: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for job, start_s, end_s in runs:
        parts = sum(holding.parts for holding in job.holdings)
        for day in range(start_s // DAY_S, end_s // DAY_S + 1):
            part_seconds[job.account][day] += parts * (min(end_s, (day + 1) * DAY_S) - max(start_s, day * DAY_S))
    days = range(-(-min(run[1] for run in runs) // DAY_S), max(run[2] for run in runs) // DAY_S)
    return np.array([[by_day[day] / CARD / HOUR_S for day in days] for by_day in part_seconds.values()])


def replayed(scenario: Scenario) -> tuple[Matrix, Callable[[int], Queues]]:
    """Each project's card-hours a day under `fairshare`, and the queues as they would be known at each midnight."""
    random, replay, traces = Random(1), simulate(scenario, Policy()), scenario.jobs
    index = {trace.job.id: number for number, trace in enumerate(traces)}
    names, project = np.unique([trace.job.project_id for trace in traces], return_inverse=True)
    cards, submit_s, length_s = np.array([(t.job.request.cards, t.job.submit_s, t.duration_s) for t in traces]).T
    limit_s = length_s * np.array([random.uniform(1, LONGEST_LIMIT) for _ in traces])
    job, start_s, end_s = np.array([(index[run.job_id], run.start_s, run.end_s) for run in replay.runs]).T
    gone_s = np.zeros(len(traces))
    np.maximum.at(gone_s, job, end_s)
    gone_s[[index[job_id] for job_id in replay.remaining_s]] = np.inf
    midnights = np.arange(submit_s.min() // DAY_S * DAY_S, scenario.until_s + 1, DAY_S)
    granted = [sum(grant.amount for grant in scenario.grants if grant.project_id == name) for name in names]

    def by_project(jobs: NDArray[np.intp], seconds: Matrix | int) -> Matrix:
        return np.bincount(project[jobs], cards[jobs] * seconds / HOUR_S, len(names)).astype(float)[:, None]

    def queues_on(day: int) -> Queues:
        now_s = midnights[day]
        ended, runs = gone_s <= now_s, (start_s <= now_s) & (now_s < end_s)
        share = (cards * length_s)[ended].sum() / (cards * limit_s)[ended].sum()
        waits = np.setdiff1d(np.flatnonzero((submit_s <= now_s) & ~ended), job[runs])
        return Queues(
            running=share * by_project(job[runs], np.maximum(0, start_s[runs] + limit_s[job[runs]] - now_s)),
            waiting=share * by_project(waits, limit_s[waits]),
            held=by_project(job[runs], DAY_S),
            even_pace=np.array(granted)[:, None] / GPU_HOUR / (len(midnights) - 1),
        )

    so_far = np.hstack([by_project(job, np.clip(at_s, start_s, end_s) - start_s) for at_s in midnights])
    return np.diff(so_far), queues_on


def print_table(title: str, daily: Matrix, queues_on: Callable[[int], Queues] | None = None) -> None:
    print(f"\n{title}: {len(daily)} teams, {daily.shape[1]} days. In brackets, without calibration or the queue.\n")
    print("| Days ahead | Cases | Forecast error | Straight-line error | Band held | Band width |")
    print("|--:|--:|--:|--:|--:|--:|")
    plain = backtest(daily, calibrated=False)
    for days, score in backtest(daily, queues_on=queues_on).items():
        print(
            f"| {days} | {score.cases:,} | {score.forecast_error:.1%} ({plain[days].forecast_error:.1%}) "
            f"| {score.line_error:.1%} | {score.band_held:.1%} ({plain[days].band_held:.1%}) "
            f"| {score.band_width:.0%} ({plain[days].band_width:.0%}) |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--replays", action="store_true", help="Also Philly and three generated labs, with queues.")
    options = parser.parse_args()
    with new_site("sqlite") as variables:
        enter(variables)
        for path in options.files:
            print_table(str(path), daily_use(path))
    if options.replays:
        print_table("Philly", *replayed(philly()))
        for name, lab in (("Light", labs.light(2)), ("Bursty", labs.bursty(2, 128)), ("Seasonal", labs.seasonal(2))):
            print_table(name, *replayed(lab))


if __name__ == "__main__":
    main()
