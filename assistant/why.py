"""What `why` and its API route give."""

from math import inf
from typing import Any

from assistant.asker import Asker
from assistant.explaining.explanation import Explanation, NotWaiting
from assistant.job_status import status_of
from common.errors import Refused
from engine.advice.changes import Change
from scheduler_bridge.clusters import find_cluster
from scheduler_bridge.models import Job
from scheduler_bridge.repacks.models import Repack
from scheduler_bridge.state.start_wording import iso_time, start_json


class NoSuchJob(Refused):
    code = "not_found"
    status = 404


def find_job(asker: Asker, job_id: str, cluster: str = "") -> Job:
    """The newest with that id. Of an array's tasks, or with no cluster given, one that waits comes first."""
    newest = {(job.cluster_id, job.job_id): job for job in reversed(jobs_with_id(asker, job_id, cluster))}.values()
    waiting = [job for job in newest if job.state == "waiting"]
    waiting.sort(key=lambda job: (job.place or inf, job.submit_s, job.pk), reverse=True)  # The last of each is kept.
    among = waiting or sorted(newest, key=lambda job: job.state == "running")
    return only_job(list({job.cluster_id: job for job in among}.values()), job_id, cluster)


def jobs_with_id(asker: Asker, job_id: str, cluster: str) -> list[Job]:
    """The newest first. Asked to sort them, SQLite would go through all the cluster's jobs in that order."""
    jobs = asker.jobs().named(job_id.strip())
    found = jobs.filter(cluster=find_cluster(cluster)) if cluster else jobs
    return sorted(found, key=lambda job: (job.submit_s, job.pk), reverse=True)


def only_job(candidates: list[Job], job_id: str, cluster: str) -> Job:
    if not candidates:
        raise NoSuchJob(
            f'There is no job "{job_id[:100]}"{f" on {cluster}" if cluster else ""} that you can see.', field="job"
        )
    if len(candidates) > 1:
        names = ", ".join(sorted(job.cluster.name for job in candidates))
        raise Refused(f"There is a job {job_id} on each of: {names}. Name the cluster.", field="cluster")
    return candidates[0]


def why_report(asker: Asker, job: Job, *, remedies: bool = False) -> dict[str, Any]:
    report = {"job": job.job_id, "cluster": job.cluster.name, "state": job.state}
    try:
        explanation = Explanation(asker, job, remedies=remedies)
    except NotWaiting:
        status = status_of(asker, job)
        nothing = dict.fromkeys(("scheduler_reason", "place", "as_of", "start", "repack", "tried_at"))
        said = {"answer": status.text, "links": [link._asdict() for link in status.links]}
        return {**report, "reasons": [], "remedies": [], "chances": [], "ahead": [], **nothing, **said}
    tried = explanation.tried
    return {
        **report,
        "reasons": [
            {
                "code": str(reason.code),
                "text": reason.text,
                "kind": str(reason.nature),
                "check": reason.verdict and str(reason.verdict),
                "facts": reason.facts,
            }
            for reason in explanation.reasons
        ],
        "remedies": [
            _change(remedy.change) | {"text": text, "start": iso_time(remedy.start_s), "funded": remedy.funded}
            for remedy, text in zip(tried.remedies if tried else (), explanation.remedies, strict=True)
        ],
        "chances": [
            _change(chance.change) | {"text": text, "start": start_json(chance.estimate)}
            for chance, text in zip(tried.chances if tried else (), explanation.chances, strict=True)
        ],
        "tried_at": iso_time(tried.as_of_s) if tried else None,
        "ahead": [other.job_id for other in explanation.ahead],
        "scheduler_reason": job.needed.scheduler_reason or None,
        "place": explanation.place,
        "as_of": iso_time(explanation.now_s),
        "start": start_json(explanation.estimate),
        "repack": explanation.repack and _repack(explanation.repack, asker),
        "answer": "\n".join(explanation.lines()),
        "links": [link._asdict() for link in explanation.links],
    }


def _change(change: Change) -> dict[str, Any]:
    values = {"gpus": change.cards, "model": change.model, "runtime_s": change.runtime_s, "gpu_hours": change.gpu_hours}
    return {"kind": str(change.kind)} | {name: value for name, value in values.items() if value}


def _repack(repack: Repack, asker: Asker) -> dict[str, Any]:
    from scheduler_bridge.repacks.serializers import RepackSerializer  # Slow to load, and seldom needed.

    return RepackSerializer(repack, context={"user": asker.user}).data
