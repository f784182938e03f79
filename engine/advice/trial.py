"""One scheduling cycle on a copy of the cluster, with an eye on one job."""

from dataclasses import dataclass, replace
from functools import cached_property

from engine.cycle import run_cycle
from engine.jobs import Job
from engine.policy import Policy
from engine.reasons import Reason
from engine.scheduling.explain import Explainer
from engine.scheduling.loading import load
from engine.scheduling.machines import Holder
from engine.scheduling.order import queue_order
from engine.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class Case:
    """A waiting job in its cluster, as it is or as it might be."""

    snapshot: Snapshot
    policy: Policy
    job_id: str

    @property
    def job(self) -> Job:
        return next(job for job in self.snapshot.waiting if job.id == self.job_id)

    def with_job(self, changed: Job) -> "Case":
        waiting = tuple(changed if job.id == self.job_id else job for job in self.snapshot.waiting)
        return self.on(replace(self.snapshot, waiting=waiting))

    def on(self, snapshot: Snapshot) -> "Case":
        return Case(snapshot, self.policy, self.job_id)


class Trial:
    """`state` is the cluster once the cycle's actions are applied."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.state = load(case.snapshot, case.policy)
        self.entry = self.state.waiting[case.job_id]
        self._actions = run_cycle(self.state, review=True)
        # The job on its cards, if it gets them at once or when the runs preempted for it have left.
        self.placed: Holder | None = self.state.running.get(case.job_id) or self.state.promises.get(case.job_id)

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.state, queue_order(self.state), self._actions)

    def reasons(self) -> tuple[Reason, ...]:
        return self.explainer.reasons(self.entry) if self.case.job_id in self.state.waiting else ()

    def admits(self, job: Job) -> bool:
        """Whether a further cycle gives cards to this job, in place of the case's. It spends `state`."""
        state = self.state
        if job.id in state.running:
            state.finish(state.running[job.id])
        elif job.id in state.waiting:
            state.withdraw(job.id)
        state.submit(job)
        run_cycle(state, review=True)
        return job.id in state.running or job.id in state.promises
