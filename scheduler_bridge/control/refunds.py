"""Refunds the runs that hardware killed."""

import logging

from budgets.models import Entry, Segment, TreeNode
from budgets.quarters import Quarter
from budgets.rates import RateCard
from budgets.refunds import refund
from common import clock
from common.errors import Refused
from scheduler_bridge.backends.base import Reading
from scheduler_bridge.models import Cluster, Run
from scheduler_bridge.records import JobState
from scheduler_bridge.state.protections import Protections

logger = logging.getLogger(__name__)


def refund_failures(cluster: Cluster, reading: Reading, protections: Protections) -> None:
    """A run that hardware killed gets back its last funded time, up to its protection."""
    if cluster.seen_s is None:  # The first reading is history, from before any such promise.
        return
    failed = {(job.job_id, job.start_s) for job in reading.jobs if job.state == JobState.NODE_FAILED}
    for job_id, start_s in sorted(failed, key=str):
        runs = Run.objects.filter(job__cluster=cluster, job__job_id=job_id, start_s=start_s or 0)
        for run in runs.select_related("job__project"):
            try:
                _refund(run, cluster, protections.seconds(run.job))
            except Refused as error:  # Raising would fail this reading, and every later one that holds the same run.
                logger.warning("Job %s on %s was not refunded: %s", job_id, cluster, error)


def _refund(run: Run, cluster: Cluster, protection_s: int) -> None:
    job, key, end_s = run.job, f"failure:{run.pk}", run.end_s or run.start_s
    if job.project.kind != TreeNode.Kind.PROJECT or Entry.objects.filter(idempotency_key=f":{key}").exists():
        return
    since_s, rates = end_s - protection_s, RateCard()
    segments = Segment.objects.filter(run_id=run.pk, funded=True, project=job.project)
    gpu_ms = sum(rates.gpu_ms(s.cluster, s.model_id, s.parts, max(s.start_s, since_s), s.end_s) for s in segments)
    if gpu_ms >= 1000:
        refund(
            actor=None,
            project=job.project,
            quarter=Quarter.containing(clock.moment(end_s).date()),
            gpu_seconds=round(gpu_ms / 1000),
            reason=f"Hardware killed job {job.job_id} on {cluster}",
            key=key,
            segments=segments,
        )
