"""What the scheduler's records say of a stretch of time, in a form that is quick to walk."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db.models import F, Max, Q, QuerySet

from budgets.models import GpuModel
from budgets.models.hardware import UNKNOWN_MODEL
from common import clock
from engine.cluster import Spot
from engine.units import HOUR_S
from scheduler_bridge.control.spots import spots_from
from scheduler_bridge.models import Cluster, Job, Run
from scheduler_bridge.models.jobs import ACTIVE_STATES, LONG_JOB, LONG_RUN, LONG_S


class Stay(NamedTuple):
    """A run."""

    run_id: int
    job_key: int
    job_id: str
    job_class: str
    project_id: int
    user_id: int | None
    start_s: int
    end_s: int  # Of its charge: suspended time comes off the end.
    suspended_s: int
    is_open: bool
    parts: int
    model_id: int | None  # Its first, where it held several.
    spots: list[Spot]


def stays(runs: QuerySet[Run], start_s: int, end_s: int) -> list[Stay]:
    """Those of the runs that overlap the span."""
    now_s, model_ids = clock.now_s(), dict(GpuModel.objects.values_list("key", "id"))
    rows = runs.filter(Q(end_s=None) | Q(end_s__gt=start_s), start_s__lt=end_s).values_list(
        "pk", "job_id", "job__job_id", "job__job_class", "job__project_id", "job__user_id", "start_s",
        "end_s", "seen_until_s", "suspended_s", "parts", "model_names", "nodes", "spots",
    )  # fmt: skip
    return [
        Stay._make(
            (
                *names,
                began_s,
                max(began_s, (ended_s or seen_s or now_s) - suspended_s),
                suspended_s,
                ended_s is None,
                parts,
                model_ids.get(models.partition("|")[0].casefold() or UNKNOWN_MODEL),
                spots_from(spots, nodes.split(",") if nodes else [], parts),
            )
        )
        for *names, began_s, ended_s, seen_s, suspended_s, parts, models, nodes, spots in rows
    ]


def unended_runs(cluster: Cluster) -> QuerySet[Run]:
    return of_cluster(Run.objects.filter(end_s=None), cluster)


def runs_during(cluster: Cluster, start_s: int, end_s: int) -> QuerySet[Run]:
    """Found through indexes, however long the history."""
    runs = Run.objects.values("pk")
    short = runs.filter(start_s__gte=start_s - LONG_S, start_s__lt=end_s, end_s__gt=start_s)
    long = runs.alias(began_s=F("start_s") + 0).filter(LONG_RUN, end_s__gt=start_s, began_s__lt=end_s)
    return of_cluster(Run.objects.filter(pk__in=short.union(long, runs.filter(end_s=None), all=True)), cluster)


def jobs_during(cluster: Cluster, start_s: int, end_s: int) -> QuerySet[Job]:
    """Those submitted before the end that still wait or run, or that have a record from the start on."""
    jobs = cluster.jobs.alias(began_s=F("submit_s") + 0).filter(began_s__lt=end_s).values("pk")
    short = jobs.filter(submit_s__gte=start_s - LONG_S, submit_s__lt=end_s, last_s__gte=start_s)
    long = jobs.filter(LONG_JOB, last_s__gte=start_s)
    return Job.objects.filter(pk__in=short.union(long, jobs.filter(state__in=ACTIVE_STATES), all=True))


def of_cluster(rows: QuerySet[Any], cluster: Cluster, job: str = "job") -> QuerySet[Any]:
    """Adding 0 keeps an index out of the plan. SQLite would start from all of the cluster's jobs."""
    return rows.alias(cluster_key=F(f"{job}__cluster_id") + 0).filter(cluster_key=cluster.pk)


def known_span(cluster: Cluster) -> tuple[int, int] | None:
    """From when to when the cluster's records tell what ran. Outside it, an empty cluster proves nothing."""
    submitted = cluster.jobs.order_by("submit_s").values_list("submit_s", flat=True)
    newest_s = submitted.last()
    if newest_s is None:
        return None if cluster.seen_s is None else (cluster.seen_s, cluster.seen_s)
    # Any job that is neither of these has ended before the newest came.
    candidates = cluster.jobs.filter(submit_s__gte=newest_s - LONG_S), cluster.jobs.filter(LONG_JOB)
    last_s = max(cluster.seen_s or 0, *(jobs.aggregate(last=Max("last_s"))["last"] or 0 for jobs in candidates))
    if cluster.seen_s is None and unended_runs(cluster).filter(seen_until_s=None).exists():
        last_s = max(last_s, clock.now_s())
    # A job that still runs may be far older than any record of those that have ended.
    return submitted.exclude(state__in=ACTIVE_STATES).first() or submitted.first() or last_s, last_s


def hour_of(at_s: int) -> int:
    """When the local hour began."""
    local = clock.moment(at_s)
    return at_s - local.minute * 60 - local.second


def split_by_hour(start_s: int, end_s: int) -> Iterator[tuple[int, int]]:
    """Each local hour that the span touches, with the seconds that fall in it."""
    for hour_s in range(hour_of(start_s), end_s, HOUR_S) if start_s < end_s else ():
        yield hour_s, min(end_s, hour_s + HOUR_S) - max(start_s, hour_s)
