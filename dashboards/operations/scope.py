"""Who is looking, and at which clusters, model, project and days. It all comes from the URL."""

from collections.abc import Mapping
from datetime import date, timedelta
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

import pandas as pd
from django.db.models import Q, QuerySet
from django.urls import reverse

from budgets.models import GpuModel, TreeNode
from budgets.quarters import Quarter
from budgets.rates import RateCard
from common import clock
from common.errors import Refused
from dashboards.operations.spec_names import SpecNames
from dashboards.summaries.calendar import calendar_of
from dashboards.summaries.period import Period
from engine.units import CARD, HOUR_S
from people.models import User
from scheduler_bridge.models import Cluster, Job
from scheduler_bridge.telemetry.models import Monitor
from scheduler_bridge.telemetry.options import Options
from tabular.faults import quoted

FILTERS = ("cluster", "model", "project", "period", "from", "to")
PERIODS = {
    "": "Last 7 days",
    "1d": "Last day",
    "30d": "Last 30 days",
    "90d": "Last 90 days",
    "last-month": "Last month",
    "quarter": "This quarter",
    "previous": "Previous quarter",
}
MOST_DAYS = 400


class Scope:
    def __init__(self, user: User, view: str, query: Mapping[str, str]) -> None:
        if any("\0" in value or len(value) > 2_000 for value in query.values()):
            raise Refused("The address holds a NUL character, or a value that is too long.")
        self.user, self.view = user, view
        self.query = {name: value for name, value in query.items() if value}
        self.all_clusters = list(Cluster.objects.all())
        cluster = self._chosen("cluster", Cluster.objects.all(), "name__iexact")
        self.clusters: list[Cluster] = [cluster] if cluster else self.all_clusters
        self.model: GpuModel | None = self._chosen("model", GpuModel.objects.all(), "name__iexact")
        self.project: TreeNode | None = self._chosen("project", TreeNode.objects.visible_to(user), "path")
        self.rates = RateCard()
        self.calendars = {cluster.pk: calendar_of(cluster) for cluster in self.all_clusters}
        self.spans = {key: calendar.span for key, calendar in self.calendars.items() if calendar.span}
        self.spec_names = {cluster.pk: SpecNames(cluster) for cluster in self.clusters}
        self.first_day, self.last_day = self._days()
        self.start_s, self.end_s = clock.midnight_s(self.first_day), clock.midnight_s(self.last_day + timedelta(1))
        self._sheets: dict[str, pd.DataFrame] = {}

    def _chosen(self, name: str, among: QuerySet[Any], lookup: str) -> Any:
        if name not in self.query:
            return None
        if found := among.filter(**{lookup: self.query[name]}).first():
            return found
        raise Refused(f"There is no {name} {quoted(self.query[name])} that you can see.", field=name)

    def _days(self) -> tuple[date, date]:
        """Periods count back from the latest record, so that an old import does not open on nothing."""
        latest_s = max((self.spans[c.pk][1] - 1 for c in self.clusters if c.pk in self.spans), default=clock.now_s())
        last, period = clock.moment(latest_s).date(), self.query.get("period", "")
        if period not in PERIODS:
            raise Refused(f"{quoted(period)} is not a period. Use one of: {', '.join(filter(None, PERIODS))}.")
        if period in ("quarter", "previous"):
            quarter = Quarter.containing(last).plus(-1 if period == "previous" else 0)
            first, last = quarter.first_day, min(last, quarter.last_day)
        elif period == "last-month":  # Or the last that has records.
            last = min(last, clock.now().date().replace(day=1) - timedelta(1))
            first = last.replace(day=1)
        else:
            first = last - timedelta(int(period[:-1] or 7) - 1)
        length = last - first
        last = self._day("to") or last
        first = self._day("from") or last - length
        if not 0 <= (last - first).days < MOST_DAYS:
            raise Refused(f"Choose a last day that is not before the first, and at most {MOST_DAYS} days in all.")
        return first, last

    def _day(self, name: str) -> date | None:
        if name not in self.query:
            return None
        try:
            if 2000 <= (day := date.fromisoformat(self.query[name])).year < 2100:
                return day
        except ValueError:
            pass
        raise Refused(f"{quoted(self.query[name])} is not a day. Write it as in 2026-10-01.", field=name)

    @property
    def days(self) -> tuple[date, date]:
        return self.first_day, self.last_day

    @property
    def days_text(self) -> str:
        first, last = (f"{day.day} {day:%b %Y}" for day in self.days)
        return first if first == last else f"{first.removesuffix(f' {self.last_day.year}')} to {last}"

    def url(self, view: str = "", /, **more: object) -> str:
        """Another view, or another part of this one, under the same filters."""
        values = {name: self.query[name] for name in FILTERS if name in self.query} | more
        query = urlencode({name: value for name, value in values.items() if value is not None})
        path = reverse("operations", args=[view or self.view])
        return f"{path}?{query}" if query else path

    def key(self, name: str) -> int | None:
        """Of the thing that the view is drilled down to."""
        text = self.query.get(name, "")
        return int(text) if text.isascii() and text.isdigit() and len(text) < 18 else None

    @cached_property
    def projects(self) -> QuerySet[TreeNode]:
        visible = TreeNode.objects.visible_to(self.user)
        return visible.under(self.project) if self.project else visible

    @cached_property
    def paths(self) -> dict[int, str]:
        """Of the projects in scope."""
        return dict(self.projects.order_by().values_list("pk", "path"))

    @cached_property
    def model_names(self) -> dict[int | None, str]:
        return {None: "any", **dict(GpuModel.objects.values_list("pk", "name"))}

    @cached_property
    def monitors(self) -> dict[int, Monitor]:
        return Monitor.objects.filter(cluster__in=self.clusters).in_bulk()

    @cached_property
    def period(self) -> Period:
        """The summaries of every project and model. What belongs to projects is read through `sheet`."""
        calendars = [self.calendars[cluster.pk] for cluster in self.clusters]
        return Period(calendars, self.first_day.toordinal(), self.last_day.toordinal())

    @cached_property
    def period_everywhere(self) -> Period:
        if self.clusters == self.all_clusters:
            return self.period
        return Period(list(self.calendars.values()), self.period.first, self.period.last)

    @property
    def is_narrow(self) -> bool:
        """Whether a role or the filter leaves some projects out."""
        return bool(self.project) or not self.user.sees_everything

    def sheet(self, name: str) -> pd.DataFrame:
        """The rows of the model and the projects in scope."""
        if name not in self._sheets:
            rows = self.of_its_model(self.period.sheet(name))
            self._sheets[name] = rows[rows["project"].isin(self.paths)] if self.is_narrow else rows
        return self._sheets[name]

    def of_its_model(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[rows["model"] == self.model.pk] if self.model else rows

    def options(self, cluster: Cluster) -> Options:
        return self._options.get(cluster.pk) or Options()

    @cached_property
    def _options(self) -> dict[int, Options]:
        return {key: monitor.options for key, monitor in self.monitors.items()}

    def jobs(self) -> QuerySet[Job]:
        jobs = Job.objects.visible_to(self.user).filter(cluster__in=self.clusters)
        return jobs.filter(project__in=self.projects) if self.project else jobs

    def has_model(self, model_id: int | None) -> bool:
        return self.model is None or model_id == self.model.pk

    def accepts(self, model_names: str) -> bool:
        """Whether a job that asks for these models, or a run that holds them, passes the filter."""
        return self.model is None or not model_names or self.model.key in model_names.casefold().split("|")

    def of_model(self, field: str = "model") -> Q:
        return Q(**{field: self.model}) if self.model else Q()


def card_hours(part_seconds: float) -> float:
    return float(part_seconds) / (CARD * HOUR_S)
