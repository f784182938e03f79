"""Preempts and ends runs. The signal is sent from here, and `deadlines` stops a run when its grace time is over."""

from collections.abc import Container, Iterator
from dataclasses import replace

from engine.actions import Cause, End, Preempt
from engine.jobs import Run
from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.slurm.declarations import declared_by
from scheduler_bridge.backends.slurm.facts import SlurmJob
from scheduler_bridge.backends.slurm.kinds import Kind, Rule
from scheduler_bridge.backends.slurm.planning.context import Context
from scheduler_bridge.backends.slurm.planning.deadlines import has_lapsed
from scheduler_bridge.backends.wording import cause_text, change_for


def due_changes(context: Context) -> Iterator[Change]:
    for key, stop in context.notes.stops.items():
        job, data = context.site.jobs[key], {"start_s": stop["start_s"]}
        if stop["requeue"] and _gave_way(job) and not has_lapsed(stop, context.now_s, context.policy):
            text, reason = f"Requeue job {key}", "It exited on the signal that warned it of its preemption."
            yield Change(kind=Kind.REQUEUE, text=text, reason=reason, job_id=key, rule=Rule.PROTECTION, data=data)
    for job in context.site.queue:
        was_warned = job.is_warned_by_slurm and job.id not in context.notes.stops
        if was_warned and job.qos in context.qoses.unfunded and job.requeueable and _gave_way(job):
            text, reason = f"Requeue job {job.id}", "It exited when Slurm warned it of its preemption."
            run = {"start_s": job.start_s}
            yield Change(kind=Kind.REQUEUE, text=text, reason=reason, job_id=job.id, rule=Rule.UNFUNDED, data=run)


def _gave_way(job: SlurmJob) -> bool:
    """Of a warned job. One that saves no checkpoint, and exits with 0, has finished in its grace time."""
    return job.has_exited and (job.state != "COMPLETED" or bool(declared_by(job.comment).checkpoint_signal))


def stop_changes(context: Context, dropped_claims: Container[str | None]) -> Iterator[Change]:
    stopped = set()
    for action in context.decision.actions:
        if not isinstance(action, Preempt | End) or not (job := _running(context, action.job_id)):
            continue
        if action.cause == Cause.REPACK:  # It waits for its nodes to be held: see `repacks`.
            continue
        if isinstance(action, Preempt) and action.for_job_id in dropped_claims:
            continue
        stopped.add(job.id)
        yield replace(warning(context, action, job), rule=Rule.PROTECTION if isinstance(action, Preempt) else Rule.LANE)
    yield from (change for change in _slipped_in(context) if change.job_id not in stopped)


def _slipped_in(context: Context) -> Iterator[Change]:
    """Slurm starts a job on idle cards before the loop can hold it."""
    for run in context.snapshot.running:
        job = _running(context, run.job.id)
        if job and context.steers(job) and (breach := _breach(context, run, job)):
            cause, rule, reason = breach
            deadline_s = context.now_s + context.policy.lane_grace_s
            action = Preempt(
                job_id=job.id, for_job_id=None, deadline_s=deadline_s, requeue=job.requeueable, cause=cause
            )
            yield replace(warning(context, action, job), rule=rule, reason=reason)


def _breach(context: Context, run: Run, job: SlurmJob) -> tuple[Cause, Rule, str] | None:
    """Why the run should not have started."""
    pools = context.notes.pools.get(job.account)
    if not run.funded and context.stops_when_spent(job) and context.notes.began_unpaid(job, run.started_at_s):
        reason = "It started with no budget to pay for it, and the project does not borrow."
        return Cause.BUDGET_SPENT, Rule.SPENT, reason
    if pools and run.started_at_s > pools["since_s"] and context.forbidden_nodes(job).intersection(job.nodes):
        return Cause.FORBIDDEN_POOL, Rule.POOLS, cause_text(Cause.FORBIDDEN_POOL)
    if context.is_in_gate(job) and job.family not in context.notes.admitted:
        return Cause.RESERVATION, Rule.RESERVATIONS, "It asked for a reservation that is kept for other jobs."
    return None


def warning(context: Context, action: Preempt | End, job: SlurmJob) -> Change:
    change = change_for(action)
    return replace(change, data={**change.data, "start_s": job.start_s, "grace_s": action.deadline_s - context.now_s})


def _running(context: Context, key: str) -> SlurmJob | None:
    """Unless it has had its signal already."""
    job, stop = context.site.jobs.get(key), context.notes.stops.get(key)
    return job if job and job.runs and (stop is None or has_lapsed(stop, context.now_s, context.policy)) else None
