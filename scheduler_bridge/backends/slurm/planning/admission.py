"""Sends jobs through the gate, and takes them out again. Each is one write, so that no job is left half admitted."""

from collections.abc import Iterator
from typing import Any

from engine.memory import Promise
from engine.units import MINUTE_S
from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.slurm.facts import SlurmJob
from scheduler_bridge.backends.slurm.kinds import Kind, Rule
from scheduler_bridge.backends.slurm.notes import Refusal
from scheduler_bridge.backends.slurm.planning.comments import RUNS_UNFUNDED, may_comment, waiting_comment
from scheduler_bridge.backends.slurm.planning.context import Context, job_update
from scheduler_bridge.backends.slurm.planning.funding import asked_qos
from scheduler_bridge.backends.slurm.planning.gate import Gate

LONGEST_PATIENCE_S = 5 * MINUTE_S
BACKOFF, MOST_BACKOFFS = 4, 3


def admitting_changes(context: Context, gate: Gate) -> Iterator[Change]:
    for admission in gate.admissions.values():
        job = admission.job
        # Nodes are excluded rather than required, since a required node would stay so after a requeue.
        fields = _differing(context, job, gate.name, gate.nodes - admission.nodes, admission.qos)
        if fields and not admission.funded and may_comment(job):
            fields["AdminComment"] = RUNS_UNFUNDED
        if fields:
            text = f"Let job {job.id} start on {', '.join(sorted(admission.nodes))}"
            reason = "Its turn has come." if admission.funded else "It runs unfunded until the cards are needed."
            yield job_update(Kind.ADMIT, job, text, reason, Rule.RESERVATIONS, **fields, funded=admission.funded)


def standing_promises(context: Context, gate: Gate) -> list[Promise]:
    """Slurm starts a job only when the last run's epilog is over, which may take several cycles."""
    return [
        Promise(job_id=key, spots=each.spots, funded=each.funded, expected_start_s=context.now_s)
        for key, each in gate.admissions.items()
        if each.victims_left
    ]


def barring_changes(context: Context, gate: Gate) -> Iterator[Change]:
    """Keeps every other waiting job out of the gate, and out of the pools that its project may not use."""
    for job, waiting in context.line:
        if job.id in gate.admissions:
            continue
        own = context.as_submitted(job)
        qos = asked_qos(context, job) if job.qos == context.qoses.backfill else job.qos
        fields = _differing(context, job, ",".join(own.reservations), frozenset(), qos)
        if fields.keys() == {"ExcNodeList"} and context.forbidden_nodes(job):
            text, reason = f"Keep job {job.id} to its project's pools", "Its project may use only some."
            yield job_update(Kind.BAR, job, text, reason, Rule.POOLS, **fields)
        elif fields.keys() == {"ExcNodeList"} and (project := context.projects.get(job.account)) and project.earmarks:
            text, reason = (
                f"Let job {job.id} start on any model",
                "Its project would pay for it on all of them, or none.",
            )
            if context.unpaid_nodes(job):
                text, reason = f"Keep job {job.id} to its project's models", "Its budget is good for only some."
            yield job_update(Kind.BAR, job, text, reason, Rule.SPENT, **fields)
        elif fields:
            if job.admin_comment == RUNS_UNFUNDED:
                fields["AdminComment"] = waiting_comment(context, job, waiting)
            text, reason = f"Put job {job.id} back in line", "The nodes that it was sent to are no longer kept for it."
            yield job_update(Kind.BAR, job, text, reason, Rule.RESERVATIONS, **fields)


def note_refusals(context: Context, gate: Gate) -> None:
    """A job that Slurm will not start must not keep its nodes idle, so it is left to Slurm for longer each time."""
    notes, now_s = context.notes, context.now_s
    patience_s = min(context.policy.promise_timeout_s, LONGEST_PATIENCE_S)
    runs = sorted((job for job in context.site.queue if job.runs), key=lambda job: job.start_s or 0)
    started_s = {job.family: job.start_s or 0 for job in runs}  # The latest of each array.
    notes.refusals = {key: each for key, each in notes.refusals.items() if started_s.get(key, 0) <= each["since_s"]}
    free_for = {each.job.family for each in gate.admissions.values() if each.victims_left and not notes.is_gate_refused}
    notes.starting = {key: max(notes.starting.get(key, now_s), started_s.get(key, 0)) for key in free_for}
    refused = {family for family, since_s in notes.starting.items() if now_s > since_s + patience_s}
    refused.update(job.family for job in gate.shut_out)
    # Slurm names some of a job's limits only once it has nodes for it.
    for job, _ in context.line:
        if context.is_in_gate(job) and context.blocks.get(job.id, "") not in ("", "BeginTime"):
            refused.add(job.family)
    for family in refused:
        last = notes.refusals.get(family, Refusal(count=0, since_s=0, until_s=0))
        if last["until_s"] <= now_s:
            until_s = now_s + patience_s * BACKOFF ** min(last["count"], MOST_BACKOFFS)
            notes.refusals[family] = Refusal(count=last["count"] + 1, since_s=now_s, until_s=until_s)


def _differing(context: Context, job: SlurmJob, reservation: str, kept: frozenset[str], qos: str) -> dict[str, Any]:
    """`kept` are nodes of the gate that are kept for other jobs."""
    # Slurm would refuse to exclude every node. Such a job is held instead.
    forbidden = () if context.has_no_pool(job) else context.forbidden_nodes(job)
    excluded = {*context.as_submitted(job).excluded_nodes, *kept, *forbidden, *context.unpaid_nodes(job)}
    fields: dict[str, Any] = {} if qos == job.qos else {"QOS": qos}
    if excluded != set(job.excluded_nodes):
        fields["ExcNodeList"] = sorted(excluded)
    if reservation != ",".join(job.reservations):
        fields["Reservation"] = reservation
    return fields
