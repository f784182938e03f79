"""Jobs, and the runs behind a figure."""

from collections.abc import Callable
from typing import Any

import django_tables2 as tables
from django.db.models import F, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django_tables2.columns import BoundColumn

from budgets.models import Segment
from budgets.models.hardware import UNKNOWN_MODEL
from budgets.views.lookup import visible_paths
from common.database import InList
from common.links import link
from common.long_lists import newest_first
from common.tables import CardsColumn, LargeTable, NumberColumn, TimeColumn, show_newest
from common.templatetags.figures import UNKNOWN
from dashboards.drilldown import Selection
from engine.units import CARD
from scheduler_bridge.models import Job, Run
from scheduler_bridge.models.jobs import ACTIVE_STATES, STATE_CHOICES
from scheduler_bridge.telemetry.idle import with_idle_hours
from scheduler_bridge.web.start_column import start_note

CARDS = F("parts") / float(CARD)
HIDDEN = "Another project's"
NO_ROLE = "One where you have no role"


class ProjectColumn(tables.Column):
    """Takes a node's id. People see their own jobs in projects that they cannot see, and those are not named."""

    def render(self, value: int, table: "WorkTable") -> str:
        return link(reverse("budget", args=[value]), table.paths[value]) if value in table.paths else NO_ROLE


class ModelColumn(tables.Column):
    def render(self, value: str) -> str:
        return value.replace("|", ", ")


class IdleColumn(NumberColumn):
    """A job that waits has no cards to measure."""

    empty_values = ()

    def render(self, value: float | None, table: tables.Table, bound_column: BoundColumn, record: Job) -> str:  # type: ignore[override]
        if value is None:
            return "–" if record.state == "waiting" else UNKNOWN
        return super().render(value, table, bound_column)


class WorkTable(LargeTable):
    def __init__(self, request: HttpRequest, rows: QuerySet[Any], **options: Any) -> None:
        super().__init__(rows, **options)
        self.paths = visible_paths(request)

    def render_state(self, value: str, record: Job | Run) -> str:
        look = " waiting" if record.state == "waiting" else " on" if record.state in ACTIVE_STATES else ""
        tag = format_html('<span class="tag{}">{}</span>', look, value)
        if not (isinstance(record, Job) and record.state == "waiting"):
            return tag
        why = link(reverse("why", args=[record.pk]), "why?")
        return format_html("{}&nbsp;{}{}", tag, why, start_note(record, self))

    def exported(self) -> dict[str, tuple[Any, ...]]:
        return {
            "state": (dict(STATE_CHOICES).get, "state"),
            "project": (lambda key: self.paths.get(key, NO_ROLE), str(self.base_columns["project"].accessor)),
            "model_names": (ModelColumn().render, "model_names"),
        }


class JobTable(WorkTable):
    job_id = tables.Column("Job", linkify=True, attrs={"td": {"class": "identifier"}})
    state = tables.Column()
    job_name = tables.Column("Name", accessor="name")
    project = ProjectColumn("Project", accessor="project_id", order_by="project__key")
    user = tables.Column(accessor="user__name", verbose_name="User")
    cluster = tables.Column(accessor="cluster__name", verbose_name="Cluster")
    cards = CardsColumn("Cards")
    model_names = ModelColumn("Model", default=UNKNOWN_MODEL)
    submit_s = TimeColumn("Submitted")
    idle_card_hours = IdleColumn("Idle card-hours", order_by="waste")

    class Meta:
        empty_text = "No jobs."


class RunTable(WorkTable):
    rows_with: Callable[[InList], QuerySet[Run]]

    job = tables.Column("Job", order_by="job__job_id", attrs={"td": {"class": "identifier"}})
    project = ProjectColumn("Project", accessor="charged_to", orderable=False)
    user = tables.Column(accessor="job__user__name", verbose_name="User")
    cluster = tables.Column(accessor="job__cluster__name", verbose_name="Cluster")
    cards = CardsColumn("Cards")
    model_names = ModelColumn("Model", default=UNKNOWN_MODEL)
    start_s = TimeColumn("Started")
    end_s = TimeColumn("Ended")
    card_hours = NumberColumn("Card-hours")
    gpu_hours = NumberColumn("GPU-hours charged")

    class Meta:
        empty_text = "No runs match."

    # A job follows its account to a new project, while the hours before that stay with the old one.
    def render_job(self, value: Job) -> str:
        if value.project_id not in self.paths:
            return HIDDEN
        return format_html("{} {}", link(value.get_absolute_url(), value.job_id), value.name)

    def exported(self) -> dict[str, tuple[Any, ...]]:
        job = (lambda job_id, key: job_id if key in self.paths else HIDDEN), "job__job_id", "job__project_id"
        return super().exported() | {"job": job}


def job_table(
    request: HttpRequest, jobs: QuerySet[Job], *, per_page: int = 50, before_s: int | None = None, **options: Any
) -> tables.Table:
    """`before_s` is a time by which all the jobs were submitted."""

    def make(shown: QuerySet[Job], is_long: bool) -> JobTable:
        rows = with_idle_hours(shown.select_related("user", "cluster")).annotate(cards=CARDS)
        return JobTable(request, newest_first(rows, "submit_s"), **options)

    return show_newest(request, jobs, "submit_s", make, "jobs", per_page=per_page, below=before_s)


def run_table(request: HttpRequest, selection: Selection) -> tables.Table:
    def runs_with(keys: Any) -> QuerySet[Run]:
        runs = selection.runs(keys).select_related("job__user", "job__cluster")
        return runs.annotate(cards=CARDS)

    def make(segments: QuerySet[Segment], is_long: bool) -> RunTable:
        order = (F("end_s").desc(nulls_first=True) if is_long else F("card_hours").desc(), "-id")
        keys: Any = segments.values_list("run_id", flat=True)
        # Those of a page are named, or PostgreSQL would look for them among all runs.
        table = RunTable(request, runs_with(keys if segments is selection.inside else InList(keys)).order_by(*order))
        table.rows_with = runs_with
        return table

    return show_newest(request, selection.inside, "end_s", make, "runs")
