"""When each job will start: the scheduler is run on through several futures, drawn from the cluster's recent jobs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from random import Random

from engine.actions import Start
from engine.advice.estimates import GRAIN_S, Reach, StartEstimate, estimate_of
from engine.advice.job_statistics import JobStatistics
from engine.advice.newcomers import Newcomers, sizes_by_model
from engine.decision import Decision
from engine.jobs import Job, Run
from engine.policy import Policy
from engine.simulation.resume import Resumed
from engine.simulation.scenario import TraceJob
from engine.snapshot import Snapshot
from engine.units import DAY_S

FUTURES = 9
HORIZON_S = 14 * DAY_S
NEWCOMERS_HORIZON_S = 2 * DAY_S  # Once the whole queue has started, a future goes on no longer than this.
REVIEWS_PER_AGE = 24  # Far ahead, reviews thin out to this share of the time passed.


@dataclass(frozen=True, slots=True, kw_only=True)
class Foresight:
    starts: dict[str, StartEstimate]  # Of the waiting jobs that time alone can start.
    ends: dict[str, StartEstimate]  # Of the running jobs, if nothing stops them.
    newcomers: dict[str, dict[str, dict[int, StartEstimate]]]  # By project, model and cards: a job submitted now.


def foresee(
    snapshot: Snapshot,
    policy: Policy,
    decision: Decision,
    statistics: JobStatistics,
    time_spent: Callable[[], float] = lambda: 0,
) -> Foresight:
    """`time_spent` gives the share used of the time allowed. With less time, the futures end sooner."""
    now_s, sizes = snapshot.now_s, sizes_by_model(snapshot.nodes)
    until_s = horizon_s = now_s + HORIZON_S
    futures = []
    for number in range(1, FUTURES + 1):
        future = _Future(snapshot, policy, statistics, sizes, Random(f"{now_s} {number}"))
        for at_s in future.steps():
            if at_s >= until_s or time_spent() * FUTURES > number:
                until_s = min(until_s, at_s)  # No range reaches past the shortest future.
                break
        futures.append(future.record())
    starts = {
        job_id: estimate_of([_reach(f.starts.get(job_id), f.reached_s) for f in futures], horizon_s)
        for job_id in futures[0].hopeful
    }
    for block in decision.day_plan.blocks if decision.day_plan else ():
        if block.job_id in starts:
            starts[block.job_id] = starts[block.job_id].around(block.start_s)
    ends = {
        job_id: estimate_of([_reach(f.ends[job_id], horizon_s) for f in futures], horizon_s)
        for job_id in futures[0].ends
    }
    newcomers: dict[str, dict[str, dict[int, StartEstimate]]] = {}
    for project_id, model in futures[0].newcomers:
        times = [(f.newcomers[project_id, model], f.reached_s) for f in futures]
        by_size = newcomers.setdefault(project_id, {})[model] = {}
        for n, size in enumerate(sizes[model]):
            reaches = [_reach(its[n] if n < len(its) else None, end_s) for its, end_s in times]
            by_size[size] = _from_the_review_before(estimate_of(reaches, horizon_s), now_s)
    return Foresight(starts=starts, ends=ends, newcomers=newcomers)


def _from_the_review_before(estimate: StartEstimate, now_s: int) -> StartEstimate:
    """A newcomer's start is noticed only at a review, and may have come at any time since the last one."""
    if (at_s := estimate.earliest_s) is None:
        return estimate
    return estimate._replace(earliest_s=max(now_s, at_s - _between_reviews_s(at_s - now_s)))


def _between_reviews_s(ahead_s: int) -> int:
    return max(GRAIN_S, ahead_s // REVIEWS_PER_AGE)


def _reach(at_s: int | None, reached_s: int) -> Reach:
    return Reach(reached_s, False) if at_s is None or at_s > reached_s else Reach(at_s, True)


@dataclass(frozen=True, slots=True, kw_only=True)
class _Record:
    """What is kept of a future once its simulator has gone."""

    hopeful: list[str]
    starts: dict[str, int]
    ends: dict[str, int]
    newcomers: dict[tuple[str, str], list[int]]
    reached_s: int


class _Future:
    """One draw of what nobody knows."""

    def __init__(
        self, snapshot: Snapshot, policy: Policy, statistics: JobStatistics, sizes: dict[str, list[int]], random: Random
    ) -> None:
        self._statistics, self._random, self._now_s = statistics, random, snapshot.now_s
        running, waiting = (
            sorted(snapshot.running, key=lambda r: r.job.id),
            sorted(snapshot.waiting, key=lambda j: j.id),
        )
        traces = [self._trace(run.job, self._now_s - run.started_at_s) for run in running]
        self._ends = {run.job.id: self._end_s(run, trace) for run, trace in zip(running, traces, strict=True)}
        self._simulator = Resumed(snapshot, policy, [*traces, *map(self._trace, waiting)])
        self._simulator.state.out_of_time = lambda: True  # Thousands of plans would take too long. The headroom stays.
        self._hopeful = [job_id for job_id, entry in self._simulator.state.waiting.items() if entry.ready]
        patience = ((statistics.gives_up_at_s(job, self._now_s, random), job.id) for job in waiting)
        self._cancellations = sorted([(at_s, job_id) for at_s, job_id in patience if at_s is not None], reverse=True)
        self._starts: dict[str, int] = {}
        self._newcomers = Newcomers(self._simulator.state, sizes)

    def steps(self) -> Iterator[int]:
        """Yields each time that it has been followed to, until nothing is left to learn."""
        simulator, newcomers, unstarted, days = self._simulator, self._newcomers, set(self._hopeful), 0
        while True:
            while (time_s := simulator.next_time_s()) >= self._now_s + days * DAY_S:
                simulator.expect(self._day(days))
                days += 1
            self._cancel_until(time_s)
            review = simulator.move_to(time_s)
            actions = simulator.schedule(review)
            for action in actions:
                if isinstance(action, Start) and action.job_id in unstarted:
                    unstarted.remove(action.job_id)
                    self._starts[action.job_id] = time_s
            newcomers.note(simulator.state, actions)
            if review:
                newcomers.review(simulator.state)
                simulator.next_review_s = time_s + _between_reviews_s(time_s - self._now_s)
            if not unstarted and (not newcomers.waiting or time_s >= self._now_s + NEWCOMERS_HORIZON_S):
                return
            yield time_s

    def record(self) -> _Record:
        return _Record(
            hopeful=self._hopeful,
            starts=self._starts,
            ends=self._ends,
            newcomers=self._newcomers.starts,
            reached_s=min(self._simulator.now_s, self._now_s + HORIZON_S),
        )

    def _cancel_until(self, time_s: int) -> None:
        """A job whose owner gives up keeps its turn and runs for a second, so that its start is known all the same."""
        traces = self._simulator.traces
        while self._cancellations and self._cancellations[-1][0] <= time_s:
            if (job_id := self._cancellations.pop()[1]) not in self._starts:
                traces[job_id] = replace(traces[job_id], duration_s=1)

    def _trace(self, job: Job, running_s: int = 0) -> TraceJob:
        return TraceJob(job=job, duration_s=self._statistics.time_left_s(job, running_s, self._random))

    def _end_s(self, run: Run, trace: TraceJob) -> int:
        end_s, limit_s = self._now_s + trace.duration_s, run.job.time_limit_s
        return max(self._now_s, min(end_s, run.started_at_s + limit_s)) if limit_s else end_s

    def _day(self, number: int) -> Iterator[TraceJob]:
        """Each day to come repeats the submissions of a recent one."""
        statistics, random = self._statistics, self._random
        past = random.randrange(len(statistics.days))
        for index, seen in enumerate(statistics.days[past]):
            job = replace(
                seen,
                id=f"\0{number}.{index}",
                submit_s=seen.submit_s + (past + number + 1) * DAY_S,
                held=False,
                awaits_dependency=False,
                scheduler_reason="",
            )
            duration_s = statistics.time_left_s(job, 0, random)
            yield TraceJob(
                job=job, duration_s=duration_s, gives_up_at_s=statistics.gives_up_at_s(job, job.submit_s, random)
            )
