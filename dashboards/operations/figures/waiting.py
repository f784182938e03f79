"""The jobs that wait now, without the parts that take long to read."""

from typing import NamedTuple

from django.db.models import QuerySet
from django.db.models.fields.json import KT

from common import clock
from dashboards.operations.scope import Scope
from engine.reasons import ReasonCode
from scheduler_bridge.models import Cluster, Job
from scheduler_bridge.records import JobState

SHAPE_REASONS = [str(ReasonCode.FRAGMENTATION), str(ReasonCode.TOPOLOGY)]


class WaitingJob(NamedTuple):
    cluster: Cluster
    waited_s: int  # Since its submission, or since it was last requeued.
    copies: int
    pk: int
    job_id: str
    project: str
    model_names: str
    parts: int
    job_class: str
    reason: str | None  # The deciding one. A job from a file has none.
    why: str | None


def waiting_in(scope: Scope) -> QuerySet[Job]:
    return scope.jobs().filter(state=JobState.WAITING).order_by("last_s", "pk")


def waiting_jobs(scope: Scope, jobs: QuerySet[Job]) -> list[WaitingJob]:
    """Those that pass the filter on models."""
    clusters = {cluster.pk: (cluster, cluster.seen_s or clock.now_s()) for cluster in scope.clusters}
    rows = jobs.values_list(
        "cluster", "last_s", KT("needs__copies"), "pk", "job_id", "project__path", "model_names", "parts", "job_class",
        KT("reasons__0__code"), KT("reasons__0__text"),
    )  # fmt: skip
    found = (
        WaitingJob(clusters[key][0], max(0, clusters[key][1] - last_s), int(copies or 1), *rest)
        for key, last_s, copies, *rest in rows
    )
    return [job for job in found if scope.accepts(job.model_names)]
