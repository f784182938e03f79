from typing import Any

import django_tables2 as tables
from django.conf import settings
from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django_tables2.data import TableListData

from budgets.models import DailyUsage
from budgets.periods import Month
from budgets.quarters import Quarter
from common.links import link
from common.tables import NumberColumn, PercentColumn, show
from dashboards.filters import JobFilter
from dashboards.tables.jobs import NO_ROLE, ProjectColumn
from scheduler_bridge.models import Job


class ReportFilter(JobFilter):
    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request)
        latest_day = DailyUsage.objects.aggregate(day=Max("day"))["day"]
        self.data = request.GET.copy()
        if not self.data.get("period", "").strip():  # So that old history does not open on nothing.
            self.data["period"] = str(Quarter.containing(latest_day) if latest_day else Quarter.current())


class RowData(TableListData):
    """Leaves the sorting to `JobRows`, which need not name every job for it."""

    def order_by(self, aliases: Any) -> None:
        for alias in reversed(aliases):
            self.data.order_by(str(alias))


class ReportTable(tables.Table):
    paths: dict[int, str]

    job = tables.Column(orderable=False, attrs={"td": {"class": "identifier"}})
    job_name = tables.Column("Name", accessor="name", orderable=False)
    project = ProjectColumn("Project", accessor="project_id", orderable=False)
    user = tables.Column(orderable=False)
    cluster = tables.Column(orderable=False)
    card_hours = NumberColumn("Card-hours")
    idle_card_hours = NumberColumn("Idle card-hours", default="unknown")
    utilization = PercentColumn("Utilization")
    cost = NumberColumn(f"Cost, {settings.CURRENCY}", default="no price")
    idle_cost = NumberColumn("Of which idle", default="unknown")

    class Meta:
        empty_text = "No job held cards in this period."

    def render_job(self, value: str, record: dict[str, Any]) -> str:
        return link(reverse("job", args=[record["id"]]), value)

    def value_job(self, value: str) -> str:
        return value

    def value_project(self, value: int) -> str:
        return self.paths.get(value, NO_ROLE)


def job_report(request: HttpRequest) -> HttpResponse:
    from dashboards.job_report.rows import JobRows  # It loads pandas.

    filters = ReportFilter(request)
    period: Quarter | Month | None = filters.cleaned_data["period"] if filters.is_valid() else None
    rows = JobRows(filters.jobs_at_any_time() if period else Job.objects.none(), period or Quarter.current())
    table = ReportTable(RowData(rows), order_by="-idle_card_hours")
    table.paths = filters.paths
    context = {"title": "Jobs", "filters": filters, "period": period, "total": rows.total}
    return render(request, "dashboards/job_report.html", context | {"table": show(request, table, "jobs")})
