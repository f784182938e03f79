"""A quarter's usage, broken down."""

from collections.abc import Sequence
from typing import Any

import django_tables2 as tables
from django.conf import settings
from django.http import HttpRequest
from django.utils.html import format_html

from budgets.models import QuarterUsage, TreeNode
from budgets.usage import totals
from common import clock
from common.links import address
from common.tables import NUMERIC, NumberColumn, show
from dashboards.burndown import BurnDown
from dashboards.standing import Standing
from dashboards.tables.columns import UsageColumn
from engine.units import HOUR_S


class UsageTable(tables.Table):
    name = tables.Column()
    card_hours = UsageColumn("Card-hours")
    unfunded_card_hours = UsageColumn("Of which unfunded", funded="no")
    gpu_hours = UsageColumn("GPU-hours charged", funded="yes")
    cost = NumberColumn(f"Cost, {settings.CURRENCY}", default="no price")
    assign = tables.Column("", accessor="name", orderable=False, exclude_from_export=True, attrs=NUMERIC)

    class Meta:
        empty_text = "No usage in this period."

    def render_assign(self, value: str) -> str:
        url = address("assign-account", account=value)
        return format_html('<a href="{}" aria-label="Assign {}">Assign</a>', url, value)


class DayTable(tables.Table):
    day = tables.DateColumn(format="D j M", attrs={"td": {"class": "time"}})
    funding = NumberColumn("Funding changed")
    used = UsageColumn("Used", funded="yes")
    left = NumberColumn("Left")
    even = NumberColumn("At an even pace")
    forecast = NumberColumn("Forecast")
    low = NumberColumn("Band, low")
    high = NumberColumn("Band, high")

    def value_day(self, record: dict[str, Any]) -> str:
        return record["day"].isoformat()


def usage_table(
    request: HttpRequest, standing: Standing, by: str, *, per_page: int = 10, assignable: bool = False
) -> tables.Table:
    quarter = standing.horizon.quarter
    usage = QuarterUsage.objects.during(quarter).filter(project__in=standing.node_ids)
    scope = {"project": standing.node.pk, "period": quarter}
    rows = [total._asdict() | {"runs": scope | {by: total.name}} for total in totals(usage, by)]
    hidden = [*_blank(rows, ["unfunded_card_hours", "cost"]), *([] if assignable else ["assign"])]
    if standing.node.kind == TreeNode.Kind.UNASSIGNED:  # No budget pays for it.
        hidden += ["unfunded_card_hours", "gpu_hours"]
    name = tables.Column(by.capitalize(), attrs={"td": {"class": "time"}})
    table = UsageTable(rows, exclude=hidden, extra_columns=[("name", name)])
    return show(request, table, f"by-{by}", per_page=per_page)


def day_table(request: HttpRequest, burn: BurnDown, node_id: int) -> tables.Table:
    """The burn-down's figures: each past day at its end, and then the forecast."""
    rows: list[dict[str, Any]] = [
        {"day": day.day, "runs": {"project": node_id, "day": day.day}}
        | _in_hours(funding=day.funding or None, used=day.used, left=day.left, even=burn.even_pace(day.end_s))
        for day in burn.days
    ]
    if ahead := burn.projection:
        points = list(zip(ahead.expected, ahead.heavy, ahead.light, strict=True))[1:]
        by_day = {
            clock.moment(at_s - 1).date(): _in_hours(even=burn.even_pace(at_s), forecast=left, low=low, high=high)
            for (at_s, left), (_, low), (_, high) in points
        }
        rows += [{"day": day} | figures for day, figures in by_day.items()]
    hidden = [] if ahead else ["forecast", "low", "high"]
    return show(request, DayTable(rows, exclude=hidden), "burn-down", per_page=14)


def _in_hours(**gpu_seconds: float | None) -> dict[str, Any]:
    return {name: None if value is None else value / HOUR_S for name, value in gpu_seconds.items()}


def _blank(rows: Sequence[dict[str, Any]], columns: list[str]) -> list[str]:
    return [column for column in columns if not any(row[column] for row in rows)]
