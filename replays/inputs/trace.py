"""The jobs of a replay, with a count of those that had to be left out."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from statistics import fmean

from common.errors import Refused
from engine.jobs import Job, JobClass
from engine.simulation.scenario import TraceJob
from replays.inputs.hardware import ReplayNodes, qualified
from scheduler_bridge.records import JobRecord, Needs
from scheduler_bridge.state.hardware import job_class_of
from tabular.faults import counted

# Its multiples spread evenly between 0 and 1, so any share of the jobs lies evenly over time and teams.
GOLDEN_RATIO = (1 + 5**0.5) / 2


class LeftOut(StrEnum):
    NEVER_STARTED = "never_started"  # Only in the stored results of 0.1.0.
    HELD = "held"
    NO_SUCH_HARDWARE = "no_such_hardware"
    AFTER_THE_END = "after_the_end"

    @property
    def reason(self) -> str:
        return {
            LeftOut.NEVER_STARTED: "never started, so the run time is unknown",
            LeftOut.HELD: "never started, being held back by their owner, another job or a rule of the scheduler",
            LeftOut.NO_SUCH_HARDWARE: "asked for a GPU model, or more cards, than the nodes in service have",
            LeftOut.AFTER_THE_END: "came after the end of the replay",
        }[self]


@dataclass(slots=True)
class Trace:
    """Until `assigned`, a job's `project_id` holds its account, since the budgets decide whose that is."""

    hardware: ReplayNodes
    until_s: int
    jobs: list[TraceJob] = field(default_factory=list)
    left_out: Counter[LeftOut] = field(default_factory=Counter)
    unstarted: set[str] = field(default_factory=set)  # The jobs whose run time is unknown until `assigned`.

    @property
    def note_on_unstarted(self) -> str:
        count = counted(len(self.unstarted), "job")
        return f"{count} never started. Such jobs count as demand, with the mean run time of like jobs that did."

    def require_jobs(self) -> None:
        if not self.jobs:
            reasons = "; ".join(f"{count:,} {why.reason}" for why, count in self.left_out.items()) or "none ran then"
            raise Refused(f"No job can be replayed: {reasons}. Check the nodes, or choose other days.")

    def add(self, record: JobRecord, cluster: str = "") -> bool:
        """Return whether it was added. The record stands for the whole job, with a unique id and all its runs' time."""
        needs, has_run = record.needs or Needs(), record.duration_s is not None
        if record.submit_s >= self.until_s:
            self.left_out[LeftOut.AFTER_THE_END] += 1
        elif not has_run and (needs.held or needs.awaits_dependency or needs.scheduler_blocks):
            self.left_out[LeftOut.HELD] += 1
        elif (request := self.hardware.request(cluster, record)) is None:
            self.left_out[LeftOut.NO_SUCH_HARDWARE] += 1
        else:
            job = Job(
                id=record.job_id,
                project_id=record.account.casefold(),
                request=request,
                submit_s=record.submit_s,
                job_class=job_class_of(record.job_class),
                user=qualified(cluster, record.user) if record.user else "",
                priority=record.priority,
                min_runtime_s=record.min_runtime_s,
                time_limit_s=record.time_limit_s,
                wants_unfunded=needs.wants_unfunded,
                checkpoints=needs.checkpoints,
            )
            gives_up_at_s = None if has_run else record.end_s
            self.jobs.append(TraceJob(job=job, duration_s=record.duration_s or 0, gives_up_at_s=gives_up_at_s))
            if not has_run:
                self.unstarted.add(job.id)
            return True
        return False

    def assigned(self, project_at: Callable[[str, int], str], checkpoint_percent: int) -> tuple[TraceJob, ...]:
        """The same jobs checkpoint each time, and a higher share only adds to them. Serving has no work to lose."""
        guessed_s = self._guessed_durations_s()
        return tuple(
            replace(
                t,
                job=replace(t.job, project_id=project_at(t.job.project_id, t.job.submit_s)),
                duration_s=guessed_s.get(t.job.id, t.duration_s),
                saves_when_preempted=t.job.job_class == JobClass.SERVING
                or number * GOLDEN_RATIO % 1 * 100 < checkpoint_percent,
            )
            for number, t in enumerate(self.jobs)
        )

    def _guessed_durations_s(self) -> dict[str, int]:
        """The mean of the likest jobs that ran, within the job's time limit and the time that its owner waited."""
        durations_s: dict[object, list[int]] = defaultdict(list)
        for t in self.jobs if self.unstarted else ():
            for kind in () if t.job.id in self.unstarted else _kinds(t.job):
                durations_s[kind].append(t.duration_s)
        means_s = {kind: round(fmean(each)) for kind, each in durations_s.items()}
        guessed_s = {}
        for t in (t for t in self.jobs if t.job.id in self.unstarted):
            waited_s = (t.gives_up_at_s or self.until_s) - t.job.submit_s
            mean_s = next((means_s[kind] for kind in _kinds(t.job) if kind in means_s), waited_s)
            guessed_s[t.job.id] = min(mean_s, waited_s, t.job.time_limit_s or mean_s)
        return guessed_s


def _kinds(job: Job) -> list[tuple[object, ...]]:
    """Groups of jobs that are like this one, the likest first."""
    traits = job.job_class, job.project_id, job.request.parts
    return [traits[:count] for count in range(len(traits), -1, -1)]
