"""Corrects the head of Slurm's queue. Behind it, Slurm's own fair share sets the order."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from engine.reasons import ReasonCode
from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.slurm import priorities
from scheduler_bridge.backends.slurm.facts import SlurmJob
from scheduler_bridge.backends.slurm.kinds import Kind, Rule
from scheduler_bridge.backends.slurm.planning.context import NEXT_IN_LINE, Context, job_update
from scheduler_bridge.backends.slurm.planning.levels import falling_levels

_CANNOT_START = {ReasonCode.HELD, ReasonCode.DEPENDENCY, ReasonCode.NO_MATCHING_SPEC, ReasonCode.QUOTA}


def order_changes(context: Context) -> Iterator[Change]:
    step, highest = priorities.step_of(context.site), priorities.levels_of(context.site)
    raised = set(context.notes.raised)
    blocked = {job.id for job in context.snapshot.waiting if job.scheduler_reason}
    levels = {job.id: priorities.level_of(job, step) for job, _ in context.line}
    # A job that an admin has raised, or that its owner has put last, stays where it is.
    ours = [
        pair
        for pair in context.line
        if abs(pair[0].nice) < step and (pair[0].family in raised or not levels[pair[0].id])
    ]
    ready = [
        job
        for job, waiting in ours
        if job.id not in blocked
        and not job.is_held
        and (waiting.reasons[0] is NEXT_IN_LINE or not _CANNOT_START & {reason.code for reason in waiting.reasons})
    ]
    head = ready[: min(context.connection.order_depth, highest // 2)]
    if not any(levels[job.id] for job, _ in ours) and _is_in_order(ready, len(head)):
        return
    wanted = dict(zip((job.id for job in head), falling_levels([levels[j.id] for j in head], highest), strict=True))
    for place, job in enumerate(head, 1):
        if wanted[job.id] != levels[job.id]:
            text, reason = f"Put job {job.id} at place {place} in the queue", "That is its place by the budgets."
            yield job_update(Kind.ORDER, job, text, reason, Rule.ORDER, SiteFactor=wanted[job.id] * step, step=step)
    for job, _ in ours:
        if levels[job.id] and job.id not in wanted:
            text, reason = f"Give job {job.id} Slurm's own priority", "It is no longer near the head of the queue."
            yield job_update(Kind.ORDER, job, text, reason, Rule.ORDER, SiteFactor=0, step=step)


def _is_in_order(ready: Sequence[SlurmJob], depth: int) -> bool:
    """Slurm takes the older of two jobs with the same priority."""
    ranks = [(-job.priority, job.submit_s, int(job.family.partition("+")[0])) for job in ready]
    return all(a <= b for a, b in pairwise([*ranks[:depth], *sorted(ranks[depth:])[:1]]))
