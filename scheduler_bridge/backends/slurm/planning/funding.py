"""Moves waiting jobs to the borrowed QOS and back, and holds them under `stop`.

A hold is a begin time that the loop keeps pushing on. Unlike Slurm's own hold, it lifts if the loop dies.
"""

from collections.abc import Container, Iterator
from typing import Any

from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.slurm.facts import Site, SlurmJob, listed
from scheduler_bridge.backends.slurm.kinds import Kind, Rule
from scheduler_bridge.backends.slurm.limits import limits_in
from scheduler_bridge.backends.slurm.notes import Notes
from scheduler_bridge.backends.slurm.planning.context import Context, job_update
from scheduler_bridge.backends.slurm.planning.qos_limits import is_within
from scheduler_bridge.backends.slurm.programs import is_plain


def funding_changes(context: Context, admitted: Container[str]) -> Iterator[Change]:
    """A job that is being admitted gets its QOS with its admission."""
    own, notes = context.qoses, context.notes
    if not all(map(context.owns, own)):
        return
    for job, waiting in context.line:
        fields: dict[str, Any] = {}
        if job.id not in admitted and waiting.funded and job.qos == own.borrowed:
            fields["QOS"] = asked_qos(context, job)
        elif job.id not in admitted and not waiting.funded and job.qos not in own:
            fields = {"QOS": own.borrowed} if may_move(context, job, own.borrowed) else {}
        no_pool = context.has_no_pool(job)
        stops = no_pool or (job.id not in admitted and not waiting.funded and context.stops_when_spent(job))
        if stops and (job.begin_s or 0) < context.now_s + context.connection.hold_s // 2:
            fields["StartTime"] = context.now_s + context.connection.hold_s
        elif not stops and notes.holds_back(job, context.now_s):
            fields["StartTime"] = own_begin_s(job, notes, context.now_s)
        if no_pool and "StartTime" in fields:
            reason = "Its project may use none of the pools that it could run in."
            yield job_update(Kind.FUNDING, job, f"Hold job {job.id}", reason, Rule.POOLS, **fields)
        elif fields:
            yield job_update(Kind.FUNDING, job, *_words(context, job, waiting.funded, stops), Rule.SPENT, **fields)


def funded_qos(job: SlurmJob, site: Site, notes: Notes) -> str:
    """The QOS that it came from, or else the one that a plain sbatch would get."""
    lasting = site.qoses.keys() - notes.made_qoses
    if former := [name for name in listed(notes.former_qos.get(job.family, "")) if name in lasting]:
        return ",".join(former)
    users = [each for each in site.users_in.get(job.account, ()) if each.user == job.user]
    own = min(users, key=lambda each: (each.partition != job.partition, each.partition), default=None)
    return own.plain_qos(notes.made_qoses) if own else "normal"


def asked_qos(context: Context, job: SlurmJob) -> str:
    """The QOS that it would have if gpufolio had not moved it."""
    own = context.qoses
    if job.qos not in own.assigned:
        return job.qos
    asked_for_free = context.notes.former_qos.get(job.family) == own.free
    return own.free if asked_for_free else funded_qos(job, context.site, context.notes)


def own_begin_s(job: SlurmJob, notes: Notes, now_s: int) -> int:
    begin_s = notes.holds[job.family]["begin_s"]
    return begin_s if begin_s > now_s else 0


def may_move(context: Context, job: SlurmJob, qos: str) -> bool:
    """Slurm would let an admin move it to a QOS that its partition or its size rules out, and it would never start."""
    allowed = all(context.site.allows(name, qos) for name in job.partition.split(","))
    allowed = allowed and all(map(is_plain, job.qos.split(","))) and context.owns(qos)
    limits = [limits_in(context.site.qoses.get(qos, {}))]
    if qos in context.qoses.assigned:  # It may be made, or get its limits, only in this cycle.
        limits.append(context.site_limits.for_unfunded()[0])
    return allowed and all(is_within(job, each) for each in limits)


def _words(context: Context, job: SlurmJob, funded: bool, stops: bool) -> tuple[str, str]:
    if funded:
        return f"Fund job {job.id} again", "Its project has budget for it."
    if job.account not in context.projects:
        return f"Let job {job.id} wait unfunded", "Its account maps to no project."
    spent = "Its project's budget is spent, or committed to running jobs"
    if (project := context.projects[job.account]).earmarks or job.user in project.member_balances:
        spent = "What its owner may spend on its models is spent, or committed to running jobs"
    if not stops:
        return f"Let job {job.id} wait unfunded", f"{spent}."
    verb = "Renew the hold on" if context.notes.holds_back(job, context.now_s) else "Hold"
    return f"{verb} job {job.id}", f"{spent}, and the project does not borrow."
