"""What a job that does not wait is doing, and what stopped it."""

from assistant.answer import Answer, job_link
from assistant.asker import Asker
from budgets.models import Line
from budgets.refunds import refunds_with
from budgets.statements.unfunded import unfunded_price
from common import clock
from common.templatetags.figures import hours, span, when
from engine.actions import Cause
from scheduler_bridge.backends.wording import cause_text
from scheduler_bridge.models import Job, Run
from scheduler_bridge.records import JobState
from scheduler_bridge.state.protections import Protections

CUT_SHORT = (JobState.PREEMPTED, JobState.REQUEUED, JobState.NODE_FAILED, JobState.TIMEOUT, JobState.FAILED)
_ENDINGS = {
    JobState.NODE_FAILED: "was killed by a hardware failure",
    JobState.TIMEOUT: "reached its time limit",
    JobState.FAILED: "failed by itself, and its own log should say why,",
    JobState.CANCELLED: "was cancelled, and not by gpufolio,",
    JobState.PREEMPTED: "was preempted by the scheduler, which recorded no reason,",
    JobState.REQUEUED: "was requeued, and not by gpufolio,",
}


def status_of(asker: Asker, job: Job) -> Answer:
    """Of a job that does not wait."""
    run = job.runs.order_by("-start_s").first()
    if job.state == JobState.RUNNING and run:
        where = f" on {', '.join(run.node_names[:4])}" if run.nodes else ""
        lines = [
            f"{job} is not waiting: it has been running{where} since {when(run.start_s)}.",
            protection_of(job, run),
        ]
    elif run and (run.stop_cause or run.state in CUT_SHORT):
        return why_stopped(asker, job)
    else:
        lines = [f"{job} is not waiting: its state is {job.get_state_display()}, since {when(job.last_s)}."]
    return Answer(lines=[line for line in lines if line], links=[job_link(job)], job=job)


def why_stopped(asker: Asker, job: Job) -> Answer:
    stops = [
        run
        for run in job.runs.order_by("-start_s")
        if (run.stop_cause and run.state != JobState.COMPLETED) or run.state in _ENDINGS
    ]
    now = f"It is {job.get_state_display()} now." if job.state in (JobState.WAITING, JobState.RUNNING) else ""
    if not stops:
        lines = [f"{job} has not been preempted or stopped. {now or f'Its state is {job.get_state_display()}.'}"]
        return Answer(lines=lines, links=[job_link(job)], job=job)
    run, links = stops[0], [job_link(job)]
    if run.end_s is None:
        lines = [f"{job} has been told to stop by {when(run.stop_deadline_s)}. {cause_text(run.stop_cause)}"]
    elif run.stop_cause and run.state != JobState.NODE_FAILED:
        verb = "moved" if run.stop_cause == Cause.REPACK else "preempted" if run.stopped_for_id else "stopped"
        lines = [
            f"{job} was {verb} at {when(run.end_s)}, after {span(run.end_s - run.start_s)}. "
            f"{cause_text(run.stop_cause)}"
        ]
    else:
        lines = [f"{job} {_ENDINGS[JobState(run.state)]} at {when(run.end_s)}, after {span(run.end_s - run.start_s)}."]
    if run.stopped_for_id:
        other = asker.jobs().filter(pk=run.stopped_for_id).first()
        lines.append(f"The cards went to job {other.job_id}." if other else "The cards went to another project's job.")
        links += [job_link(other)] if other else []
    entries = refunds_with(f"failure:{run.pk}") | refunds_with(f"repack:{run.pk}")
    if refunded := sum(line.gpu_seconds for line in Line.objects.filter(node__in=asker.tree(), entry__in=entries)):
        lines.append(f"Its project was refunded {hours(refunded)} GPU-hours.")
    lines += [f"It has been cut short {len(stops)} times in all."] if len(stops) > 1 else []
    suggestions = ["When will it start again?"] if job.state == JobState.WAITING else []
    return Answer(lines=[*lines, *filter(None, [now])], links=links, suggestions=suggestions, job=job)


def protection_of(job: Job, run: Run) -> str:
    if run.stop_cause:
        return f"It has been told to stop by {when(run.stop_deadline_s)}. {cause_text(run.stop_cause)}"
    if job.cluster.mode != job.cluster.Mode.ENFORCE:
        return ""
    if not run.is_funded:
        return f"It runs unfunded: it is {unfunded_price()}, and can be preempted at any time."
    if job.job_class == "serving":
        return "It is serving: within its project's approved cap, it is never preempted."
    until_s = run.protected_from_s(job) + Protections(job.cluster, clock.now_s()).promised_s(job)
    if until_s > clock.now_s():
        return f"It is funded, and protected until {when(until_s)}."
    return f"It is funded. Its protection ended at {when(until_s)}, so it runs on until a better claim needs the cards."
