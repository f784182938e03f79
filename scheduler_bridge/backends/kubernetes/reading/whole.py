"""Brings the accounting up to date with a survey, and gives the portal its records."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from typing import Any

from engine.cluster import Spot
from scheduler_bridge.backends.base import Reading
from scheduler_bridge.backends.kubernetes.accounting import Accounting, Backoff, Declaration, EndedRun, Run
from scheduler_bridge.backends.kubernetes.operators import JOB
from scheduler_bridge.backends.kubernetes.reading.nodes import GIB
from scheduler_bridge.backends.kubernetes.reading.pods import Pod
from scheduler_bridge.backends.kubernetes.reading.requests import Requests
from scheduler_bridge.backends.kubernetes.reading.runs import RunTracker, cards_of
from scheduler_bridge.backends.kubernetes.reading.selectors import selects
from scheduler_bridge.backends.kubernetes.reading.survey import Site
from scheduler_bridge.backends.kubernetes.reading.waiting import Line, WaitingJob
from scheduler_bridge.backends.kubernetes.reading.workloads import Workload, workloads_of
from scheduler_bridge.records import Holding, JobRecord, JobState, Needs


@dataclass(kw_only=True)
class Details:
    site: Site
    accounting: Accounting
    workloads: dict[str, Workload]
    waiters: dict[str, WaitingJob] = field(default_factory=dict)
    replacements: dict[str, dict[str, Pod]] = field(default_factory=dict)  # By job, and by the seat that each takes.
    shields: dict[str, str] = field(default_factory=dict)  # What keeps each run from being preempted, by job.

    def pods_in(self, run: Run) -> list[Pod]:
        return [self.site.pods[uid] for uid, seat in run.seats.items() if seat.left_s is None]

    def suspended_with(self, job_id: str) -> list[str]:
        """The runs, the main one first, that suspending this one's operator would stop. It is one of them."""
        workload = self.workloads[self.accounting.runs[job_id].workload]
        return self._runs_by_owner.get(workload.job.uid, [job_id]) if workload.job else [job_id]

    @cached_property
    def _runs_by_owner(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for job_id, run in sorted(self.accounting.runs.items(), key=lambda item: (len(item[0]), item[1].start_s)):
            workload = self.workloads[run.workload]
            if workload.job and workload.job.operator is not JOB and workload.can_be_suspended:
                found[workload.job.uid].append(job_id)
        return found


def reading_of(site: Site, accounting: Accounting, since_s: int | None, *, enforcing: bool) -> Reading:
    """Changes `accounting`, which the caller saves."""
    accounting.unit_parts = _unit_parts(site)
    tracker = RunTracker(accounting, site)
    tracker.drop_unreleased()
    workloads = workloads_of(site, accounting)
    accounting.setbacks = {key: each for key, each in accounting.setbacks.items() if each.until_s > site.at_s}
    ended_before = len(accounting.endings)
    tracker.advance(workloads)
    just_ended = {ending.job_id for ending in accounting.endings[ended_before:]}
    requests = Requests(site)
    line = Line(site, accounting, requests)
    for workload in workloads.values():
        line.add(workload)
    line.add_podless(just_ended)
    details = Details(
        site=site, accounting=accounting, workloads=workloads, waiters=line.waiters, replacements=line.replacements
    )
    accounted = {*details.waiters, *accounting.runs, *just_ended}
    accounting.endings += [
        EndedRun(job_id=job_id, state=JobState.CANCELLED, start_s=None, end_s=tracker.now_s, cards=[["", "", parts]])
        for job_id, parts in accounting.waiting.items()
        if job_id not in accounted
    ]
    accounting.endings = [each for each in accounting.endings if max(each.end_s, each.voided_s) >= (since_s or 0)]
    accounting.waiting = {job_id: each.parts for job_id, each in details.waiters.items()}
    known = {*accounting.waiting, *accounting.runs, *(ending.job_id for ending in accounting.endings)}
    accounting.terms = {job_id: declaration for job_id, declaration in accounting.terms.items() if job_id in known}
    accounting.read_s, accounting.cursor, accounting.listed_version = tracker.now_s, site.cursor, site.listed_version
    accounting.payers, accounting.claims_version, accounting.manager = site.payers, site.claims_version, site.manager
    jobs = [
        *(_ended(ending, accounting.terms[ending.job_id]) for ending in accounting.endings),
        *(_running(job_id, run, details, requests) for job_id, run in accounting.runs.items()),
        *(_waiting(job_id, each, details, enforcing) for job_id, each in details.waiters.items()),
    ]
    return Reading(at_s=site.at_s, nodes=[node.record for node in site.nodes.values()], jobs=jobs, details=details)


def _waiting(job_id: str, waiter: WaitingJob, details: Details, enforcing: bool) -> JobRecord:
    request, declaration, site = waiter.request, details.accounting.terms[job_id], details.site
    free = [pod for pod in waiter.pods if not pod.is_gated]
    reason = waiter.obstacle or next((pod.scheduler_says.rstrip(". ") for pod in free if pod.scheduler_says), "")
    is_out_of_reach = bool(free) and enforcing and not site.manager
    is_in_managers_queue = bool(site.manager) and not waiter.pods
    needs = Needs(
        **_declared_needs(declaration),
        node_count=request.node_count,
        slice_profile=request.profile,
        cpus_per_node=request.cpus_per_node,
        memory_gib_per_node=request.memory_gib_per_node,
        barred_nodes=list(request.barred_nodes) or (),
        scheduler_reason=reason or ("It has no gate, so the scheduler places it" if is_out_of_reach else ""),
        scheduler_blocks=(bool(waiter.obstacle) or is_out_of_reach) and not is_in_managers_queue,
    )
    holding = Holding(request.models[0] if request.models else "", waiter.parts)
    return _record(job_id, declaration, state=JobState.WAITING, holdings=(holding,), models=request.models, needs=needs)


def _running(job_id: str, run: Run, details: Details, requests: Requests) -> JobRecord:
    declaration, pods = details.accounting.terms[job_id], details.pods_in(run)
    is_governed = details.site.governs(pods[0].namespace)
    setback = details.accounting.setbacks.get(job_id, Backoff(until_s=0))
    main, *others = details.suspended_with(job_id)
    if is_governed and not run.stop_as:
        if main != job_id:
            details.shields[job_id] = f"It can be stopped only with the rest of job {main}."
        else:
            stopped = [*pods, *(pod for each in others for pod in details.pods_in(details.accounting.runs[each]))]
            if shield := _eviction_blocker(stopped, details.site) or setback.stop_refusal:
                details.shields[job_id] = shield
    profiles = {seat.profile for seat in run.seats.values()}
    most = max(Counter(seat.node for seat in run.seats.values()).values())
    request = requests.of(pods)  # Where a repack could move it.
    needs = Needs(
        **_declared_needs(declaration),
        node_count=request.node_count,
        barred_nodes=list(request.barred_nodes) or (),
        slice_profile=profiles.pop() if len(profiles) == 1 else "",
        cpus_per_node=ceil(most * max(pod.load.cpu_milli for pod in pods) / 1000),
        memory_gib_per_node=ceil(most * max(pod.load.memory_bytes for pod in pods) / GIB),
        unstoppable=not is_governed or job_id in details.shields,
        begun_s=run.begun_s,
    )
    held = _held(cards_of(run.seats.values()), run.funding)
    seen_until_s = max(run.start_s, details.accounting.read_s or 0)
    return _record(
        job_id, declaration, state=JobState.RUNNING, start_s=run.start_s, seen_until_s=seen_until_s, needs=needs, **held
    )


def _ended(ending: EndedRun, declaration: Declaration) -> JobRecord:
    held = _held(ending.cards, ending.funding)
    return _record(
        ending.job_id, declaration, state=JobState(ending.state), start_s=ending.start_s, end_s=ending.end_s, **held
    )


def _eviction_blocker(pods: Sequence[Pod], site: Site) -> str:
    """Why evicting all these pods would be refused. Suspending a Job would pass a budget by, so it counts there too."""
    covered: Counter[str] = Counter()
    for budget in site.disruption_budgets.get(pods[0].namespace, ()):
        selector = budget["spec"].get("selector")
        uids = [
            pod.uid for pod in pods if pod.phase == "Running" and not pod.is_leaving and selects(selector, pod.labels)
        ]
        covered.update(uids)
        if len(uids) > budget.get("status", {}).get("disruptionsAllowed", 0):
            return f"The disruption budget {budget['metadata']['name']} forbids evicting it."
    return "Two disruption budgets cover it, which forbids evicting it." if max(covered.values(), default=0) > 1 else ""


def _held(cards: list[Any], funding: list[Any] | None) -> dict[str, Any]:
    by_model: Counter[str] = Counter()
    for _, model, parts in cards:
        by_model[model] += parts
    return {
        "holdings": tuple(Holding(model, parts) for model, parts in by_model.items()),
        "nodes": tuple(node[:200] for node, _, _ in cards if node),
        "spots": tuple(Spot(node[:200], parts) for node, _, parts in cards if node),
        "funding": ((funding[0], funding[1]),) if funding else (),
    }


def _declared_needs(declaration: Declaration) -> dict[str, Any]:
    return {
        name: getattr(declaration, name) for name in ("wants_unfunded", "checkpoints", "requeueable", "same_domain")
    }


def _record(job_id: str, declaration: Declaration, **values: Any) -> JobRecord:
    copied = ("name", "account", "user", "submit_s", "job_class", "min_runtime_s", "time_limit_s", "priority")
    return JobRecord(job_id=job_id, **{name: getattr(declaration, name) for name in copied}, **values)


def _unit_parts(site: Site) -> dict[str, dict[str, int]]:
    found: dict[str, dict[str, int]] = {}
    for node in site.nodes.values():
        for resource in node.offers:
            by_model = found.setdefault(resource, {})
            by_model[node.record.model] = max(by_model.get(node.record.model, 0), node.unit_parts(resource))
    return found
