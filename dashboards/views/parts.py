"""What the portfolio and a budget's page have in common."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db.models import Max
from django.http import HttpRequest

from budgets.balances import known_quarters
from budgets.models import Entry, Role, SiteUsage
from budgets.periods import Month, months_of
from budgets.quarters import Quarter
from budgets.views.lookup import quarter_in_query
from common import clock
from dashboards.charts.treemap import treemap_figure
from dashboards.delivery import NodeDelivery
from dashboards.standing import Standing
from dashboards.tables.tree import project_table, tree_table
from people.models import User
from scheduler_bridge.state.delivery import MOST_NAMED


def shown_quarter(request: HttpRequest) -> Quarter:
    """The one in the URL, or the current one. If that is empty, as after importing old jobs, the last one used."""
    quarter = quarter_in_query(request)
    if request.GET.get("period") or Entry.objects.filter(period=str(quarter)).exists():
        return quarter
    last_day = SiteUsage.objects.filter(day__lte=quarter.last_day).aggregate(last=Max("day"))["last"]
    return Quarter.containing(last_day) if last_day else quarter


def period_choices(shown: Quarter | Month) -> list[Quarter | Month]:
    """The quarters and months that have begun, the latest first."""
    periods: list[Quarter | Month] = []
    for quarter in sorted({Quarter.containing(shown.first_day), *known_quarters()}, reverse=True):
        periods += [quarter, *reversed(months_of(quarter))]
    return [period for period in periods if period == shown or period.first_day <= clock.today()]


def starved_among(projects: Iterable[NodeDelivery]) -> dict[str, Any]:
    """The context of `dashboards/parts/starved.html`."""
    starved = sorted((project for project in projects if project.is_starved), key=lambda project: project.ratio or 0)
    named, others = starved[:MOST_NAMED], starved[MOST_NAMED:]
    return {"starved_count": len(starved), "worst_starved": named, "more_starved": len(others)}


def breakdown(request: HttpRequest, roots: Sequence[Standing], delivered: Mapping[int, NodeDelivery]) -> dict[str, Any]:
    """The context of `dashboards/parts/breakdown.html`."""
    projects = [standing for root in roots for standing in root.walk() if standing.is_project]
    short = [standing for standing in projects if standing.needs_attention]
    view, text = request.GET.get("view", ""), request.GET.get("q", "").strip()
    if text or view in ("projects", "short"):
        view = "short" if view == "short" else "projects"
        listed, order = (short, "outlook") if view == "short" else (projects, "name")
        matching = [s for s in listed if text.casefold() in s.balance.path.casefold()]
        table = project_table(request, matching, delivered, order=order)
    else:
        view, table = "", tree_table(request, roots, delivered)
    return {
        "tree": table,
        "treemap": treemap_figure(roots),
        "fastest": sorted(short, key=lambda standing: -(standing.pace or 0))[:MOST_NAMED],
        "view": view,
        "text": text,
        "project_count": len(projects),
        "short_count": len(short),
        "spent_count": sum(standing.balance.remaining <= 0 for standing in short),
        "running_out_count": sum(standing.balance.remaining > 0 for standing in short),
        **starved_among(delivered[s.node.pk] for s in projects if s.node.pk in delivered),
    }


def owns_anything(user: User, kind: str | None = None) -> bool:
    owned = user.memberships.filter(role=Role.OWNER)
    return user.is_superuser or (owned.filter(node__kind=kind) if kind else owned).exists()
