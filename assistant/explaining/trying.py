"""Checks a job's reasons and tries changes to it, on copies of its cluster."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from common.database import consistent_read
from engine.advice.reasons import CheckedReason, Verdict, checked_reasons
from engine.advice.remedies import Chance, Remedy, changes_to_try, find_chances, find_remedies
from engine.advice.trial import Case, Trial
from engine.reasons import Reason, ReasonCode
from scheduler_bridge.control.queue import CAN_START
from scheduler_bridge.models import Job
from scheduler_bridge.repacks.drafting import NoRepack, draft_for_job, snapshot_of
from scheduler_bridge.repacks.models import Repack
from scheduler_bridge.state.policy import policy_of
from scheduler_bridge.state.starts import start_if_new, starts_of

SHAPE_CODES = (ReasonCode.FRAGMENTATION, ReasonCode.TOPOLOGY, ReasonCode.HEALTH)


@dataclass(frozen=True, slots=True, kw_only=True)
class Tried:
    """The remedies and chances hold for any like job. The reasons and the repack are this job's alone."""

    job_key: int
    as_of_s: int
    reasons: list[CheckedReason] = field(default_factory=list)
    remedies: list[Remedy] = field(default_factory=list)
    chances: list[Chance] = field(default_factory=list)
    repack: Repack | None = None
    is_placed: bool = False


def try_changes(job_key: int) -> Tried | None:
    """None if it no longer waits."""
    with consistent_read():
        job = Job.objects.filter(pk=job_key, state="waiting").select_related("cluster").first()
        if job is None:
            return None
        case = Case(snapshot_of(job.cluster), policy_of(job.cluster), job.job_id)
    now_s = case.snapshot.now_s
    if all(waiting.id != job.job_id for waiting in case.snapshot.waiting):
        return None
    trial = Trial(case)
    if trial.placed:
        reason: Reason = trial.reasons()[0] if trial.placed.promised else CAN_START
        reasons = [CheckedReason(reason=reason, verdict=Verdict.ENOUGH)]
        return Tried(job_key=job_key, as_of_s=now_s, reasons=reasons, is_placed=True)
    reasons, changes, repack = checked_reasons(trial), changes_to_try(trial), None
    if any(checked.reason.code in SHAPE_CODES for checked in reasons):
        with suppress(NoRepack):
            repack = draft_for_job(job, trial)
    remedies, chances = list(find_remedies(trial, changes)), []
    if estimate := starts_of([job]).get(job.pk):
        as_new = partial(start_if_new, job.cluster, job.project_id, now_s)
        chances = find_chances(case, changes, remedies, estimate, as_new)
    return Tried(job_key=job_key, as_of_s=now_s, reasons=reasons, remedies=remedies, chances=chances, repack=repack)
