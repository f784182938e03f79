"""Everything that a person may see, as one tree."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from budgets.balances import balances, total_of
from budgets.models import Entry, TreeNode
from budgets.supply import healthy_supply, overfunding_warning
from budgets.views.lookup import period_picker
from dashboards.delivery import summed_deliveries
from dashboards.horizon import Horizon
from dashboards.standing import standings
from dashboards.tables.usage import usage_table
from dashboards.views.parts import breakdown, owns_anything, shown_quarter
from engine.units import CARD
from people.access import user_of
from replays.access import answers_for_supply
from scheduler_bridge.models import Job


def portfolio(request: HttpRequest) -> HttpResponse:
    user, quarter = user_of(request), shown_quarter(request)
    horizon = Horizon.of(quarter)
    roots = standings([balance for balance in balances(quarter, user).values() if not balance.parent], horizon)
    if not roots and not user.sees_everything:
        return redirect("home")
    is_owner = owns_anything(user)
    context: dict[str, Any] = {
        "title": "Portfolio" if is_owner or user.sees_everything else "Your projects",
        "horizon": horizon,
        "total": total_of((root.balance for root in roots), horizon.elapsed),
        "is_empty": not roots,
        "can_fund": is_owner,
        "can_create": owns_anything(user, TreeNode.Kind.PORTFOLIO),
    }
    if answers_for_supply(user):
        context |= {"supply": healthy_supply(quarter), "shows_supply": True, "warning": overfunding_warning(quarter)}
    if user.is_superuser:
        context |= {"lacks_budgets": not Entry.objects.exists(), "lacks_jobs": not Job.objects.exists()}
    if unassigned := next((root for root in roots if root.node.kind == TreeNode.Kind.UNASSIGNED), None):
        context |= {
            "unassigned": unassigned.node,
            "unassigned_card_seconds": unassigned.balance.part_seconds / CARD,
            "accounts": usage_table(request, unassigned, "account", assignable=is_owner),
        }
    context |= breakdown(request, roots, summed_deliveries((root.balance for root in roots), quarter))
    context |= period_picker(request, quarter, keep=("view", "q"))
    return render(request, "dashboards/portfolio.html", context)
