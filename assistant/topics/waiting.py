"""Why a job waits, when it will start, and what would help."""

from collections.abc import Callable

from assistant.answer import Answer, Link
from assistant.asked import Asked
from assistant.explaining.explanation import Explanation, NotWaiting
from assistant.job_status import status_of
from assistant.topics.choosing import for_one_job
from assistant.why_then import why_then_report
from scheduler_bridge.models import Job
from scheduler_bridge.records import JobState

NEXT = {"start": "When will it start?", "remedies": "What would help?"}


def why(asked: Asked) -> Answer:
    if asked.at_s:
        return for_one_job(asked, lambda job: _why_then(asked, job))
    return _explained(asked, lambda job, explanation: [*explanation.reason_lines(), explanation.start])


def start(asked: Asked) -> Answer:
    def lines(job: Job, explanation: Explanation) -> list[str]:
        place = f"is number {explanation.place:,} in line" if explanation.place else "waits"
        return [f"{job} {place} on {job.cluster}. {explanation.start}", explanation.reasons[0].text]

    return _explained(asked, lines)


def remedies(asked: Asked) -> Answer:
    def lines(job: Job, explanation: Explanation) -> list[str]:
        helps = explanation.remedy_lines() or [
            f"None of the changes that I tried would start it sooner. {explanation.start}"
        ]
        return [f"I tried changes to job {job.job_id} on a copy of {job.cluster}.", *helps, explanation.reasons[0].text]

    return _explained(asked, lines)


def _explained(asked: Asked, lines: Callable[[Job, Explanation], list[str]]) -> Answer:
    def about(job: Job) -> Answer:
        try:
            explanation = Explanation(asked.asker, job, remedies=asked.query.measure == "remedies")
        except NotWaiting:
            return status_of(asked.asker, job)
        return Answer(
            lines=[*lines(job, explanation), *filter(None, [" ".join(explanation.caveats)])],
            links=explanation.links,
            suggestions=[text for measure, text in NEXT.items() if measure != asked.query.measure],
        )

    return for_one_job(asked, about, states=[JobState.WAITING])


def _why_then(asked: Asked, job: Job) -> Answer:
    report = why_then_report(asked.asker, job.job_id, job.cluster.name, asked.query.at)
    return Answer(lines=report["answer"].split("\n"), links=[Link(**link) for link in report["links"]])
