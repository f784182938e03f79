"""A cluster's recent jobs, from which start estimates are drawn."""

from django.db.models import F, Min, Q, Sum, Value
from django.db.models.functions import Coalesce

from budgets.rates import RateCard
from engine.advice.job_statistics import HISTORY_S, JobStatistics, PastJob
from scheduler_bridge.models import Cluster
from scheduler_bridge.models.jobs import ACTIVE_STATES
from scheduler_bridge.state.hardware import EngineCluster

MAX_JOBS = 50_000


def job_statistics_of(cluster: Cluster, now_s: int) -> JobStatistics:
    site = EngineCluster(cluster, RateCard(), now_s)
    recent = cluster.jobs.filter(Q(submit_s__gt=now_s - HISTORY_S) | Q(state__in=ACTIVE_STATES), submit_s__lte=now_s)
    newest = list(recent.order_by("-submit_s").values_list("submit_s", flat=True)[MAX_JOBS - 1 : MAX_JOBS])
    jobs = (recent.filter(submit_s__gte=newest[0]) if newest else recent).select_related("user")
    history = [
        PastJob(
            job=site.job(job),
            waited_s=max(0, (job.first_s or (now_s if job.state in ACTIVE_STATES else job.last_s)) - job.submit_s),
            ran_s=None if job.ran_s is None else int(job.ran_s),
            is_over=job.state not in ACTIVE_STATES,
        )
        for job in jobs.annotate(
            first_s=Min("runs__start_s"), ran_s=Sum(Coalesce("runs__end_s", Value(now_s)) - F("runs__start_s"))
        ).order_by("pk")
    ]
    return JobStatistics(history, now_s)
