"""Why a job waits, when it will start, and what would help."""

from assistant.answer import Answer, cannot
from assistant.explaining.explanation import Explanation, NotWaiting
from assistant.topics.choosing import candidates, unknown_job
from assistant.topics.jobs import listing, status_of, why_stopped
from assistant.understanding.intents import Intent
from assistant.understanding.question import Question

ASKED_AS = {
    Intent.WAITING: "Why is job {} on {} waiting?",
    Intent.START: "When will job {} on {} start?",
    Intent.REMEDIES: "How can job {} on {} start sooner?",
}
NEXT = {Intent.WAITING: "Why does it wait?", Intent.START: "When will it start?", Intent.REMEDIES: "What would help?"}


def about_a_job(question: Question) -> Answer:
    intent = question.intent
    if question.names.unknown_job:
        return unknown_job(question)
    jobs = candidates(question)
    if not jobs:
        state = "has been preempted or cut short" if intent == Intent.STOPPED else "is waiting"
        return cannot(f"I see no such job of yours that {state}. Give me its id, and I will look it up.")
    if len(jobs) > 1:
        return listing(
            "Several jobs fit. Name one for the full answer.", jobs, ASKED_AS.get(intent, ASKED_AS[Intent.WAITING])
        )
    job = jobs[0]
    if intent == Intent.STOPPED:
        return why_stopped(question.asker, job)
    try:
        explanation = Explanation(question.asker, job, remedies=intent == Intent.REMEDIES)
    except NotWaiting:
        return status_of(question.asker, job)
    deciding = explanation.reasons[0].text
    if intent == Intent.START:
        place = f"number {explanation.place:,} in line" if explanation.place else "in line"
        lines = [f"{job} is {place} on {job.cluster}. {explanation.start}", deciding]
    elif intent == Intent.REMEDIES:
        helps = explanation.remedy_lines() or [
            f"None of the changes that I tried would start it sooner. {explanation.start}"
        ]
        lines = [f"I tried changes to job {job.job_id} on a copy of {job.cluster}.", *helps, deciding]
    else:
        lines = [*explanation.reason_lines(), explanation.start]
    suggestions = [
        text for other, text in NEXT.items() if other not in (intent, question.before.intent, Intent.WAITING)
    ]
    if explanation.caveats and (question.before.job != job.pk or question.before.intent == Intent.STATUS):
        lines.append(" ".join(explanation.caveats))
    return Answer(lines=lines, links=explanation.links, suggestions=suggestions, job=job)
