"""Moves waiting jobs to the borrowed QOS and back, and holds them under `stop`.

A hold is a begin time that the loop keeps pushing on. Unlike Slurm's own hold, it lifts if the loop dies.
"""

from collections.abc import Iterator
from typing import Any

from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.slurm.facts import Site, SlurmJob
from scheduler_bridge.backends.slurm.kinds import Kind, Rule
from scheduler_bridge.backends.slurm.notes import Notes
from scheduler_bridge.backends.slurm.planning.context import Context, job_update
from scheduler_bridge.backends.slurm.programs import is_plain


def funding_changes(context: Context) -> Iterator[Change]:
    own, notes = context.qoses, context.notes
    if not all(map(context.owns, own)):
        return
    for job, waiting in context.line:
        fields: dict[str, Any] = {}
        if waiting.funded and job.qos == own.borrowed:
            fields["QOS"] = funded_qos(job, context.site, notes)
        elif not waiting.funded and job.qos not in own and is_plain(job.qos) and _may_borrow(context, job):
            fields["QOS"] = own.borrowed
        stops = not waiting.funded and context.stops_when_spent(job)
        if stops and (job.begin_s or 0) < context.now_s + context.connection.hold_s // 2:
            fields["StartTime"] = context.now_s + context.connection.hold_s
        elif not stops and notes.holds_back(job, context.now_s):
            fields["StartTime"] = own_begin_s(job, notes, context.now_s)
        if fields:
            yield job_update(Kind.FUNDING, job, *_words(context, job, waiting.funded, stops), Rule.SPENT, **fields)


def funded_qos(job: SlurmJob, site: Site, notes: Notes) -> str:
    """The QOS that it came from, or else the one that a plain sbatch would get."""
    if notes.former_qos.get(job.family) in site.qoses:
        return notes.former_qos[job.family]
    for each in site.associations:
        if (each.account, each.user) == (job.account, job.user):
            usable = each.qoses - {*notes.made_qoses}
            return each.default_qos or ("normal" if "normal" in usable else min(usable, default="normal"))
    return "normal"


def own_begin_s(job: SlurmJob, notes: Notes, now_s: int) -> int:
    begin_s = notes.holds[job.family]["begin_s"]
    return begin_s if begin_s > now_s else 0


def _may_borrow(context: Context, job: SlurmJob) -> bool:
    """Slurm would let an admin move it to a QOS that its partition refuses, and it would never start."""
    return all(context.site.allows(name, context.qoses.borrowed) for name in job.partition.split(","))


def _words(context: Context, job: SlurmJob, funded: bool, stops: bool) -> tuple[str, str]:
    if funded:
        return f"Fund job {job.id} again", "Its project has budget for it."
    if job.account not in context.projects:
        return f"Let job {job.id} wait unfunded", "Its account maps to no project."
    spent = "Its project's budget is spent, or committed to running jobs"
    if not stops:
        return f"Let job {job.id} wait unfunded", f"{spent}."
    verb = "Renew the hold on" if context.notes.holds_back(job, context.now_s) else "Hold"
    return f"{verb} job {job.id}", f"{spent}, and the project does not borrow."
