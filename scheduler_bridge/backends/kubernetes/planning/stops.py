"""Preemptions, and what follows from them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from engine.actions import ActionKind, End, Preempt
from engine.units import MINUTE_S
from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.kubernetes import names
from scheduler_bridge.backends.kubernetes.kinds import Kind
from scheduler_bridge.backends.kubernetes.names import Json
from scheduler_bridge.backends.kubernetes.operators import JOB
from scheduler_bridge.backends.kubernetes.reading.controllers import Controller
from scheduler_bridge.backends.kubernetes.reading.pods import Pod
from scheduler_bridge.backends.kubernetes.reading.whole import Details
from scheduler_bridge.backends.kubernetes.reading.workloads import Workload, warning_for
from scheduler_bridge.backends.wording import change_for

OPERATOR_S = MINUTE_S  # An operator has this long, beyond the grace time, to act on a suspension.


def stop_for(action: Preempt | End, details: Details) -> Change | None:
    run = details.accounting.runs.get(action.job_id)
    if run is None or action.job_id in details.shields:
        return None
    runs = details.suspended_with(action.job_id)
    pods = [pod for job_id in runs for pod in details.pods_in(details.accounting.runs[job_id])]
    if not details.site.governs(pods[0].namespace):
        return None
    change = change_for(action)
    how = _how(details.workloads[run.workload], pods, for_good=isinstance(action, End))
    grace_s = action.deadline_s - details.site.at_s  # It runs from the signal, however late a slow cycle sends that.
    return replace(change, data={**change.data, **how, "runs": runs, "grace_s": grace_s})


def withdrawals(details: Details, grace_s: int) -> Iterator[Change]:
    """A job of which the scheduler would not bind every pod goes back in line whole."""
    for job_id, setback in details.accounting.setbacks.items():
        found = (details.site.pods.get(uid) for uid in setback.stranded)
        stranded = [pod for pod in found if pod and not (pod.node or pod.is_leaving or pod.is_gated)]
        run = details.accounting.runs.get(job_id)
        workload = next((w for w in details.workloads.values() if stranded[0] in w.pods), None) if stranded else None
        if workload is None or (run and run.stop_as) or setback.stop_refusal:
            continue
        would_be_lost = warning_for(workload, stranded[0], details.site.jobs)
        if details.site.governs(stranded[0].namespace) and (run or not would_be_lost):
            said = next((f' It said: "{pod.scheduler_says}"' for pod in stranded if pod.scheduler_says), "")
            yield Change(
                kind=Kind.WITHDRAW,
                text=f"Take back the start of job {job_id}",
                reason=f"The scheduler did not bind all its pods.{said}",
                job_id=job_id,
                data={"grace_s": grace_s, "requeue": True} | _how_to_withdraw(job_id, workload, stranded, details),
            )


def overdue(details: Details) -> Iterator[Change]:
    """A suspended Job's pods get their own grace time, which may be longer than the contract's."""
    for job_id, run in details.accounting.runs.items():
        late = [pod for pod in details.pods_in(run) if pod.deletion_s is not None and pod.grace_s > 1]
        if run.stop_as and late and details.site.at_s >= run.deadline_s:
            yield Change(
                kind=Kind.FORCE,
                text=f"End the grace time of job {job_id}",
                reason="It was told to stop, and its time is up.",
                job_id=job_id,
                data={"pods": _named(late)},
            )


def resumptions(details: Details, *, at_once: bool = False) -> Iterator[Change]:
    """What was suspended for a preemption goes back in line once its pods are leaving, or gone if its operator asks."""
    site = details.site
    marked = [job for job in site.jobs.values() if names.SUSPENDED in job.labels]
    staying = {w.job.uid for w in details.workloads.values() if w.job and not all(pod.is_leaving for pod in w.pods)}
    for job in marked:
        is_ready = job.namespace in site.opted_in and job.uid not in staying and not job.is_draining
        if at_once or is_ready or not job.is_ours:
            yield _resumption(job, "gpufolio suspended it." if job.is_ours else "Someone else has taken it over.")


def ignored_suspensions(details: Details) -> Iterator[Change]:
    """Evicting the pods of an operator that does not stop them could fail the job, so the stop is given up."""
    for job_id, run in details.accounting.runs.items():
        job = details.workloads[run.workload].job
        is_due = run.stop_as and details.site.at_s >= run.deadline_s + OPERATOR_S
        if is_due and job and job.is_ours and not any(pod.is_leaving for pod in details.pods_in(run)):
            change = _resumption(job, f"Its {job.operator.kind} was suspended, and its pods ran on.")
            yield replace(change, job_id=job_id, data={**change.data, "was_ignored": True})


def _resumption(job: Controller, reason: str) -> Change:
    verb = "Resume" if job.is_ours else "Remove gpufolio's label from"
    text = f"{verb} the {job.operator.kind} {job.namespace}/{job.name}"
    return Change(kind=Kind.RESUME, text=text, reason=reason, data={"job": [job.path, job.uid]})


def funding_change(job_id: str, funded: bool, reason: str, details: Details) -> Change:
    return Change(
        kind=ActionKind.SET_FUNDING,
        text=f"Go on with job {job_id} {'funded' if funded else 'unfunded'}",
        reason=reason,
        job_id=job_id,
        data={"funded": funded, "pods": _named(details.pods_in(details.accounting.runs[job_id]))},
    )


def _how_to_withdraw(job_id: str, workload: Workload, stranded: list[Pod], details: Details) -> Json:
    runs = details.accounting.runs
    if job_id != workload.id and workload.job and workload.job.operator is not JOB:
        return {"pods": _named(stranded), "job": None, "runs": []}  # Latecomers must not bring down the rest.
    stopped = details.suspended_with(job_id) if job_id in runs else []
    pods = [*stranded, *(pod for each in stopped for pod in details.pods_in(runs[each]))]
    return _how(workload, pods) | {"runs": stopped}


def _how(workload: Workload, pods: Sequence[Pod], *, for_good: bool = False) -> Json:
    job = workload.job if workload.can_be_suspended else None
    if job and job.operator is JOB:
        uids = {pod.uid for pod in pods}
        takes_all = all(pod.uid in uids or pod.is_gated or pod.is_leaving for pod in workload.pods)
        only_survives_eviction = job.survives_eviction and not job.survives_suspension
        if not takes_all or (only_survives_eviction and not for_good):
            job = None
    return {"pods": _named(pods), "job": job and [job.path, job.uid]}


def _named(pods: Sequence[Pod]) -> list[Json]:
    return [{"path": pod.path, "uid": pod.uid} for pod in pods]
