"""Moments in a replay: what advice may know of them, and the truth that it may not."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from random import Random

from engine.advice.estimates import newcomer_start
from engine.advice.futures import foresee
from engine.advice.job_statistics import HISTORY_S, JobStatistics, PastJob
from engine.advice.remedies import changes_to_try, find_chances, find_remedies
from engine.advice.trial import Case, Trial
from engine.decide import decide
from engine.simulation.resume import Resumed
from engine.simulation.scenario import TraceJob
from engine.simulation.simulator import Simulator
from engine.units import DAY_S, HOUR_S
from tests.engine.random_sites import random_policy, random_site


def run_until(simulator: Simulator, until_s: int) -> None:
    while (time_s := simulator.next_time_s()) < until_s:
        simulator.schedule(simulator.move_to(time_s))


def job_statistics_at(simulator: Simulator) -> JobStatistics:
    """Only what has happened so far."""
    now_s, state = simulator.now_s, simulator.state
    ran_s, first_s = Counter(), {}
    stays = [(run.job_id, run.start_s, run.end_s) for run in simulator.runs]
    for job_id, start_s, end_s in stays + [(i, holder.started_at_s, now_s) for i, holder in state.running.items()]:
        ran_s[job_id] += end_s - start_s
        first_s.setdefault(job_id, start_s)
    history = []
    for job_id, trace in simulator.traces.items():
        is_over = job_id not in state.waiting and job_id not in state.running
        if trace.job.submit_s <= now_s and (not is_over or trace.job.submit_s > now_s - HISTORY_S):
            waited_s = first_s.get(job_id, min(now_s, trace.gives_up_at_s or now_s)) - trace.job.submit_s
            history.append(PastJob(job=trace.job, waited_s=waited_s, ran_s=ran_s.get(job_id), is_over=is_over))
    return JobStatistics(history, now_s)


def remedies_for(case: Case):
    trial = Trial(case)
    return list(find_remedies(trial, changes_to_try(trial)))


def foresight(snapshot, policy, statistics):
    return foresee(snapshot, policy, decide(snapshot, policy), statistics)


def chances_for(case: Case, statistics: JobStatistics):
    seen = foresight(case.snapshot, case.policy, statistics)
    if case.job_id not in seen.starts:
        return []
    by_model = seen.newcomers.get(case.job.project_id, seen.newcomers[""])
    as_new = partial(newcomer_start, by_model)
    return find_chances(case, changes_to_try(Trial(case)), remedies_for(case), seen.starts[case.job_id], as_new)


@dataclass
class Moment:
    case: Case
    statistics: JobStatistics
    truth: list[TraceJob]  # Each job of the snapshot, with the time that it really has left.
    to_come: list[TraceJob]

    def real_start_s(self, case: Case, days: float = 10) -> float:
        simulator = Resumed(case.snapshot, case.policy, self.truth)
        simulator.expect(self.to_come)
        while (time_s := simulator.next_time_s()) < case.snapshot.now_s + days * DAY_S:
            simulator.schedule(simulator.move_to(time_s))
            if case.job_id in simulator.state.running:
                return time_s
        return float("inf")


def truth_at(simulator: Simulator) -> list[TraceJob]:
    left_s = {i: simulator.work_left_s.get(i, simulator.traces[i].duration_s) for i in simulator.state.waiting}
    for job_id, progress in simulator.progress.items():
        left_s[job_id] = ceil(progress.work_s - (simulator.now_s - progress.counted_to_s) / progress.sharers)
    return [replace(simulator.traces[job_id], duration_s=seconds) for job_id, seconds in left_s.items()]


def random_moment(seed: int) -> Moment:
    """A job that waits on a random site, under a random policy."""
    random, policy = Random(seed), random_policy(seed)
    simulator = Simulator(random_site(seed), policy)
    run_until(simulator, random.randrange(4, 40) * HOUR_S)
    while not simulator.state.waiting:
        simulator.schedule(simulator.move_to(simulator.next_time_s()))
    case = Case(simulator.snapshot(), policy, random.choice(sorted(simulator.state.waiting)))
    to_come = [simulator.traces[job.id] for job in simulator.arrivals]
    return Moment(case, job_statistics_at(simulator), truth_at(simulator), to_come)
