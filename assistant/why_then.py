"""What `why --at` and its API route give: why a job waited at a past time."""

from typing import Any

from assistant.answer import ITEM, Link, job_link
from assistant.asker import Asker
from assistant.explaining.explanation import open_facts
from assistant.why import jobs_with_id, only_job
from common.database import consistent_read
from common.links import moment_address
from common.templatetags.figures import span, when
from engine.advice.reasons import NATURES
from scheduler_bridge.models import Job
from scheduler_bridge.models.jobs import ACTIVE_STATES
from scheduler_bridge.state.moments import Moment, PastWait, past_time_s
from scheduler_bridge.state.reason_wording import reason_text
from scheduler_bridge.state.start_wording import iso_time


def why_then_report(asker: Asker, job_id: str, cluster: str, at: str) -> dict[str, Any]:
    """It has the fields of `why`. Nothing is tried on the past, so it has no checks, remedies or estimates."""
    at_s = past_time_s(at)
    with consistent_read():
        job = _job_then(asker, job_id, cluster, at_s)
        moment = Moment(job.cluster, at_s)
        then = moment.past.jobs.get(job.pk)
        is_waiting = job.pk in moment.past.waiting_since_s
        wait = next(wait for wait in moment.waits if wait.job.pk == job.pk) if is_waiting else None
        started_s = job.runs.filter(start_s__gt=at_s).order_by("start_s").values_list("start_s", flat=True).first()
        lines = _waited(asker, moment, wait, started_s) if wait else [_did_not_wait(moment, job)]
        links = [Link(f"{job.cluster} at that time", moment_address(at_s, cluster=job.cluster.name)), job_link(job)]
    return {
        "job": job.job_id,
        "cluster": job.cluster.name,
        "state": then.state if then else None,
        "reasons": [
            {
                "code": str(reason.code),
                "text": reason_text(reason),
                "kind": str(NATURES[reason.code]),
                "check": None,
                "facts": open_facts(reason.facts),
            }
            for reason in (wait.reasons if wait else ())
        ],
        "source": wait.source if wait else None,
        "scheduler_reason": (wait.job.needed.scheduler_reason or None) if wait and wait.recorded_s else None,
        "place": wait.place if wait else None,
        "as_of": iso_time(at_s),
        "started": iso_time(started_s),
        "start": None,
        "repack": None,
        "tried_at": None,
        "ahead": [],
        "remedies": [],
        "chances": [],
        "answer": "\n".join(lines),
        "links": [link._asdict() for link in links],
    }


def _job_then(asker: Asker, job_id: str, cluster: str, at_s: int) -> Job:
    """Ids come round again, so on each cluster it is the last that had been submitted, or else the first."""
    jobs = jobs_with_id(asker, job_id, cluster)
    on_cluster = {job.cluster_id: job for job in jobs}
    on_cluster |= {job.cluster_id: job for job in reversed(jobs) if job.submit_s <= at_s}
    alive = [j for j in on_cluster.values() if j.submit_s <= at_s and (at_s < j.last_s or j.state in ACTIVE_STATES)]
    return only_job(alive or list(on_cluster.values()), job_id, cluster)


def _waited(asker: Asker, moment: Moment, wait: PastWait, started_s: int | None) -> list[str]:
    job, waited = wait.job, span(moment.at_s - wait.since_s)
    lines = [f"At {when(moment.at_s)}, job {job.job_id} had waited {waited} on {moment.cluster}. {wait.text}"]
    if wait.recorded_s is not None:
        lines.append(f"That was recorded at {when(wait.recorded_s)}.")
    elif wait.reasons:
        lines.append("No reason was recorded, so the engine was asked about the rebuilt cluster.")
    if wait.behind and asker.jobs().filter(pk=wait.behind.pk).exists():
        lines.append(f"The job at the head of the line was {wait.behind.job_id}.")
    if others := wait.reasons[1:]:
        lines += ["Also:", *(ITEM + reason_text(reason) for reason in others)]
    outcome = f"It started at {when(started_s)}." if started_s else "It has not started since."
    return [*lines, f"It was number {wait.place:,} in line. {outcome}", *moment.caveats()]


def _did_not_wait(moment: Moment, job: Job) -> str:
    if run := next((run for run in moment.past.runs if run.job_id == job.pk), None):
        instead = f"it had been running since {when(run.start_s)}"
    elif moment.at_s < job.submit_s:
        instead = f"it was submitted only at {when(job.submit_s)}"
    else:
        instead = f"its last record is of {when(job.last_s)}"
    return f"{job} was not waiting at {when(moment.at_s)}: {instead}."
