"""Keeps each waiting job's place and reasons as the last decision gave them."""

from common.database import update_all
from engine.actions import Start
from engine.decision import Decision, Waiting
from engine.reasons import Reason, ReasonCode
from scheduler_bridge.models import Cluster, Job
from scheduler_bridge.records import JobState

COLUMNS = ("place", "would_be_funded", "reasons", "expected_start_s")


def store_queue(cluster: Cluster, decision: Decision) -> None:
    """Writes only what changed. Jobs that the decision would start, and that still wait, come first."""
    jobs = {
        job.job_id: job
        for job in cluster.jobs.filter(state=JobState.WAITING).only("cluster", "job_id", "needs", *COLUMNS)
    }
    starting = [_starting(a, jobs[a.job_id]) for a in decision.actions if isinstance(a, Start) and a.job_id in jobs]
    changed = []
    for place, waiting in enumerate((w for w in (*starting, *decision.queue) if w.job_id in jobs), 1):
        job = jobs[waiting.job_id]
        reasons = [{"code": str(r.code), "text": r.text, "facts": dict(r.facts)} for r in waiting.reasons]
        values = (place, waiting.funded, reasons, waiting.expected_start_s)
        if values != tuple(getattr(job, column) for column in COLUMNS):
            job.place, job.would_be_funded, job.reasons, job.expected_start_s = values
            changed.append(job)
    update_all(changed, COLUMNS)


def _starting(start: Start, job: Job) -> Waiting:
    text = "By the contract it can start now, and the scheduler has yet to start it"
    said = job.needed.scheduler_reason
    reason = Reason(code=ReasonCode.SCHEDULER, text=f'{text}: "{said}".' if said else f"{text}.")
    return Waiting(job_id=start.job_id, funded=start.funded, reasons=(reason,))
