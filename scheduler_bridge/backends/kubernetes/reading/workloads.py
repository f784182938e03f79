"""Groups pods into jobs, and reads what their owners declare."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from engine.jobs import JobClass
from engine.units import DAY_S, HOUR_S, MINUTE_S
from scheduler_bridge.backends.kubernetes import names
from scheduler_bridge.backends.kubernetes.accounting import Accounting, Declaration
from scheduler_bridge.backends.kubernetes.operators import JOB, KNOWN_KINDS, LEADER_WORKER_SET, LWS_GROUP, RAY_CLUSTER
from scheduler_bridge.backends.kubernetes.reading.controllers import Controller, Owners
from scheduler_bridge.backends.kubernetes.reading.pods import Pod
from scheduler_bridge.backends.kubernetes.reading.room import cluster_room, quota_room
from scheduler_bridge.backends.kubernetes.reading.survey import Site

_UNITS_S = {"s": 1, "m": MINUTE_S, "h": HOUR_S, "d": DAY_S}
_DURATION = re.compile(r"(\d{1,6}(?:\.\d{1,3})?)([smhd])", re.ASCII)
LONGEST_S = 3650 * DAY_S
PATIENCE_S = MINUTE_S  # When a job has made no pod for this long, those that it lacks are not about to come.
_REPLACE_THEIR_PODS = ("ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet")


@dataclass(kw_only=True)
class Workload:
    """Pods that start together: a Job's, an operator's, a declared group, or one alone."""

    id: str
    name: str
    job: Controller | None  # If all its pods belong to one.
    is_whole_job: bool
    size: int  # How many pods it wants now.
    fault: str = ""  # Why it cannot start as declared.
    pods: list[Pod] = field(default_factory=list)  # Oldest first.

    @property
    def least(self) -> int:
        """The fewest pods that it can run with."""
        pod_sets = self.job.pod_sets if self.job and self.is_whole_job else ()
        return max(1, self.size - sum(each.role.optional for each in pod_sets))

    @property
    def starts_in_steps(self) -> bool:
        return self.job is not None and self.job.starts_in_steps

    @property
    def can_be_suspended(self) -> bool:
        job = self.job
        if job is None or job.is_over or job.suspend_obstacle or not job.operator.suspend:
            return False
        if job.operator is JOB:  # Any other owner would resume the Job by itself.
            return self.is_whole_job and job.owner.kind in ("", "CronJob")
        return job.owner.kind not in KNOWN_KINDS

    @property
    def annotated(self) -> Controller | None:
        """The object that says, as its pods do, why it waits."""
        job = self.job
        return job if job and self.is_whole_job and job.is_editable and job.operator.suspend else None

    def has_stalled(self, now_s: int) -> bool:
        return now_s - self.pods[-1].created_s >= PATIENCE_S


def workloads_of(site: Site, accounting: Accounting) -> dict[str, Workload]:
    """A pod stays in the workload that it began in, even if its labels or its Job are gone."""
    job_ids = {uid: run.workload for run in accounting.runs.values() for uid in run.seats}
    owners = Owners(site.jobs)
    pods = sorted(site.pods.values(), key=lambda each: (each.created_s, each.name))
    roots = [(pod, owners.root_of(pod)) for pod in pods if pod.wants_gpus or pod.uid in job_ids]
    sweeps = {root.uid for pod, root in roots if root and root.may_be_a_sweep and _alone(pod).id in accounting.terms}
    found = _grouped(roots, site, job_ids, sweeps)
    if more := {each.job.uid for each in found.values() if each.job and _can_never_start_whole(each, site)}:
        return _grouped(roots, site, job_ids, sweeps | more)
    return found


def whole_workload(job: Controller, part: str = "") -> Workload:
    key = _id(job.namespace, job.name + part, job.uid)
    return Workload(id=key, name=job.name + part, job=job, is_whole_job=True, size=job.pods_wanted)


def warning_for(workload: Workload, pod: Pod, jobs: Mapping[str, Controller]) -> str:
    """Empty if it is known to come back after a preemption."""
    why = _why_lost(workload, pod, jobs)
    return why and f"It cannot be requeued, since {why}. A preemption may end it."


def _why_lost(workload: Workload, pod: Pod, jobs: Mapping[str, Controller]) -> str:
    job = workload.job or jobs.get(pod.owner.uid)
    if job is None:
        if pod.owner.kind in _REPLACE_THEIR_PODS:
            return ""
        return _unknown(pod.owner.kind) if pod.owner.kind else "no controller would make its pod again"
    if job.operator is LEADER_WORKER_SET:
        return ""
    if job.operator is JOB:
        if job.owner.kind not in ("", "CronJob") and job.owner.uid not in jobs:
            return _unknown(job.owner.kind)
        survives = job.survives_eviction or (job.survives_suspension and workload.can_be_suspended)
    elif workload.can_be_suspended:
        survives = job.survives_suspension
    else:
        return job.suspend_obstacle or _unknown(job.operator.kind)
    return "" if survives else "its podFailurePolicy fails it when a pod is stopped"


def _unknown(kind: str) -> str:
    return f"gpufolio does not know how its {kind[:63]} takes an eviction"


def _grouped(
    roots: list[tuple[Pod, Controller | None]], site: Site, job_ids: dict[str, str], sweeps: set[str]
) -> dict[str, Workload]:
    found: dict[str, Workload] = {}
    for pod, root in roots:
        own = _workload_for(pod, root, site.jobs.get(pod.owner.uid), sweeps)
        if job_ids.get(pod.uid, own.id) != own.id:
            own.id, own.is_whole_job = job_ids[pod.uid], False
        workload = found.setdefault(own.id, own)
        workload.pods.append(pod)
        if workload.job is not own.job:
            workload.job, workload.is_whole_job = None, False
        is_counted_by_job = workload.is_whole_job and pod.owner.kind == "Job"
        if pod.phase == "Succeeded" and not is_counted_by_job:
            workload.size -= 1
    return found


def _workload_for(pod: Pod, root: Controller | None, job: Controller | None, sweeps: set[str]) -> Workload:
    """`job` is the pod's own owner, and `root` the last of its owners."""
    declared = (root.annotations if root else {}) | (job.annotations if job else {}) | pod.annotations
    is_independent = declared.get(names.INDEPENDENT) == "true" or (root is not None and root.uid in sweeps)
    if root and root.operator is LEADER_WORKER_SET:
        return whole_workload(root, f"-{pod.labels[LWS_GROUP]}")
    if root and root.operator not in (JOB, RAY_CLUSTER) and not (root.may_be_a_sweep and is_independent):
        return whole_workload(root)
    if group := pod.labels.get(names.GROUP):
        size = re.fullmatch(r"[1-9]\d{0,4}", declared.get(names.GROUP_SIZE, ""), re.ASCII)
        fault = "" if size else f"A pod of a group needs the annotation {names.GROUP_SIZE}, its number of GPU pods"
        key = _id(pod.namespace, group, "group")
        return Workload(id=key, name=group, job=job, is_whole_job=False, size=int(size[0]) if size else 1, fault=fault)
    if pod.owner.kind != "Job" or is_independent:
        return _alone(pod, job)
    key = _id(pod.namespace, pod.owner.name, pod.owner.uid)
    return Workload(id=key, name=pod.owner.name, job=job, is_whole_job=True, size=job.pods_wanted if job else 0)


def _alone(pod: Pod, job: Controller | None = None) -> Workload:
    uid = pod.owner.uid if pod.owner.kind == "StatefulSet" else pod.uid  # Its pod comes back as the same job.
    return Workload(id=_id(pod.namespace, pod.name, uid), name=pod.name, job=job, is_whole_job=False, size=1)


def _id(namespace: str, name: str, uid: str) -> str:
    """Names are used again, so an id has part of a uid."""
    return f"{namespace}/{name[:110]}~{uid[:5]}"


def _can_never_start_whole(workload: Workload, site: Site) -> bool:
    """Without gpufolio such a Job would run in waves, so its pods start one by one."""
    gated = [pod for pod in workload.pods if pod.is_gated and not pod.is_leaving]
    size, job = workload.size, workload.job
    if not (gated and size > 1 and workload.is_whole_job and job and job.may_be_a_sweep):
        return False
    smallest = min(gated, key=lambda pod: pod.parts_anywhere)
    if (
        any(room.in_all < size for room in quota_room(smallest, site))
        or 0 < cluster_room([smallest], site, size) < size
    ):
        return True
    holds_cards = any(pod.node and not pod.has_ended for pod in workload.pods)
    return len(gated) < size and workload.has_stalled(site.at_s) and not (holds_cards or workload.starts_in_steps)


def declaration_of(workload: Workload, pod: Pod, site: Site, before: Declaration | None) -> Declaration:
    """A declaration that makes no sense is left out, and noted on the pod."""
    job = workload.job
    sources = [each for each in (job and site.jobs.get(job.owner.uid), job, site.jobs.get(pod.owner.uid), pod) if each]
    declared = {key: text for each in sources for key, text in each.annotations.items()}
    labels = {key: text for each in sources for key, text in each.labels.items()}
    account = labels.get(names.PROJECT, pod.namespace).casefold()
    if account not in site.namespaces.get(pod.namespace, {pod.namespace}):
        pod.notes.append(f"Its namespace may not use the project in its label, so {pod.namespace} is charged.")
        account = pod.namespace
    job_class = declared.get(names.CLASS, "")
    if job_class not in ("", *JobClass):
        pod.notes.append(f"{names.CLASS} is ignored. Use one of: {', '.join(JobClass)}.")
        job_class = ""
    duration = _DURATION.fullmatch(declared.get(names.MIN_RUNTIME, ""))
    if names.MIN_RUNTIME in declared and not duration:
        pod.notes.append(f"{names.MIN_RUNTIME} is ignored. Write it as in 90m or 2h.")
    limits = [limit for limit in (pod.time_limit_s, job and job.time_limit_s) if limit]
    if warning := warning_for(workload, pod, site.jobs):
        pod.notes.append(warning)
    user = declared.get(names.USER, "")
    is_stamped = site.has_webhook and site.governs(pod.namespace) and user.isprintable()
    declaration = Declaration(
        name=workload.name,
        account=account,
        user=user[:200] if is_stamped else "",  # Elsewhere anyone could write any name there.
        submit_s=min(site.at_s, job.created_s if job and workload.is_whole_job else pod.created_s),
        job_class=job_class,
        min_runtime_s=min(LONGEST_S, round(float(duration[1]) * _UNITS_S[duration[2]])) if duration else None,
        time_limit_s=min(LONGEST_S, *limits) if limits else None,
        priority=pod.priority,
        wants_unfunded=declared.get(names.UNFUNDED) == "true",
        checkpoints=declared.get(names.CHECKPOINTS) == "true",
        same_domain=declared.get(names.SAME_DOMAIN) == "true",
        requeueable=not warning,
    )
    if before:
        declaration.submit_s, declaration.user, declaration.has_run = before.submit_s, before.user, before.has_run
        declaration.account = before.account if before.has_run else account
    return declaration
