"""What one answer hands to the next question. The client keeps it, so it grants nothing: each key is looked up anew."""

import re
from dataclasses import dataclass
from typing import Self

from django.urls import Resolver404, resolve

from assistant.understanding.intents import Intent

_WRITTEN = re.compile(r"([a-z_]*):(\d{0,15}):(\d{0,15}):(\d{0,15})", re.ASCII)
_PAGES = {
    **dict.fromkeys(("job", "why", "repack-for-job"), "job"),
    **dict.fromkeys(("cluster", "repacks"), "cluster"),
    "budget": "project",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Context:
    intent: Intent | None = None
    job: int | None = None
    project: int | None = None
    cluster: int | None = None

    def __str__(self) -> str:
        return ":".join(str(value or "") for value in (self.intent, self.job, self.project, self.cluster))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Anything else than what `str` gave is no context."""
        if not (match := _WRITTEN.fullmatch(text)):
            return cls()
        job, project, cluster = (int(key) if key else None for key in match.groups()[1:])
        return cls(intent=next((i for i in Intent if i == match[1]), None), job=job, project=project, cluster=cluster)

    @classmethod
    def of_page(cls, path: str) -> Self:
        """On a job's page, "why?" is about that job."""
        try:
            match = resolve(path)
        except Resolver404:
            return cls()
        subject = _PAGES.get(match.url_name or "")
        if subject is None or match.kwargs["pk"] >= 10**15:
            return cls()
        intent = {"job": Intent.STATUS, "project": Intent.BALANCE, "cluster": Intent.FREE}[subject]
        return cls(intent=intent, **{subject: match.kwargs["pk"]})
