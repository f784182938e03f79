from collections import Counter
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse

from budgets.access import is_site_leadership, require_site_leadership
from budgets.balances import balances, known_quarters, total_of
from budgets.closing import close_period
from budgets.frozen import is_closed
from budgets.models import Closing, TreeNode
from budgets.planning.models import Proposal
from budgets.planning.reports import Row, report_rows
from budgets.preview.pages import asks_first, confirming
from budgets.quarters import Quarter
from budgets.views.lookup import period_picker, quarter_in_query, visible_node
from common import clock
from common.forms import form_page, posted
from common.tables import csv_response
from common.templatetags.figures import column_format, hours
from engine.units import HOUR_S
from people.access import user_of

IN_HOURS = {
    **{name: f"{name}_gpu_hours" for name in ("asked", "funded", "used", "unused", "owed", "delivered")},
    "card_seconds": "held_card_hours",
    "idle": "idle_card_hours",
}


class CloseForm(forms.Form):
    carry_over_percent = forms.IntegerField(
        label="Carry-over, in percent",
        min_value=0,
        max_value=100,
        help_text="Each project keeps what it left, up to this much of its budget. With 0, unused time lapses.",
    )


def listing(request: HttpRequest) -> HttpResponse:
    user, current = user_of(request), Quarter.current()
    visible = list(TreeNode.objects.visible_to(user).exclude(kind=TreeNode.Kind.UNASSIGNED))
    ids = {node.pk for node in visible}
    closings = {closing.period: closing for closing in Closing.objects.all()}
    context = {
        "tops": [node for node in visible if node.parent_id not in ids],
        "quarters": [(q, closings.get(str(q)), q < current) for q in known_quarters() if q <= current],
        "may_close": is_site_leadership(user),
    }
    return render(request, "planning/reports.html", context)


def report(request: HttpRequest, pk: int) -> HttpResponseBase:
    node, quarter = visible_node(request, pk), quarter_in_query(request)
    rows = [_with_ratios(row) for row in report_rows(node, quarter)]
    if "csv" in request.GET:
        lines = [list(in_hours(row).values()) for row in rows]
        return csv_response([["path", *IN_HOURS.values(), "cost"], *lines], f"report-{quarter}.csv")
    closing = Closing.objects.filter(period=str(quarter)).first()
    written = column_format(row["unused"] / HOUR_S for row in rows)
    rows = [row | {"unused_text": written(row["unused"] / HOUR_S)} for row in rows]
    verdicts = Counter(outcome["verdict"] for row in rows for outcome in row["outcomes"])
    context = {
        "node": node,
        "top": rows[0] if rows else None,
        "rows": (listed := rows[1:] or rows),  # Never paged, or a print would lack rows that its totals count.
        "promising": [row for row in listed if row["outcomes"]],
        "promised": verdicts.total(),
        "verdicts": dict(verdicts),
        "closing": closing,
        "now_s": clock.now_s(),
        "may_close": not closing and quarter < Quarter.current() and is_site_leadership(user_of(request)),
        **period_picker(request, quarter),
    }
    return render(request, "planning/report.html", context)


@asks_first
def close(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    require_site_leadership(user, "close a quarter")
    quarter = quarter_in_query(request) if request.GET.get("period") else Quarter.current().plus(-1)
    if request.method != "POST" and is_closed(quarter):
        messages.info(request, f"{quarter} is already closed.")
        return redirect("reports")

    def perform(form: CloseForm) -> str:
        title, submit = f"Close {quarter}", f"Close {quarter} for good"
        with confirming(request, f"{quarter} was closed", title=title, submit=submit, back=reverse("reports")):
            closing, is_new = close_period(actor=user, quarter=quarter, **form.cleaned_data)
        carried = hours(closing.carried_gpu_seconds)
        messages.success(
            request, f"{quarter} {'is' if is_new else 'was already'} closed. {carried} GPU-hours were carried over."
        )
        return reverse("reports")

    found = balances(quarter).values()
    projects = [b for b in found if b.node.kind == TreeNode.Kind.PROJECT]
    funded = [balance.node for balance in projects if balance.budget]
    unreported = Proposal.objects.filter(round__period=str(quarter), outcomes__verdict="", project__in=funded)
    context = {
        "quarter": quarter,
        "total": total_of(found, elapsed=1),
        "unreported": unreported.distinct().select_related("project"),
    }
    form = CloseForm(posted(request), initial={"carry_over_percent": settings.CARRY_OVER_PERCENT})
    return form_page(request, form, perform, template="planning/close.html", **context)


def in_hours(row: Row) -> dict[str, Any]:
    amounts = {title: None if row[name] is None else round(row[name] / HOUR_S, 4) for name, title in IN_HOURS.items()}
    return {"path": row["path"], **amounts, "cost": None if row["cost_milli"] is None else row["cost_milli"] / 1000}


def _with_ratios(row: Row) -> Row:
    return row | {
        "cost": None if row["cost_milli"] is None else round(row["cost_milli"] / 1000),
        "impact": row["met"] / row["owed"] if row["owed"] else None,
        "idle_share": row["idle"] / row["watched"] if row["watched"] else None,
    }
