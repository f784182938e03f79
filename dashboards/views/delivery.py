from math import inf
from typing import Any

import django_tables2 as tables
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.html import format_html

from budgets.periods import parse_period
from budgets.quarters import Quarter
from budgets.views.lookup import budget_url
from common.tables import NUMERIC, NumberColumn, show
from common.templatetags.figures import of_owed
from dashboards.delivery import NodeDelivery, Verdict, deliveries, ratio_over
from dashboards.views.parts import period_choices, shown_quarter, starved_among
from engine.units import HOUR_S
from people.access import user_of

AMOUNTS = ("budget", "asked", "owed", "delivered", "shortfall", "used")


class DeliveryTable(tables.Table):
    path = tables.Column("Name", linkify=lambda record: budget_url(record["node"], record["quarter"]))
    verdict = tables.Column("Verdict", attrs={"td": {"class": "time"}})
    ratio = tables.Column("Of owed", attrs=NUMERIC, default="–")
    budget = NumberColumn("Budget")
    asked = NumberColumn("Asked for", default="unknown")
    owed = NumberColumn("Owed", default="unknown")
    delivered = NumberColumn("Delivered", default="unknown")
    shortfall = NumberColumn("Not delivered", default="unknown")
    used = NumberColumn("Used")

    class Meta:
        empty_text = "There are no projects to show."

    def render_verdict(self, value: Verdict) -> str:
        return format_html('<span class="{}">{}</span>', "bad" if value == Verdict.STARVED else "muted", value)

    def render_ratio(self, value: float) -> str:
        return of_owed(value)

    def value_verdict(self, value: Verdict) -> str:
        return value.value

    def value_ratio(self, value: float) -> float:
        return round(value, 4)


def delivery(request: HttpRequest) -> HttpResponse:
    period = parse_period(text) if (text := request.GET.get("period")) else shown_quarter(request)
    quarter, kind = Quarter.containing(period.first_day), request.GET.get("view")
    found = list(deliveries(period, user_of(request)).values())
    projects = sorted((d for d in found if d.is_project), key=lambda d: (not d.is_starved, _share(d), d.path))
    listed = [d for d in found if not d.is_project] if kind == "portfolios" else projects
    owed, met = sum(d.owed or 0 for d in projects), sum(d.met or 0 for d in projects)
    covered = found[0].covered if found else None
    context = {
        "quarter": period,
        "quarters": period_choices(period),
        "kept": {"view": kind} if kind == "portfolios" else {},
        "has_nodes": bool(found),
        "covered": covered,
        "is_partial": covered != (period.start_s, period.end_s),
        "owed": owed,
        "ratio": ratio_over(projects),
        "shortfall": owed - met,
        "project_count": len(projects),
        "quiet_count": sum(d.asked_little for d in projects),
        **starved_among(projects),
        "table": show(request, DeliveryTable([_row(d, quarter) for d in listed]), "delivery", per_page=100),
    }
    return render(request, "dashboards/delivery.html", context)


def _share(found: NodeDelivery) -> float:
    return inf if found.ratio is None else found.ratio


def _row(found: NodeDelivery, quarter: Quarter) -> dict[str, Any]:
    amounts = {name: None if (seconds := getattr(found, name)) is None else seconds / HOUR_S for name in AMOUNTS}
    return (
        amounts | {name: getattr(found, name) for name in ("node", "path", "verdict", "ratio")} | {"quarter": quarter}
    )
