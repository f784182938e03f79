"""Puts a cycle's changes in order, the most urgent first."""

from collections.abc import Iterable, Iterator
from itertools import islice

from engine.actions import Action, Cordon, End, Preempt, SetFunding, Start, Uncordon
from scheduler_bridge.backends.base import Change, Plan, Situation
from scheduler_bridge.backends.kubernetes import names
from scheduler_bridge.backends.kubernetes.connection import Connection
from scheduler_bridge.backends.kubernetes.kinds import Kind
from scheduler_bridge.backends.kubernetes.operators import is_launcher
from scheduler_bridge.backends.kubernetes.planning import queues, stops
from scheduler_bridge.backends.kubernetes.planning.explanations import explanations
from scheduler_bridge.backends.kubernetes.planning.rules import rules_of
from scheduler_bridge.backends.kubernetes.planning.starts import Starts
from scheduler_bridge.backends.kubernetes.reading.controllers import Owners
from scheduler_bridge.backends.kubernetes.reading.pods import Pod
from scheduler_bridge.backends.kubernetes.reading.whole import Details
from scheduler_bridge.backends.wording import cause_text, change_for

RELEASED = "gpufolio is letting go of the cluster."


def plan(situation: Situation, connection: Connection, max_changes: int) -> Plan:
    details: Details = situation.reading.details
    site, starts = details.site, Starts(details)
    if site.manager:  # With no lease, the watchdog lifts whatever gates are left from before.
        return Plan(
            list(queues.mirror(details, situation, connection.resources)), rules_of(details, situation.snapshot.tree)
        )
    gated = [pod for pod in site.pods.values() if pod.is_gated and not pod.is_leaving]
    changes = [
        *starts.replacements(),
        *stops.resumptions(details),
        *stops.ignored_suspensions(details),
        *stops.overdue(details),
        *stops.withdrawals(details, situation.policy.grace_s),
        *_lifts((p for p in gated if not site.governs(p.namespace)), "Its namespace is not opted in."),
        *_lifts(_needlessly_gated(gated, details), "It takes no GPU of its own."),
        *_fundings(details),
        *filter(None, (_change_for(action, details, starts) for action in situation.decision.actions)),
    ]
    room = max(0, min(connection.max_explanations, max_changes - len(changes)))
    return Plan(
        [*changes, *islice(explanations(details, situation.decision), room)], rules_of(details, situation.snapshot.tree)
    )


def plan_release(details: Details) -> Iterator[Change]:
    site = details.site
    if site.is_gating:
        yield Change(kind=Kind.GIVE_UP, text="Stop gating new pods", reason=RELEASED)
    yield from _lifts((pod for pod in site.pods.values() if pod.is_gated and not pod.is_leaving), RELEASED)
    yield from stops.resumptions(details, at_once=True)
    for job_id, run in details.accounting.runs.items():
        if not run.is_funded:
            yield stops.funding_change(job_id, True, "It can no longer be preempted.", details)
    if told := [[job.path, job.uid] for job in site.jobs.values() if names.WAITING in job.annotations]:
        data = {"annotations": {names.WAITING: None}, "objects": told}
        yield Change(kind=Kind.EXPLAIN, text="Remove the reasons for waiting from Jobs", reason=RELEASED, data=data)
    for name, node in site.nodes.items():
        if node.has_our_marks:
            yield change_for(Uncordon(node_id=name, cards=tuple(range(node.record.gpus))))
    for queue in site.queues:
        yield from queues.restoration(site, queue)


def _change_for(action: Action, details: Details, starts: Starts) -> Change | None:
    match action:
        case Start():
            return starts.change_for(action)
        case Preempt() | End():
            return stops.stop_for(action, details)
        case SetFunding() if action.job_id in details.accounting.runs and not _cannot_be_stopped(
            action.job_id, details
        ):
            return stops.funding_change(action.job_id, action.funded, cause_text(action.cause), details)
        case Cordon() | Uncordon():
            return change_for(action)
    return None


def _cannot_be_stopped(job_id: str, details: Details) -> bool:
    namespace = details.pods_in(details.accounting.runs[job_id])[0].namespace
    return job_id in details.shields or not details.site.governs(namespace)


def _fundings(details: Details) -> Iterator[Change]:
    """Only what can be preempted is free."""
    for job_id, run in details.accounting.runs.items():
        if run.stop_as:
            continue
        if _cannot_be_stopped(job_id, details):
            if not run.is_funded:
                why = details.shields.get(job_id, "Its namespace is no longer opted in.")
                yield stops.funding_change(job_id, True, f"{why} A run that cannot be preempted pays.", details)
        elif run.is_funded and run.was_released and details.accounting.terms[job_id].wants_unfunded:
            yield stops.funding_change(job_id, False, "It asked to run unfunded, and can be preempted again.", details)


def _needlessly_gated(gated: list[Pod], details: Details) -> Iterator[Pod]:
    """An MPIJob's launcher stays gated until its workers have their cards."""
    site, runs = details.site, details.accounting.runs
    owners = Owners(site.jobs)
    waiting = {w.workload.job.uid for w in details.waiters.values() if w.workload.job and w.workload.id not in runs}
    for pod in gated:
        if site.governs(pod.namespace) and not (pod.wants_gpus or pod.awaits_claim):
            root = owners.root_of(pod) if is_launcher(pod.labels) else None
            if not (root and root.uid in waiting):
                yield pod


def _lifts(pods: Iterable[Pod], reason: str) -> Iterator[Change]:
    for pod in pods:
        text = f"Lift the gate of the pod {pod.namespace}/{pod.name}"
        yield Change(kind=Kind.LIFT, text=text, reason=reason, data={"pods": [{"path": pod.path, "uid": pod.uid}]})
