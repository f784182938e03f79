"""The page of one project or portfolio, or of Unassigned."""

from typing import Any

from django.db.models import Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from budgets.access import has_role, holders
from budgets.balances import Balance, balance_of
from budgets.cost_centres import CostCentres
from budgets.models import AccountMapping, Role, TreeNode
from budgets.views.lookup import period_picker, visible_node
from budgets.views.member_caps import use_table
from budgets.views.members import member_table
from common import clock
from dashboards.burndown import burn_down
from dashboards.charts.burndown import burndown_figure
from dashboards.delivery import summed_deliveries
from dashboards.horizon import Horizon
from dashboards.standing import Standing, standings
from dashboards.tables.awards import source_table
from dashboards.tables.jobs import job_table
from dashboards.tables.ledger import entries_of, ledger_table
from dashboards.tables.usage import day_table, usage_table
from dashboards.views.parts import breakdown, owns_anything, shown_quarter
from engine.units import CARD
from people.access import user_of
from people.models import User
from scheduler_bridge.models import Job
from scheduler_bridge.spans import jobs_alive
from scheduler_bridge.state.committed import committed_below

SHORT_TABLE = 10
BREAKDOWNS = ("user", "model", "account", "cluster")
MANY_PROJECTS = 200  # Each breakdown reads all their usage, so a portfolio with more shows one at a time.


def budget(request: HttpRequest, pk: int) -> HttpResponse:
    user, node, quarter = user_of(request), visible_node(request, pk), shown_quarter(request)
    horizon = Horizon.of(quarter)
    balance = balance_of(node, quarter, user) or Balance(node=node)  # Unassigned is left out if empty.
    [standing] = standings([balance], horizon)
    jobs = Job.objects.filter(jobs_alive(quarter.start_s, quarter.end_s), project__in=standing.node_ids)
    context: dict[str, Any] = {
        "node": node,
        "horizon": horizon,
        "total": standing.balance,
        "card_seconds": balance.part_seconds / CARD,
        "jobs": job_table(
            request,
            jobs,
            per_page=SHORT_TABLE,
            before_s=quarter.end_s,
            exclude=[] if standing.children else ["project"],
        ),
        **period_picker(request, quarter),
    }
    if node.kind == TreeNode.Kind.UNASSIGNED:
        context["accounts"] = usage_table(request, standing, "account", per_page=25, assignable=owns_anything(user))
        return render(request, "dashboards/unassigned.html", context)

    entries = entries_of(standing.node_ids, quarter)
    delivered = summed_deliveries([balance], quarter)
    context |= {
        "delivery": delivered.get(node.pk),
        "committed": committed_below(quarter, [balance])[node.pk],
        "sources": source_table(request, balance),
        "has_model_time": any(source.model_keys for source in balance.sources),
        "crumbs": _crumbs(user, node),
        **_usage(request, standing),
        "ledger": ledger_table(request, entries, per_page=SHORT_TABLE),
        "members": member_table(request, node, per_page=SHORT_TABLE),
        "caps": use_table(request, node, may_change=False) if node.member_caps.exists() else None,
        "cost_centre": CostCentres().on(clock.today(), node.pk),
        "accounts": _accounts(node),
        **_burn_down(request, standing),
        **_rights(user, node),
    }
    if standing.children:
        context |= breakdown(request, standing.children, delivered)
    return render(request, "dashboards/budget.html", context)


def _usage(request: HttpRequest, standing: Standing) -> dict[str, Any]:
    if standing.project_count > MANY_PROJECTS:
        by = request.GET["by"] if request.GET.get("by") in BREAKDOWNS else "model"
        return {"usage": {by: usage_table(request, standing, by)}, "breakdowns": [b for b in BREAKDOWNS if b != by]}
    usage = {by: usage_table(request, standing, by) for by in BREAKDOWNS}
    return {"usage": {by: table for by, table in usage.items() if by in ("user", "model") or len(table.rows) > 1}}


def _burn_down(request: HttpRequest, standing: Standing) -> dict[str, Any]:
    burn, balance = burn_down(standing), standing.balance
    return {
        "outlook": standing.outlook,
        "runs_out_early": standing.runs_out_early,
        "has_ended": standing.has_ended,
        "spent_on": burn.spent_on,
        "burndown": burndown_figure(burn, standing.node) if balance.budget or balance.used else None,
        "days": day_table(request, burn, standing.node.pk),
    }


def _rights(user: User, node: TreeNode) -> dict[str, Any]:
    return {
        "is_owner": has_role(user, Role.OWNER, node),
        "owns_another": TreeNode.objects.where_role(user, Role.OWNER).exclude(pk=node.pk).exists(),
        "is_lead": has_role(user, Role.LEAD, node),
        "can_move": has_role(user, Role.OWNER, node.parent) if node.parent else user.is_superuser,
        "funders": holders(node.parent or node, Role.OWNER, inherited=True)[:3],
    }


def _crumbs(user: User, node: TreeNode) -> list[tuple[str, str | None]]:
    """The portfolios above, with a link to those that the user may open."""
    visible = set(TreeNode.objects.visible_to(user).above(node).values_list("pk", flat=True))
    return [(a.name, a.get_absolute_url() if a.pk in visible else None) for a in TreeNode.objects.above(node)]


def _accounts(node: TreeNode) -> list[str]:
    later = AccountMapping.objects.filter(account=OuterRef("account"), since_s__gt=OuterRef("since_s"))
    return list(node.mappings.exclude(Exists(later)).order_by("account__key").values_list("account__name", flat=True))
