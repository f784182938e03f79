"""One question, one reply. The chat panel, the API and `ask` all call `reply`."""

from dataclasses import dataclass, field, replace
from typing import Any

from django.conf import settings

from assistant.answer import Answer, cannot
from assistant.answering import answer_to
from assistant.asker import Asker
from assistant.language_model import query_from_model
from assistant.measures import MEASURES
from assistant.query import KEY_MARK, MAX_LENGTH, Query
from assistant.topics.general import EXAMPLES
from assistant.understanding import context
from assistant.understanding.reading import Declined, Reading, read
from common.errors import Refused

ASIDES = ("define", "help", "thanks", "change")  # What was spoken of before these stays in mind.


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    answer: Answer
    query: Query | None = None
    reading: str = ""
    slips: dict[str, str] = field(default_factory=dict)
    before: Query | None = None
    by_model: bool = False

    @property
    def topic(self) -> str:
        return self.query.measure if self.query and self.query.measure in MEASURES else "unknown"

    @property
    def read_as(self) -> str:
        slips = "".join(f' I took "{typed}" for "{meant}".' for typed, meant in self.slips.items())
        is_shown = self.reading and self.topic not in ("help", "thanks")
        return f"Read{' by a language model' if self.by_model else ''} as: {self.reading}.{slips}" if is_shown else ""

    @property
    def context(self) -> str:
        """After a question that was not answered there is none, so that "it" cannot mean something older."""
        if self.topic in ASIDES:
            return context.written(self.before)
        if self.query and self.answer.job:
            return context.written(Query(measure=self.query.measure, job=f"{KEY_MARK}{self.answer.job.pk}"))
        return context.written(self.query if self.answer.answered else None)

    def to_json(self) -> dict[str, Any]:
        answer = self.answer
        return {
            "answer": f"{answer.text}\n{self.read_as}".strip(),
            "answered": answer.answered,
            "topic": self.topic,
            "reading": self.reading,
            "query": self.query.given() if self.query else None,
            "figures": answer.figures,
            "rows": [{"name": row.name, **row.values} for row in answer.table.rows] if answer.table else [],
            "links": [link._asdict() for link in answer.links],
            "suggestions": answer.suggestions,
            "context": self.context,
            "source": "language_model" if self.by_model else "rules",
        }


def reply(asker: Asker, text: str, before: Query | None = None) -> Reply:
    if len(text) <= MAX_LENGTH:
        text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    if not 0 < len(text) <= MAX_LENGTH:
        raise Refused(f"Ask a question of 1 to {MAX_LENGTH} characters.", field="question")
    try:
        said = _reply_to_reading(asker, read(asker, text, before))
    except Declined as reason:
        said = Reply(answer=cannot(str(reason), suggestions=EXAMPLES))
    is_unread = not said.answer.answered and said.topic in ("unknown", "define")
    if settings.LLM_URL and is_unread and (query := query_from_model(text, before)):
        said = replace(reply_to_query(asker, query), by_model=True)
    return replace(said, before=before)


def reply_to_query(asker: Asker, query: Query) -> Reply:
    answer, reading = answer_to(asker, query)
    return Reply(answer=answer, query=query, reading=reading)


def _reply_to_reading(asker: Asker, reading: Reading) -> Reply:
    is_of_projects = MEASURES[reading.query.measure].takes("project") and reading.query.measure not in (
        "queue",
        "utilization",
    )
    if reading.is_of_site and is_of_projects and not asker.tree().filter(parent=None).exists():
        text = "That asks about every project, and I can tell you only of those on which you have a role."
        return Reply(answer=cannot(text, suggestions=EXAMPLES), query=reading.query)
    return replace(reply_to_query(asker, reading.query), slips=reading.slips)
