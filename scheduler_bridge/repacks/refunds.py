"""Counts the work that a repack really cost, and gives it back."""

from budgets.models import Line, Segment, TreeNode
from budgets.quarters import Quarter
from budgets.rates import RateCard
from budgets.refunds import refund, refunds_with
from common import clock
from engine.actions import Cause
from engine.repacking.costs import RESTART_S
from scheduler_bridge.models import Run
from scheduler_bridge.records import JobState
from scheduler_bridge.repacks.models import Repack


def settle(repack: Repack) -> None:
    """Safe to repeat. The caller saves the repack."""
    moves = {(move.job_id, move.started_at_s): move for move in repack.plan.moves}
    stopped = Run.objects.filter(job__in=repack.moved.all(), stop_cause=Cause.REPACK).select_related("job__project")
    runs = [run for run in stopped if (run.job.job_id, run.start_s) in moves]
    repack.lost_part_s = repack.refunded_gpu_s = 0
    repack.owes_refunds = repack.is_open or any(run.end_s is None for run in runs)
    for run in runs:
        if run.end_s is not None and run.state != JobState.COMPLETED:
            move = moves[run.job.job_id, run.start_s]
            lost_s = RESTART_S + (0 if move.checkpoints or move.serving else run.end_s - run.start_s)
            repack.lost_part_s += run.parts * lost_s
            repack.refunded_gpu_s += _refund(repack, run, run.end_s, lost_s)


def _refund(repack: Repack, run: Run, end_s: int, lost_s: int) -> int:
    """What the run was charged for its last `lost_s`. A run that starts over gets its restart on top."""
    project, key = run.job.project, f"repack:{run.pk}"
    if project.kind != TreeNode.Kind.PROJECT:
        return 0
    if refunded := _refunded(key):
        return refunded
    rates, gpu_ms = RateCard(), 0
    since_s = end_s - (lost_s - RESTART_S)
    segments = Segment.objects.filter(run_id=run.pk, funded=True, project=project)
    for segment in segments:
        gpu_ms += rates.gpu_ms(
            segment.cluster, segment.model_id, segment.parts, max(segment.start_s, since_s), segment.end_s
        )
        if segment.end_s >= end_s:
            rate = rates.on(clock.moment(end_s).date(), segment.cluster, segment.model_id)
            gpu_ms += rate.gpu_ms(segment.parts * RESTART_S)
    if gpu_seconds := round(gpu_ms / 1000):
        refund(
            actor=None,
            project=project,
            quarter=Quarter.containing(clock.moment(end_s).date()),
            gpu_seconds=gpu_seconds,
            reason=f"{repack} moved job {run.job.job_id} on {repack.cluster}",
            key=key,
            segments=segments,
        )
    return _refunded(key)


def _refunded(key: str) -> int:
    return sum(line.gpu_seconds for line in Line.objects.filter(entry__in=refunds_with(key), node__isnull=False))
