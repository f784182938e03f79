"""Finds jobs by a piece of their id or name."""

from dataclasses import dataclass
from typing import Self

from django.db.models import Q

from scheduler_bridge.models import Job

LATEST = 50_000  # No index helps with a piece of text, so unless asked only so many jobs are read.


@dataclass(frozen=True)
class JobSearch:
    matches: Q
    since_s: int | None  # Of older jobs, only a whole id matches.

    @classmethod
    def of(cls, text: str, *, older: bool) -> Self:
        contains = Q(job_id__icontains=text) | Q(name__icontains=text)
        since_s = Job.objects.order_by("-submit_s").values_list("submit_s", flat=True)[LATEST:].first()
        if older or since_s is None:
            return cls(contains, None)
        latest = Job.objects.filter(contains, submit_s__gte=since_s).values("pk")
        whole_id = Job.objects.with_id(text).values("pk")
        return cls(Q(pk__in=latest.union(whole_id, all=True)), since_s)
