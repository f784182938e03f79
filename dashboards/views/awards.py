"""The list of awards, and each one's page, which is also its funder's report."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from budgets.awards.funding import quarters_of
from budgets.awards.report import reports_of
from budgets.awards.warnings import WARNING_DAYS
from budgets.models import Award
from budgets.periods import parse_period
from budgets.views.awards import visible_award
from common import clock
from dashboards.charts.burndown import award_figure
from dashboards.tables.awards import award_table, funding_table, paid_table
from engine.units import CARD
from people.access import user_of


def awards(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    table = award_table(request, reports_of(Award.objects.visible_to(user), user))
    return render(request, "dashboards/awards.html", {"table": table})


def award(request: HttpRequest, pk: int) -> HttpResponse:
    user, found = user_of(request), visible_award(request, pk)
    period = parse_period(text) if (text := request.GET.get("period")) else None
    [report] = reports_of([found], user)
    lines = report.lines(period)
    costs = [line.cost_milli for line in lines if line.cost_milli is not None]
    ends_soon = report.has_begun and 0 < report.days_left <= max(WARNING_DAYS)
    context = {
        "award": found,
        "report": report,
        "may_lapse": ends_soon and report.left >= 1 and not report.runs_out,
        "burndown": award_figure(report),
        "projects": funding_table(request, report, may_change=user.is_superuser),
        "paid": paid_table(request, lines),
        "period": period,
        "quarters": quarters_of(found.first_day, min(found.last_day, clock.today())),
        "card_seconds": sum(line.part_seconds for line in lines) / CARD,
        "gpu_seconds": sum(line.gpu_seconds for line in lines),
        "cost": f"{sum(costs) / 1000:,.2f}" if costs else None,
    }
    return render(request, "dashboards/award.html", context)
