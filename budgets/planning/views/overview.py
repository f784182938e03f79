"""Where planning starts: a quarter's rounds and drafts, as far as they concern the user."""

from django.db.models import Count, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from budgets.balances import balances
from budgets.models import Role, TreeNode
from budgets.planning.continuing import unplanned
from budgets.planning.models import Draft, Round
from budgets.planning.views.lookup import planned_quarter
from budgets.quarters import Quarter
from budgets.views.lookup import period_picker
from people.access import user_of


def overview(request: HttpRequest) -> HttpResponse:
    user, quarter = user_of(request), planned_quarter(request)
    owned = list(TreeNode.objects.where_role(user, Role.OWNER).filter(kind=TreeNode.Kind.PORTFOLIO))
    owned_ids = {node.pk for node in owned}
    visible = Round.objects.filter(pk__in=Round.objects.visible_to(user).values("pk"), period=str(quarter))
    counted = visible.annotate(count=Count("proposals"), asked=Sum("proposals__full_gpu_seconds"))
    rounds = {call.portfolio_id: call for call in counted.select_related("portfolio")}
    drafts = list(Draft.objects.visible_to(user).filter(period=str(quarter)).order_by("changed_s", "id"))
    funded = balances(quarter, user) if owned else {}
    plans = [
        {
            "portfolio": node,
            "is_top": node.parent_id not in owned_ids,
            "balance": funded.get(node.pk),
            "round": rounds.pop(node.pk, None),
            "drafts": (own := [draft for draft in drafts if draft.portfolio_id == node.pk]),
            "published": max((d for d in own if d.published_s), key=lambda d: d.published_s or 0, default=None),
        }
        for node in owned
    ]
    elsewhere = Round.objects.visible_to(user).under_way().exclude(period=str(quarter))
    context = {
        "plans": [plan for plan in plans if plan["is_top"] or plan["round"] or plan["drafts"]],
        "lower": [plan for plan in plans if not (plan["is_top"] or plan["round"] or plan["drafts"])],
        "rounds": rounds.values(),
        "elsewhere": elsewhere.select_related("portfolio"),
        "warnings": unplanned(user),
        "is_next": quarter == Quarter.current().plus(1),
        "is_lead": user.memberships.filter(role=Role.LEAD).exists(),
        "is_over": quarter < Quarter.current(),
        **period_picker(request, quarter),
    }
    return render(request, "planning/overview.html", context)
