"""The reports are imported when they are asked for, as they load pandas."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from budgets.statements.months import has_statements
from common.tables import show
from common.templatetags.figures import UNKNOWN, column_format
from dashboards.views.parts import period_choices
from people.access import user_of
from replays.access import answers_for_supply
from scheduler_bridge.models import Cluster

MOST_ROWS = 10  # Of a table in the brief, which has to fit one sheet.


def index(request: HttpRequest) -> HttpResponse:
    context = {"may_replay": answers_for_supply(user_of(request)), "has_statements": has_statements()}
    return render(request, "reports/index.html", context)


def brief(request: HttpRequest) -> HttpResponse:
    from dashboards.operations.blocks import money
    from dashboards.operations.scope import card_hours
    from dashboards.reports.asking import ask_brief

    found = ask_brief(user_of(request), request.GET.get("period", ""))
    losses = found.waste.losses
    lost = [None if loss.part_seconds is None else card_hours(loss.part_seconds) for loss in losses]
    context = {
        "brief": found,
        "quarter": found.period,
        "quarters": period_choices(found.period),
        "projects": found.projects[:MOST_ROWS],
        "accounts": [(account, money(account.cost)) for account in found.accounts[:MOST_ROWS]],
        "more": max(0, len(found.projects or found.accounts) - MOST_ROWS),
        "losses": list(zip(losses, _column(lost), _column([loss.cost for loss in losses], is_money=True), strict=True)),
    }
    return render(request, "reports/brief.html", context)


def _column(values: list[float | None], *, is_money: bool = False) -> list[str]:
    written = column_format(values, is_money=is_money)
    return [UNKNOWN if value is None else written(value) for value in values]


def advice(request: HttpRequest) -> HttpResponse:
    from dashboards.operations.scope import card_hours
    from dashboards.reports.asking import ask_advice
    from dashboards.reports.tables import RunsTable, StopsTable

    found = ask_advice(user_of(request), _days(request, "from", "to"), request.GET.get("cluster", ""))
    groups = {"project": found.by_project, "user": found.by_user, "cause": found.by_cause}
    context = {
        "report": found,
        "at_risk": card_hours(found.total.lost) if found.total else None,
        "clusters": Cluster.objects.exclude(backend=""),
        "groups": {by: show(request, StopsTable(rows), f"by-{by}", per_page=10) for by, rows in groups.items()},
        "runs": show(request, RunsTable(found.stops), "runs", per_page=15),
    }
    return render(request, "reports/advice.html", context)


def scorecard(request: HttpRequest) -> HttpResponse:
    from dashboards.reports.asking import ask_scorecard
    from dashboards.reports.tables import scorecard_row

    before, after = (_days(request, f"{side}_from", f"{side}_to") for side in ("before", "after"))
    found = ask_scorecard(user_of(request), before, after, request.GET.get("cluster", ""))
    context = {
        "scorecard": found,
        "is_default": not before,
        "rows": [scorecard_row(line) for line in found.lines],
        "clusters": Cluster.objects.all(),
    }
    return render(request, "reports/scorecard.html", context)


def _days(request: HttpRequest, first: str, last: str) -> str:
    """From two date fields, as `parse_days` reads them."""
    days = [request.GET.get(name, "") for name in (first, last)]
    return "..".join(days) if any(days) else ""
