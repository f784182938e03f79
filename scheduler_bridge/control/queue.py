"""Keeps each waiting job's place and reasons as the last decision gave them, and a log of its deciding ones."""

from dataclasses import replace
from typing import Any

from common.database import update_all
from engine.actions import Start
from engine.decision import Decision, Waiting
from engine.reasons import Reason, ReasonCode
from scheduler_bridge.changed_time import note_change
from scheduler_bridge.models import Cluster, Job
from scheduler_bridge.models.jobs import HOLDING_BACK, LoggedWait
from scheduler_bridge.records import JobState
from scheduler_bridge.state.reason_wording import reason_text, scheduler_text

COLUMNS = ("place", "would_be_funded", "reasons", "expected_start_s", "blocked", "wait_log")
MOST_BLOCKED_SPANS = 100
MOST_LOGGED_WAITS = 30  # Of each job. The oldest are dropped, and for their time the engine is asked.
CAN_START = Reason(
    code=ReasonCode.SCHEDULER,
    text="By the contract it can start now, and the scheduler has yet to start it.",
    facts={"can_start": 1},
)


def store_queue(cluster: Cluster, decision: Decision, now_s: int, *, keep_log: bool = True) -> None:
    """Writes only what changed. Jobs that the decision would start, and that still wait, come first."""
    stored = cluster.jobs.filter(state=JobState.WAITING)
    stored = stored.only("cluster", "job_id", "needs", "model_names", "submit_s", "state_s", "last_s", *COLUMNS)
    jobs = {job.job_id: job for job in stored}
    starting = [_starting(a, jobs[a.job_id]) for a in decision.actions if isinstance(a, Start) and a.job_id in jobs]
    changed, changed_since_s = [], []
    for place, waiting in enumerate((w for w in (*starting, *decision.queue) if w.job_id in jobs), 1):
        job = jobs[waiting.job_id]
        reasons: list[dict[str, Any]] = [
            {"code": str(r.code), "text": reason_text(r), "facts": dict(r.facts)} for r in waiting.reasons
        ]
        blocked = job.blocked
        if keep_log and waiting.ready == _is_blocked(job):
            is_new = job.place is None and job.state_s <= job.submit_s
            changed_since_s.append(job.submit_s if is_new else now_s)
            blocked = _switched(job, changed_since_s[-1])
        log = _logged(job, waiting, reasons[0]["text"], now_s) if keep_log else job.wait_log
        values = (place, waiting.funded, reasons, waiting.expected_start_s, blocked, log)
        if values != tuple(getattr(job, column) for column in COLUMNS):
            job.place, job.would_be_funded, job.reasons, job.expected_start_s, job.blocked, job.wait_log = values
            changed.append(job)
    update_all(changed, COLUMNS)
    if changed_since_s:
        note_change(cluster.pk, min(changed_since_s))


def _logged(job: Job, waiting: Waiting, text: str, now_s: int) -> list[list[Any]]:
    """Its log, with a new entry if the wait has begun afresh, or more has changed than the numbers in its reason."""
    log, reason = job.wait_log or [], waiting.reasons[0]
    held_back = {name: value for name, value in (job.needs or {}).items() if name in HOLDING_BACK}
    entry = LoggedWait(now_s, str(reason.code), text, job.model_names, held_back)
    last = LoggedWait(*log[-1]) if log else None
    if last and last.since_s >= job.last_s and last._replace(since_s=now_s, text=text) == entry:
        return log
    return [*log, list(entry)][-MOST_LOGGED_WAITS:]


def _is_blocked(job: Job) -> bool:
    return job.blocked is not None and job.blocked[-1][1] is None


def _switched(job: Job, at_s: int) -> list[list[int | None]]:
    """Its blocked spans, with the open one ended or a new one begun. Past the limit, the two oldest become one."""
    spans = job.blocked or []
    if _is_blocked(job):
        return [*spans[:-1], [spans[-1][0], at_s]]
    if len(spans) >= MOST_BLOCKED_SPANS:
        spans = [[spans[0][0], spans[1][1]], *spans[2:]]
    return [*spans, [at_s, None]]


def _starting(start: Start, job: Job) -> Waiting:
    said = job.needed.scheduler_reason
    reason = replace(CAN_START, text=f"{CAN_START.text} {scheduler_text(said)}") if said else CAN_START
    return Waiting(job_id=start.job_id, funded=start.funded, reasons=(reason,))
