"""Each waiting job's AdminComment says why it waits. The words hold no figures, so that they seldom change."""

import re
from collections.abc import Iterator

from engine.decision import Waiting
from engine.reasons import ReasonCode
from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.slurm.declarations import declared_by
from scheduler_bridge.backends.slurm.facts import SlurmJob
from scheduler_bridge.backends.slurm.kinds import Kind, Rule
from scheduler_bridge.backends.slurm.planning.context import NEXT_IN_LINE, Context, job_update
from scheduler_bridge.backends.slurm.reading.node_records import MARK

WHY = {
    ReasonCode.NO_MATCHING_SPEC: "it would not fit even on an empty cluster",
    ReasonCode.QUOTA: "a spent budget or a cap of its project forbids it",
    ReasonCode.HEALTH: "it would fit but for sick or drained hardware",
    ReasonCode.TOPOLOGY: "too few cards are free under one switch",
    ReasonCode.FRAGMENTATION: "enough cards are free, but in the wrong shapes",
    ReasonCode.HIGHER_PRIORITY: "the cards are held by protected runs or go to better claims",
    ReasonCode.RESERVATION: "cards are being cleared or kept for the first job in line",
    ReasonCode.HELD: "it is on hold",
    ReasonCode.DEPENDENCY: "it depends on another job",
}


def comment_changes(context: Context) -> Iterator[Change]:
    blocks = {job.id: job.scheduler_reason for job in context.snapshot.waiting}
    wanted = [(job, _why(job, waiting, blocks.get(job.id, ""))) for job, waiting in context.line]
    for run in context.snapshot.running:
        if (job := context.site.jobs.get(run.job.id)) and job.runs:
            wanted.append((job, "" if run.funded else f"{MARK} runs unfunded, and can be preempted at once."))
    for job, comment in wanted:
        if job.admin_comment and not job.admin_comment.startswith(MARK):
            context.remarks[Rule.COMMENTS] = "A job that has the site's own AdminComment keeps it."
        elif comment != job.admin_comment:
            text = f"Note on job {job.id}: {comment.removeprefix(MARK).strip()}"
            text = text if comment else f"Clear the note on job {job.id}"
            yield job_update(Kind.COMMENT, job, text, "Users see it in Slurm.", Rule.COMMENTS, AdminComment=comment)


def _why(job: SlurmJob, waiting: Waiting, block: str) -> str:
    if waiting.reasons[0] is NEXT_IN_LINE:
        why = "it is next in line, and Slurm has yet to start it"
    else:
        code = re.match(r"[A-Za-z]{1,40}", block)  # Only Slurm's code, since the rest can name what users wrote.
        why = WHY.get(waiting.reasons[0].code) or f"of the Slurm rule {code[0] if code else 'that squeue shows'}"
    comment = f"{MARK} waits{'' if waiting.funded else ' unfunded'} because {why}."
    if not job.requeueable:
        comment += " It cannot be requeued, so preemption would end it."
    if declared_by(job.comment).has_fault:
        comment += " A word after gpufolio in its comment is not understood."
    return comment
