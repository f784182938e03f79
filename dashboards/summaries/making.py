"""Sums up one day of a cluster, from its records."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property
from typing import Any

import pandas as pd
from django.db.models import Exists, Min, OuterRef, Q, Sum

from budgets.models import DailyUsage
from common import clock
from dashboards.summaries.behind import Division, PoolDay
from dashboards.summaries.calendar import Calendar, Day, midnight_s
from dashboards.summaries.claims import claim_rows
from dashboards.summaries.records import Records
from dashboards.summaries.sheets import BEHIND, CAPACITY, GAVE_UP, LAYOUTS, LEVEL, NOBODY, SUMMED
from dashboards.summaries.sweep import SAMPLED, settle, sweep
from engine.units import CARD, HOUR_S
from scheduler_bridge.records import JobState
from scheduler_bridge.spans import jobs_during, of_cluster, runs_during
from scheduler_bridge.telemetry.history import hour_of
from scheduler_bridge.telemetry.job_totals import job_days
from scheduler_bridge.telemetry.models import PoolHour, RunDay, TokenDay

Rows = Iterator[tuple[Any, ...]]


def sheets_of(calendar: Calendar, day: Day) -> dict[str, pd.DataFrame]:
    rows = _SheetRows(calendar, day)
    frames = {name: layout.frame(list(getattr(rows, name)())) for name, layout in LAYOUTS.items()}
    return {name: LAYOUTS[name].summed(frame) if name in SUMMED else frame for name, frame in frames.items()}


class _SheetRows:
    """Has a method for each sheet, which gives its rows. Rows with the same keys are added up later."""

    def __init__(self, calendar: Calendar, day: Day) -> None:
        self.calendar, self.cluster, self.day = calendar, calendar.cluster, date.fromordinal(day.number)
        self.start_s, self.end_s = midnight_s(day.number), midnight_s(day.number + 1)
        self.records = Records(self.cluster, day.start_s, day.end_s)

    def capacity(self) -> Rows:
        for day in self._pool_days:
            for hour_s, hour in day.hours.items():
                yield (
                    hour_s,
                    day.model_id,
                    self.day.toordinal(),
                    clock.moment(hour_s).hour,
                    *map(hour.__getitem__, CAPACITY),
                )

    def nodes(self) -> Rows:
        keys = dict(self.cluster.nodes.values_list("name", "pk"))
        for division in self._divisions:
            for name, *shares in division.rows(BEHIND["nodes"]):
                yield keys.get(name, NOBODY), 0, division.day.model_id, *shares

    def waiters(self) -> Rows:
        return self._jobs_behind(BEHIND["waiters"], {wait.job_key: wait.project_id for wait in self.records.waits})

    def holders(self) -> Rows:
        return self._jobs_behind(BEHIND["holders"], {span.job_key: span.project_id for span in self.records.run_spans})

    def users(self) -> Rows:
        for span, model_id, *use in self._uses:
            yield span.project_id, span.user_id or 0, model_id, *use

    def specs(self) -> Rows:
        for span, model_id, *use in self._uses:
            yield self.cluster.pk, span.model_id or 0, span.parts, span.project_id, model_id, *use

    def bills(self) -> Rows:
        usage = DailyUsage.objects.filter(day=self.day, cluster=self.cluster.name).values_list("project", "model")
        for row in usage.annotate(
            held=Sum("part_seconds"),
            charged=Sum("part_seconds", filter=Q(funded=True), default=0),
            priced=Sum("part_seconds", filter=Q(cost_milli__isnull=False), default=0),
            cost=Sum("cost_milli", default=0),
        ):
            yield *map(int, row), 0, 0, 0
        for _, project_id, model_id, busy, idle, _ in self._activity:
            yield project_id, model_id, 0, 0, 0, 0, busy + idle, idle, self._cost(model_id, idle) or 0

    def tokens(self) -> Rows:
        return iter(self._tokens)

    def token_days(self) -> Rows:
        for _, served_model, _, project_id, model_id, *_, paid_input, paid_output, cost, _, _ in self._tokens:
            yield self.day.toordinal(), served_model, project_id, model_id, paid_input + paid_output, cost

    @cached_property
    def _tokens(self) -> list[tuple[Any, ...]]:
        return list(self._token_rows())

    def _token_rows(self) -> Rows:
        activity = {run_id: (busy, idle) for run_id, _, _, busy, idle, _ in self._activity}
        rows = TokenDay.objects.filter(cluster=self.cluster, day=self.day).order_by("pk")
        for served_model, kind, project_id, payer_id, model_id, run_id, *counts, held in rows.values_list(
            "served_model", "kind", "project", "run__job__project", "model", "run", "input", "output", "held"
        ):
            paid: tuple[float, ...] = 0, 0, 0, 0, 0
            if run_id and (cost := self._cost(model_id, held)) is not None:
                busy, idle = activity.get(run_id, (0, 0))
                measured_cost = cost if busy + idle else 0.0
                paid = *counts, cost, measured_cost, measured_cost * idle / (busy + idle or 1)
            keys = payer_id or project_id or 0, model_id or 0, run_id or 0
            yield self.cluster.pk, served_model, kind, *keys, *counts, held if run_id else 0, *paid

    def token_runs(self) -> Rows:
        runs = runs_during(self.cluster, self.records.start_s, self.records.end_s)
        counted = set(runs.filter(Exists(TokenDay.objects.filter(run=OuterRef("pk")))).values_list("pk", flat=True))
        for span in self.records.run_spans:
            if span.run_id in counted:
                yield span.run_id, span.parts * max(0, min(span.end_s, self.end_s) - max(span.start_s, self.start_s))

    def demand(self) -> Rows:
        """What ran or waited. A job that takes any of several models is shared among them."""
        records, installed = self.records, self.calendar.installed
        asked: dict[int | None, list[tuple[Any, float]]] = defaultdict(list)
        for span in records.run_spans:
            asked[span.model_id].append((span, span.parts / CARD))
        for wait in records.waits:
            suited = [model_id for model_id in installed if not wait.model_ids or model_id in wait.model_ids]
            for model_id in suited:
                asked[model_id].append((wait, wait.parts * wait.copies / len(suited) / CARD))
        for model_id in installed if records.start_s < records.end_s else ():
            whole_s = sliced_s = level = 0.0
            steps = [(records.end_s, 0.0)]
            for stretch, cards in asked[model_id]:
                if not stretch.parts % CARD:
                    whole_s += cards * records.seconds(stretch)
                elif seconds := records.seconds(stretch):
                    sliced_s += cards * seconds
                    steps += (max(stretch.start_s, records.start_s), cards), (min(stretch.end_s, records.end_s), -cards)
            pool, last_s = (self.cluster.pk, model_id), records.start_s
            yield *pool, 0, 0, whole_s, sliced_s
            for at_s, change in sorted(steps):
                if at_s > last_s:
                    yield *pool, round(level * LEVEL), at_s - last_s, 0, 0
                level, last_s = level + change, at_s

    def waits(self) -> Rows:
        jobs = jobs_during(self.cluster, self.start_s, self.end_s).order_by("pk")
        for _, project_id, user_id, state, submit_s, last_s, *shape, start_s in jobs.values_list(
            "pk", "project", "user", "state", "submit_s", "last_s", "model_names", "parts", "job_class"
        ).annotate(Min("runs__start_s")):
            if (start_s is not None or state != JobState.WAITING) and self.start_s <= (start_s or last_s) < self.end_s:
                wait_s = GAVE_UP if start_s is None else max(0, start_s - submit_s)
                yield self.cluster.pk, *shape, project_id, user_id or 0, wait_s

    def jobs(self) -> Rows:
        return iter(job_days(self.cluster.jobs.all(), (self.day, self.day)))

    def claims(self) -> Rows:
        return claim_rows(self.records, self.calendar.ever_installed, self.start_s)

    @cached_property
    def _pool_days(self) -> list[PoolDay]:
        records, found = self.records, []
        if records.start_s == records.end_s:
            return []
        hours_s = range(hour_of(records.start_s), records.end_s, HOUR_S)
        rows = PoolHour.objects.filter(cluster=self.cluster, hour_s__range=(hours_s[0], hours_s[-1]))
        sampled = {
            (row["model"], row["hour_s"]): row
            for row in rows.values("model", "hour_s", "busy", "idle", "load", *SAMPLED)
        }
        for model_id, pool in records.pools().items():
            totals, shares = sweep(*pool, [records.start_s, *hours_s[1:], records.end_s])
            hours = {
                hour_s: settle(total, sampled.get((model_id, hour_s), {}))
                for hour_s, total in zip(hours_s, totals, strict=True)
            }
            found.append(PoolDay(model_id, pool, hours, shares))
        return found

    @cached_property
    def _divisions(self) -> list[Division]:
        jobs = {span.run_id: span.job_key for span in self.records.run_spans}
        activity: dict[int, dict[str, Counter[int]]] = defaultdict(lambda: {"busy": Counter(), "idle": Counter()})
        for run_id, _, model_id, busy, idle, _ in self._activity:
            activity[model_id]["busy"][jobs.get(run_id, NOBODY)] += busy
            activity[model_id]["idle"][jobs.get(run_id, NOBODY)] += idle
        return [Division(self.records, day, activity[day.model_id]) for day in self._pool_days]

    def _jobs_behind(self, parts: Sequence[str], projects: dict[int, int]) -> Rows:
        for division in self._divisions:
            for key, *shares in division.rows(parts):
                yield key, projects.get(key, 0), division.day.model_id, *shares

    @cached_property
    def _activity(self) -> list[tuple[int, ...]]:
        rows = of_cluster(RunDay.objects.filter(day=self.day), self.cluster, "run__job").order_by("run", "model")
        return list(rows.values_list("run", "run__job__project", "model", "busy", "idle", "load"))

    @cached_property
    def _uses(self) -> list[tuple[Any, ...]]:
        run_spans = {span.run_id: span for span in self.records.run_spans}
        held = [
            (span, span.model_id or 0, span.parts * seconds, 0, 0, 0)
            for span in run_spans.values()
            if (seconds := self.records.seconds(span))
        ]
        return held + [
            (span, model_id if model_id == span.model_id else 0, 0, *amounts)
            for run_id, _, model_id, *amounts in self._activity
            if (span := run_spans.get(run_id))
        ]

    def _cost(self, model_id: int | None, part_seconds: int) -> float | None:
        return self.calendar.rates.cost(self.day, self.calendar.cluster.name, model_id, part_seconds)
