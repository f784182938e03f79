"""Each waiting job's AdminComment says why it waits. The words hold no figures, so that they seldom change."""

import re
from collections.abc import Container, Iterator

from engine.decision import Waiting
from engine.reasons import ReasonCode
from engine.units import MINUTE_S
from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.slurm.declarations import declared_by
from scheduler_bridge.backends.slurm.facts import SlurmJob
from scheduler_bridge.backends.slurm.kinds import Kind, Rule
from scheduler_bridge.backends.slurm.planning.context import Context, job_update
from scheduler_bridge.backends.slurm.reading.node_records import MARK

# The other reasons of a job that only waits its turn change by the minute. This stays true when it runs, too.
IN_TURN = f"{MARK} takes its turn by the share of its project."
RUNS_UNFUNDED = f"{MARK} runs unfunded, and can be preempted at once."
WHY = {
    ReasonCode.NO_MATCHING_SPEC: "it would not fit even on an empty cluster",
    ReasonCode.QUOTA: "a spent budget, a cap or the pools of its project forbid it",
    ReasonCode.HEALTH: "it would fit but for sick or drained hardware",
    ReasonCode.HELD: "it is on hold",
    ReasonCode.DEPENDENCY: "it depends on another job",
}
WHY_UNFUNDED = {  # By a fact that the reason has.
    "member_balance": "its owner has reached their cap in the project",
    "unpaid_models": "the budget of its project is not good for these models",
}
REQUEUE_PAUSE_S = 3 * MINUTE_S  # Slurm keeps a requeued job from starting for about two minutes.


def comment_changes(context: Context, skipped: Container[str]) -> Iterator[Change]:
    wanted = []
    for run in context.snapshot.running:
        if (job := context.site.jobs.get(run.job.id)) and job.runs and context.steers(job):
            lasting = job.admin_comment if job.admin_comment.startswith(IN_TURN) else ""
            wanted.append((job, lasting if run.funded else RUNS_UNFUNDED))
    wanted += [(job, waiting_comment(context, job, waiting)) for job, waiting in context.line if job.id not in skipped]
    # When not all can be written, the comments that tell the most go first.
    for job, comment in sorted(wanted, key=lambda pair: pair[1] == IN_TURN and not pair[0].admin_comment):
        if not may_comment(job):
            context.remarks[Rule.COMMENTS] = "A job that has the site's own AdminComment keeps it."
        elif comment != job.admin_comment:
            text = f"Note on job {job.id}: {comment.removeprefix(MARK).strip()}"
            text = text if comment else f"Clear the note on job {job.id}"
            yield job_update(Kind.COMMENT, job, text, "Users see it in Slurm.", Rule.COMMENTS, AdminComment=comment)


def may_comment(job: SlurmJob) -> bool:
    return not job.admin_comment or job.admin_comment.startswith(MARK)


def waiting_comment(context: Context, job: SlurmJob, waiting: Waiting) -> str:
    why = WHY.get(waiting.reasons[0].code) or _slurms_rule(context, job)
    if not waiting.funded and waiting.reasons[0].code not in WHY.keys() - {ReasonCode.QUOTA}:
        why = next((text for each in waiting.reasons for fact, text in WHY_UNFUNDED.items() if fact in each.facts), why)
    if not waiting.funded:
        comment = f"{MARK} waits unfunded because {why or 'funded work goes first'}."
    else:
        comment = f"{MARK} waits because {why}." if why else IN_TURN
    if not job.requeueable:
        comment += " It cannot be requeued, so preemption would end it."
    if declared_by(job.comment).has_fault:
        comment += " A word after gpufolio in its comment is not understood."
    return comment


def _slurms_rule(context: Context, job: SlurmJob) -> str:
    block = context.blocks.get(job.id, "")
    if not block or (block == "BeginTime" and (job.begin_s or 0) < context.now_s + REQUEUE_PAUSE_S):
        return ""
    code = re.match(r"[A-Za-z]{1,40}", block)  # Only Slurm's code, since the rest can name what users wrote.
    return f"of the Slurm rule {code[0] if code else 'that squeue shows'}"
