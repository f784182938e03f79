"""Awards, what each has paid for, and the sources of one budget."""

from collections.abc import Sequence
from typing import Any

import django_tables2 as tables
from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import urlencode

from budgets.awards.report import AwardReport, ReportLine
from budgets.balances import Balance
from budgets.models import Earmark, GpuModel
from budgets.periods import parse_period
from budgets.rates import RateCard
from budgets.sources import Source
from common import clock
from common.links import link
from common.tables import NUMERIC, NumberColumn, show
from engine.units import CARD, HOUR_S

Row = dict[str, Any]


class LinkColumn(tables.Column):
    """Leads to the row's `url`, if it has one."""

    def render(self, value: str, record: Row) -> str:
        return link(record["url"], value) if record.get("url") else value

    def value(self, value: str) -> str:
        return value


class DayColumn(tables.DateColumn):
    def __init__(self, verbose_name: str) -> None:
        super().__init__(verbose_name=verbose_name, format="j M Y", attrs={"td": {"class": "time"}})

    def value(self, value: object) -> str:
        return str(value)


class AwardTable(tables.Table):
    reference = LinkColumn("Award")
    funder = tables.Column()
    first_day = DayColumn("First day")
    last_day = DayColumn("Last day")
    amount = NumberColumn("Amount")
    spent = NumberColumn("Spent")
    left = NumberColumn("Left")
    unit = tables.Column()
    outlook = tables.Column(orderable=False)

    class Meta:
        empty_text = "No award funds a project that you can see."


class FundingTable(tables.Table):
    project = LinkColumn("Project")
    models = tables.Column(default="Any")
    amount = NumberColumn("Given")
    spent = NumberColumn("Spent")
    left = NumberColumn("Left")
    change = tables.Column("", orderable=False, exclude_from_export=True, attrs=NUMERIC)

    class Meta:
        empty_text = "It funds no project yet."

    def render_change(self, value: str) -> str:
        return link(value, "Change")


class PaidTable(tables.Table):
    month = tables.Column(attrs={"td": {"class": "time"}})
    project = tables.Column()
    model = tables.Column()
    card_hours = NumberColumn("Card-hours")
    gpu_hours = NumberColumn("GPU-hours")
    cost = NumberColumn(f"Cost, {settings.CURRENCY}", default="no price")

    class Meta:
        empty_text = "It has paid for nothing in this time."

    def render_month(self, value: str) -> str:
        return f"{parse_period(value).first_day:%b %Y}"

    def value_month(self, value: str) -> str:
        return value

    def render_cost(self, value: float) -> str:
        return f"{value:,.2f}"


class SourceTable(tables.Table):
    source = LinkColumn("Source")
    models = tables.Column(default="Any")
    last_day = DayColumn("Until")
    split = NumberColumn("Split")
    amount = NumberColumn("Budget")
    kept = NumberColumn("Of it, kept from before")
    used = NumberColumn("Used")
    left = NumberColumn("Left")
    card_hours = NumberColumn("Left in card-hours")

    class Meta:
        orderable = False


def outlook_of(report: AwardReport) -> str:
    if not report.days_left:
        return "Ended"
    if not report.has_begun:
        return "Not begun"
    if report.runs_out:
        return f"Runs out {report.runs_out.day} {report.runs_out:%b %Y}"
    return "Lasts to its end" if report.daily_pace else "No recent use"


def award_table(request: HttpRequest, reports: Sequence[AwardReport]) -> tables.Table:
    rows = [
        {name: getattr(report.award, name) for name in ("reference", "funder", "first_day", "last_day")}
        | {name: getattr(report, name) for name in ("amount", "spent", "left", "unit")}
        | {"url": report.award.get_absolute_url(), "outlook": outlook_of(report)}
        for report in sorted(reports, key=lambda report: (not report.days_left, report.award.last_day))
    ]
    return show(request, AwardTable(rows), "awards")


def funding_table(request: HttpRequest, report: AwardReport, *, may_change: bool) -> tables.Table:
    earmarks = report.award.earmarks.in_bulk()
    rows = [
        {
            "project": project.path,
            "url": project.get_absolute_url(),
            "models": ", ".join(earmarks[key].model_names),
            "amount": given,
            "spent": spent,
            "left": given - spent,
            "change": _funding_address(project.pk, earmarks[key]),
        }
        for project, key, given, spent in report.by_project()
    ]
    return show(request, FundingTable(rows, exclude=[] if may_change else ["change"]), "projects")


def _funding_address(project_id: int, earmark: Earmark) -> str:
    query = urlencode([("project", project_id), *(("models", key) for key in earmark.model_keys)])
    return f"{reverse('fund-award', args=[earmark.award_id])}?{query}"


def paid_table(request: HttpRequest, lines: Sequence[ReportLine]) -> tables.Table:
    rows = [
        line._asdict()
        | {"card_hours": line.part_seconds / (CARD * HOUR_S), "gpu_hours": line.gpu_seconds / HOUR_S}
        | {"cost": None if line.cost_milli is None else line.cost_milli / 1000}
        for line in lines
    ]
    return show(request, PaidTable(rows), "paid", per_page=200)


def source_table(request: HttpRequest, balance: Balance) -> tables.Table | None:
    """In the order in which they pay. None for a budget that is all ordinary time."""
    if not balance.sources:
        return None
    rates, model_ids = RateCard(), dict(GpuModel.objects.values_list("key", "pk"))
    rows = [_source_row(source, balance, rates, model_ids) for source in balance.sources]
    if balance.ordinary_held or balance.ordinary_used:
        amounts = {"amount": balance.ordinary_held, "used": balance.ordinary_used, "left": balance.spare}
        rows.append({"source": "Ordinary time"} | {name: amount / HOUR_S for name, amount in amounts.items()})
    unused = [name for name in ("split", "kept", "card_hours") if not any(row.get(name) for row in rows)]
    return show(request, SourceTable(rows, exclude=unused), "sources")


def _source_row(source: Source, balance: Balance, rates: RateCard, model_ids: dict[str, int]) -> Row:
    award, left = source.award, source.left if balance.elapsed < 1 else source.unspent
    day = min(max(source.first_day, clock.today()), source.last_day)
    weights = {rates.on(day, "", model_ids.get(key, 0)).weight_milli for key in source.model_keys}
    return {
        "source": " · ".join(filter(None, (award.reference, award.funder))) if award else "Grant for models",
        "url": award and award.get_absolute_url(),
        "models": ", ".join(source.earmark.model_names),
        "last_day": award.last_day if award else source.last_day,
        "split": source.split or None,
        "amount": source.amount / HOUR_S,
        "kept": round(source.kept / HOUR_S, 2) or None,
        "used": source.used / HOUR_S,
        "left": left / HOUR_S,
        "card_hours": left / HOUR_S * 1000 / weights.pop() if len(weights) == 1 else None,
    }
