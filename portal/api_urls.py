from django.contrib.auth.decorators import login_required
from django.urls import URLPattern, URLResolver, include, path, re_path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.routers import DefaultRouter

from background.api import TaskViewSet
from budgets.api import accounts, awards, entries, exports, memberships, movements, periods, rates, tree, usage
from budgets.api.cost_centres import CostCentreViewSet
from budgets.api.member_caps import MemberCapViewSet
from budgets.planning.api import default_plans, drafts, maintenance, proposals, reports, requests, rounds
from budgets.statements.api import StatementTotalViewSet, StatementViewSet, UnfundedBillingViewSet
from common.api.views import NoSuchRoute
from dashboards.api.delivery import DeliveryViewSet
from dashboards.api.moments import MomentViewSet
from dashboards.api.views import BalanceViewSet
from dashboards.job_report.api import JobReportViewSet
from dashboards.operations.api import OperationsViewSet
from dashboards.reports.api import ReportsViewSet
from importing import api as imports
from people.api import UserViewSet
from people.inbox_api import InboxViewSet
from people.login_api import LoginViewSet, LogoutViewSet
from people.tokens_api import TokenViewSet
from replays.api import ReplayViewSet
from replays.buy_or_rent.api import HardwareComparisonViewSet
from replays.what_if_api import WhatIfViewSet
from scheduler_bridge.repacks.api import RepackViewSet
from scheduler_bridge.telemetry.api import CardViewSet, TelemetryViewSet, TokenReportViewSet
from scheduler_bridge.web.api import clusters, control, jobs, nodes, runs
from scheduler_bridge.web.plans.api import PlanViewSet
from tuning.api import EvolutionViewSet

router = DefaultRouter()
router.include_format_suffixes = False
router.register("tree", tree.TreeViewSet, "tree")
router.register("memberships", memberships.MembershipViewSet, "membership")
router.register("member-caps", MemberCapViewSet, "member-cap")
router.register("accounts", accounts.AccountViewSet, "account")
router.register("assignments", accounts.AssignmentViewSet, "assignment")
router.register("periods", periods.PeriodViewSet, "period")
router.register("default-plans", default_plans.DefaultPlanViewSet, "default-plan")
router.register("balances", BalanceViewSet, "balance")
router.register("delivery", DeliveryViewSet, "delivery")
router.register("entries", entries.EntryViewSet, "entry")
router.register("grants", movements.GrantViewSet, "grant")
router.register("transfers", movements.TransferViewSet, "transfer")
router.register("refunds", movements.RefundViewSet, "refund")
router.register("adjustments", movements.AdjustmentViewSet, "adjustment")
router.register("awards", awards.AwardViewSet, "award")
router.register("exports", exports.ExportViewSet, "export")
router.register("rates", rates.RateViewSet, "rate")
router.register("usage", usage.UsageViewSet, "usage")
router.register("cost-centres", CostCentreViewSet, "cost-centre")
router.register("statements", StatementViewSet, "statement")
router.register("statement-totals", StatementTotalViewSet, "statement-total")
router.register("unfunded-billing", UnfundedBillingViewSet, "unfunded-billing")
router.register("rounds", rounds.RoundViewSet, "round")
router.register("proposals", proposals.ProposalViewSet, "proposal")
router.register("drafts", drafts.DraftViewSet, "draft")
router.register("what-ifs", WhatIfViewSet, "what-if")
router.register("requests", requests.RequestViewSet, "request")
router.register("give-backs", requests.GiveBackViewSet, "give-back")
router.register("maintenance", maintenance.MaintenanceViewSet, "maintenance")
router.register("reports", reports.ReportViewSet, "report")
router.register("inbox", InboxViewSet, "inbox")
router.register("clusters", clusters.ClusterViewSet, "cluster")
router.register("control", control.ControlViewSet, "control")
router.register("changes", control.ChangeViewSet, "change")
router.register("plans", PlanViewSet, "plan")
router.register("specs", control.SpecViewSet, "spec")
router.register("repacks", RepackViewSet, "repack")
router.register("nodes", nodes.NodeViewSet, "node")
router.register("jobs", jobs.JobViewSet, "job")
router.register("job-reports", JobReportViewSet, "job-report")
router.register("runs", runs.RunViewSet, "run")
router.register("imports", imports.ImportViewSet, "import")
router.register("past-imports", imports.PastImportViewSet, "past-import")
router.register("replays", ReplayViewSet, "replay")
router.register("hardware-comparisons", HardwareComparisonViewSet, "hardware-comparison")
router.register("cards", CardViewSet, "card")
router.register("telemetry", TelemetryViewSet, "telemetry")
router.register("token-reports", TokenReportViewSet, "token-report")
router.register("operations", OperationsViewSet, "operations")
router.register("placement-searches", EvolutionViewSet, "placement-search")
router.register("tasks", TaskViewSet, "task")
router.register("tokens", TokenViewSet, "token")
router.register("users", UserViewSet, "user")

urlpatterns: list[URLPattern | URLResolver] = [
    path("v1/", include((router.urls, "api"))),
    path("v1/", include("assistant.api")),
    path("v1/login/", LoginViewSet.as_view({"post": "begin"})),
    path("v1/login/token/", LoginViewSet.as_view({"post": "token"})),
    path("v1/logout/", LogoutViewSet.as_view({"post": "logout"})),
    path("v1/moment/", MomentViewSet.as_view({"get": "moment"})),
    *(path(f"v1/{name}/", ReportsViewSet.as_view({"get": name})) for name in ("advice", "scorecard", "brief")),
    re_path("^v1/", NoSuchRoute.as_view()),
    path("schema/", SpectacularAPIView.as_view(), name="api-schema"),
    path("docs/", login_required(SpectacularSwaggerSplitView.as_view(url_name="api-schema")), name="api-docs"),
]
