"""Corrects the head of Slurm's queue. Behind it, Slurm's own fair share sets the order.

Order decides only who gets cards that come free before the next cycle. So a job is moved only if it could be among
those, and others are ahead of it that could take its turn: the second of its size may be passed once, later ones twice.
"""

from collections.abc import Container, Iterator, Mapping, Sequence

from django.conf import settings

from engine.reasons import ReasonCode
from scheduler_bridge import gres
from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.slurm import priorities
from scheduler_bridge.backends.slurm.facts import SlurmJob
from scheduler_bridge.backends.slurm.kinds import Kind, Rule
from scheduler_bridge.backends.slurm.planning.context import NEXT_IN_LINE, Context, job_update
from scheduler_bridge.backends.slurm.planning.levels import falling_levels

MOST_PASSES = 2
_CANNOT_START = {ReasonCode.HELD, ReasonCode.DEPENDENCY, ReasonCode.NO_MATCHING_SPEC, ReasonCode.QUOTA}


def order_changes(context: Context, kept_for: Container[str]) -> Iterator[Change]:
    """Jobs that the gate keeps nodes for need no place in line."""
    step, highest = priorities.step_of(context.site), priorities.levels_of(context.site)
    raised = set(context.notes.raised)
    levels = {job.id: priorities.level_of(job, step) for job, _ in context.line}
    # A job that an admin has raised, or that its owner has put last, stays where it is.
    line = [
        job
        for job, waiting in context.line
        if abs(job.nice) < step
        and (job.family in raised or not levels[job.id])
        and not (job.id in kept_for or job.id in context.blocks or job.is_held)
        and waiting.reasons[0].code not in _CANNOT_START
    ]
    depth = min(context.connection.order_depth, highest // 4)
    places = {job.id: place for place, job in enumerate(line)}
    lowered = [job for job in line[2 * depth :] if levels[job.id]]
    largest_run = max((_parts(job) for job in context.site.queue if job.runs), default=0)
    top = _reordered(line, places, levels, depth, _starts_to_come(context, kept_for), largest_run)
    for job, level in zip(top, falling_levels([levels[job.id] for job in top], highest), strict=True):
        if level != levels[job.id]:
            text = f"Put job {job.id} at place {places[job.id] + 1} in the queue"
            reason = "That is its place by the budgets."
            yield job_update(Kind.ORDER, job, text, reason, Rule.ORDER, SiteFactor=level * step, step=step)
    for job in lowered:
        text, reason = f"Give job {job.id} Slurm's own priority", "It is no longer near the head of the queue."
        yield job_update(Kind.ORDER, job, text, reason, Rule.ORDER, SiteFactor=0, step=step)


def _starts_to_come(context: Context, kept_for: Container[str]) -> int:
    """How many jobs Slurm may start by itself before the next cycle, judged by the last two."""
    since_s = context.now_s - 2 * settings.CYCLE_S
    recent = [job for job in context.site.queue if job.gpus and not job.waits and (job.start_s or 0) >= since_s]
    starting = [job for job, waiting in context.line if waiting.reasons[0] is NEXT_IN_LINE and job.id not in kept_for]
    # Jobs that start now may be short, so they count for their successors too.
    return 1 + 2 * len(starting) + sum(not context.is_in_gate(job) for job in recent)


def _reordered(
    line: Sequence[SlurmJob], places: Mapping[str, int], levels: Mapping[str, int], depth: int, starts: int, room: int
) -> list[SlurmJob]:
    """The jobs that are to be above Slurm's own priorities, in the order that they are to have."""
    in_slurm = sorted(line, key=_rank_in_slurm)
    top = [job for job in in_slurm if levels[job.id] and places[job.id] < 2 * depth]
    rest = [job for job in in_slurm if not levels[job.id]]
    sizes = [_parts(job) for job in line[:depth]]
    for place, job in enumerate(line[:depth]):
        going_first = [size for size in sizes[:place] if size <= sizes[place]]
        # One run's end may free `room` at once. Jobs that would share it get a place, but only once.
        if len(going_first) >= starts and (levels[job.id] or sum(going_first) >= room):
            continue
        order = [each.id for each in (*top, *rest)]
        if sum(places[key] > place for key in order[: order.index(job.id)]) > min(len(going_first), MOST_PASSES):
            (top if job in top else rest).remove(job)
            top.insert(next((at for at, other in enumerate(top) if places[other.id] > place), len(top)), job)
    return top


def _parts(job: SlurmJob) -> int:
    return sum(each.parts for each in gres.holdings(job.gpus))


def _rank_in_slurm(job: SlurmJob) -> tuple[int, int, int]:
    """Slurm takes the older of two jobs with the same priority."""
    return -job.priority, job.submit_s, int(job.family.partition("+")[0])
