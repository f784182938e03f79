"""Which job a query is about, when it gives an id, a name or only a description."""

from collections.abc import Callable, Collection
from dataclasses import replace

from django.db.models import F, Max, Q, QuerySet

from assistant.answer import ITEM, Answer, job_link
from assistant.asked import Asked
from assistant.job_status import CUT_SHORT
from assistant.query import KEY_MARK, LATEST, ME
from common.errors import Refused
from common.templatetags.figures import cards
from scheduler_bridge.models import Job, Run
from scheduler_bridge.models.jobs import ACTIVE_STATES
from scheduler_bridge.records import JobState

LISTED = 8


def for_one_job(asked: Asked, about: Callable[[Job], Answer], states: Collection[str] = ACTIVE_STATES) -> Answer:
    """With no job named, it is the one in `states` that fits the query. If several do, each gets a line."""
    if asked.query.job:
        return replace(about(job := _named(asked, states)), job=job)
    jobs = in_state(asked.jobs(), asked.query.state) if asked.query.state else asked.jobs().filter(state__in=states)
    if not (asked.query.user or asked.query.project or asked.query.gpus or asked.query.model):
        raise Refused("Which job? Give me its id, or say whose it is.")
    found = list(jobs.order_by(F("place").asc(nulls_last=True), "-submit_s")[:LISTED])
    if len(found) == 1:
        return replace(about(found[0]), job=found[0])
    if found:
        lines = [f"{jobs.count():,} jobs fit. Name one for the full answer.", *(ITEM + line_of(job) for job in found)]
        return Answer(lines=lines, links=[job_link(job) for job in found])
    none = no_such_job(asked, f"is {asked.query.state or ' or '.join(states)}")
    if latest := asked.jobs().order_by("-submit_s", "-pk").first():
        none.lines.append(f"The latest is {line_of(latest)}")
        none.links.append(job_link(latest))
    return none


def last_stopped(asked: Asked) -> Job | None:
    runs = Run.objects.filter(job__in=asked.jobs(), end_s__isnull=False)
    if asked.query.state == JobState.PREEMPTED:
        runs = runs.preempted()
    elif asked.query.state in ("", "stopped"):
        runs = runs.filter(Q(state__in=(*CUT_SHORT, JobState.CANCELLED)) | Q(stop_cause__gt=""))
    else:
        runs = runs.filter(state__in=states_of(asked.query.state))
    if period := asked.period:
        runs = runs.filter(end_s__gte=period.start_s, end_s__lt=period.end_s)
    last = runs.values_list("job").annotate(last=Max("end_s")).order_by("-last").first()
    return asked.asker.jobs().filter(pk=last[0]).first() if last else None


def no_such_job(asked: Asked, that: str) -> Answer:
    return Answer(lines=[f"No job {'of yours' if asked.query.user == ME else 'like that'} {that}."])


def states_of(state: str) -> list[str]:
    return [*CUT_SHORT, JobState.CANCELLED] if state == "stopped" else [state]


def in_state(jobs: QuerySet[Job], state: str) -> QuerySet[Job]:
    return jobs.filter(state__in=states_of(state))


def line_of(job: Job) -> str:
    reason = f" {job.reasons[0]['text']}" if job.state == JobState.WAITING and job.reasons else ""
    place = f", number {job.place:,} in line" if job.state == JobState.WAITING and job.place else ""
    return (
        f"{job} of {job.user or 'an unknown user'} on {job.cluster}, {size_of(job)}: "
        f"{job.get_state_display()}{place}.{reason}"
    )


def size_of(job: Job) -> str:
    return f"{cards(job.parts)} × {job.model_names.replace('|', ' or ') or 'any GPU'}"


def _named(asked: Asked, states: Collection[str]) -> Job:
    name, jobs = asked.query.job, asked.jobs()
    if name == LATEST:
        jobs = in_state(jobs, asked.query.state) if asked.query.state else jobs
        if latest := jobs.order_by("-submit_s", "-pk").first():
            return latest
        raise Refused(no_such_job(asked, "is on record").text)
    if name.startswith(KEY_MARK):
        key = name[1:]
        found = list(jobs.filter(pk=int(key) if key.isascii() and key.isdigit() and len(key) < 16 else 0))
    else:
        found = list(
            jobs.filter(pk__in=[job.pk for job in asked.asker.jobs_called(name)[:50]]).order_by("submit_s", "pk")
        )
    if not found:
        others = asked.query.given().keys() & {"project", "user", "cluster", "model", "gpus", "job_class"}
        raise Refused(f"I cannot find a job {name[:60]}{' like that' if others else ''} among those that you can see.")
    found = list({(job.cluster_id, job.job_id): job for job in found}.values())  # Schedulers reuse ids.
    if len(found := [job for job in found if job.state in states] or found) > 1:
        raise Refused(
            f"Several jobs fit: {', '.join(f'{job.job_id} on {job.cluster}' for job in found[-LISTED:])}. Name one."
        )
    return found[0]
