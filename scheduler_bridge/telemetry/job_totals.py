"""What each job held, left idle and cost. It comes from the same charges as usage, and totals as the cockpit."""

from collections import defaultdict
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
from django.db.models import OuterRef, QuerySet, Subquery

from budgets.models import Segment
from budgets.rates import RateCard
from common import clock
from common.database import InList
from engine.units import CARD, DECIMALS, HOUR_S
from scheduler_bridge.models import Cluster, Job, Run
from scheduler_bridge.spans import runs_alive
from scheduler_bridge.telemetry.models import RunDay

CARD_HOUR = CARD * HOUR_S
DAY_COLUMNS = ("job", "cluster", "model", "day", "held", "measured", "idle", "load")
AMOUNTS = ["held", "cost", "measured", "idle", "load", "idle_cost"]


class JobTotals(NamedTuple):
    """None is unknown: nothing was measured, or has a price."""

    card_hours: float
    idle_card_hours: float | None
    utilization: float | None
    coverage: float | None  # The share of its card-hours that was measured.
    cost: float | None
    idle_cost: float | None

    @classmethod
    def of(cls, amounts: pd.DataFrame) -> list["JobTotals"]:
        figures = figures_of(amounts).astype(object)
        return list(map(cls._make, figures.where(figures.notna(), None).itertuples(index=False)))

    @classmethod
    def summing(cls, amounts: pd.DataFrame) -> "JobTotals":
        return cls.of(amounts.sum(min_count=1).to_frame().T)[0]


def figures_of(amounts: pd.DataFrame) -> pd.DataFrame:
    """With the columns of `JobTotals`."""
    held, measured = amounts["held"].fillna(0), amounts["measured"]
    coverage = (measured.fillna(0) / held.where(held > 0)).clip(upper=1)
    columns = held / CARD_HOUR, amounts["idle"] / CARD_HOUR, amounts["load"] / measured, coverage
    costs = amounts["cost"].round(DECIMALS), amounts["idle_cost"].round(DECIMALS)
    return pd.DataFrame(dict(zip(JobTotals._fields, (*columns, *costs), strict=True)))


def job_days(jobs: QuerySet[Job], days: tuple[date, date] | None = None) -> list[tuple[int, ...]]:
    """`DAY_COLUMNS` for each job, model and day from the first to the last. Times are in part-seconds."""
    runs, measured = Run.objects.filter(job__in=jobs), RunDay.objects.all()
    since_s, until_s = (clock.midnight_s(days[0]), clock.midnight_s(days[1] + timedelta(1))) if days else (0, 2**62)
    if days:
        # A scalar subquery, or the database would start from all the jobs that there ever were.
        runs = Run.objects.filter(runs_alive(since_s, until_s))
        runs = runs.alias(match=Subquery(jobs.filter(pk=OuterRef("job")).order_by().values("pk")))
        runs, measured = runs.filter(match__isnull=False), measured.filter(day__range=days)
    owners = {key: owner for key, *owner in runs.values_list("pk", "job_id", "job__cluster_id")}
    sums: dict[tuple[int, ...], list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    segments = Segment.objects.filter(run_id__in=InList(owners))
    for key, model_id, parts, start_s, end_s in segments.values_list("run_id", "model", "parts", "start_s", "end_s"):
        for day, seconds in clock.split_by_day(max(start_s, since_s), min(end_s, until_s)) if parts else ():
            sums[*owners[key], model_id, day.toordinal()][0] += parts * seconds
    measured = measured.filter(run__in=InList(owners))
    for key, model_id, day, busy, idle, load in measured.values_list("run", "model", "day", "busy", "idle", "load"):
        if busy + idle:
            amounts = sums[*owners[key], model_id, day.toordinal()]
            amounts[1:] = amounts[1] + busy + idle, amounts[2] + idle, amounts[3] + load
    return [(*key, *amounts) for key, amounts in sums.items()]


def amounts_by_job(days: pd.DataFrame) -> pd.DataFrame:
    """`AMOUNTS` by each job's key, from rows of `job_days`, at each day's price. NaN is unknown."""
    rates, names = RateCard(), dict(Cluster.objects.values_list("pk", "name"))
    pools = days.groupby(["day", "cluster", "model"], sort=False)
    prices = [rates.cost(date.fromordinal(day), names[key], model, 1) for day, key, model in pools.size().index]
    price = np.array(prices, float)[pools.ngroup()]
    held = days["held"].where(days["held"] > 0)
    amounts = days[["measured", "idle", "load"]].where(days["measured"] > 0)
    amounts = amounts.assign(held=held, cost=held * price, idle_cost=amounts["idle"] * price)
    return amounts[AMOUNTS].astype(float).groupby(days["job"]).sum(min_count=1)


def totals_of(job: Job) -> JobTotals:
    """Over its whole life."""
    days = pd.DataFrame(job_days(Job.objects.filter(pk=job.pk)), columns=DAY_COLUMNS, dtype="int64")
    return JobTotals.summing(amounts_by_job(days))
