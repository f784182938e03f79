from django.urls import URLPattern, URLResolver, include, path

from dashboards.advice.views import moves
from dashboards.operations.metrics import MetricsView
from portal import views
from replays.what_if_page import what_if

urlpatterns: list[URLPattern | URLResolver] = [
    path("healthz", views.healthz, name="healthz"),
    path("api/", include("portal.api_urls")),
    path("tasks/", include("background.urls")),
    path("import/", include("importing.uploads.urls")),
    path("users/scheduler/", include("scheduler_bridge.web.logins.urls")),
    path("replays/", include("replays.urls")),
    path("clusters/", include("tuning.urls")),
    path("readyz", views.readyz, name="readyz"),
    path("operations/", include("dashboards.operations.urls")),
    path("metrics", MetricsView.as_view(), name="metrics"),
    path("", include("scheduler_bridge.telemetry.urls")),
    path("", include("signin.urls")),
    path("clusters/", include("scheduler_bridge.setup.urls")),
    path("", include("scheduler_bridge.web.plans.urls")),
    path("", include("assistant.urls")),
    path("planning/drafts/<int:pk>/what-if/", what_if, name="what-if"),
    path("planning/moves/", moves, name="suggested-moves"),
    path("planning/", include("budgets.planning.urls")),
    path("statements/", include("budgets.statements.urls")),
    path("settings/notices/", include("people.delivery.urls")),
    path("webhooks/", include("people.events.urls")),
    path("", include("people.urls")),
    path("", include("budgets.urls")),
    path("", include("scheduler_bridge.repacks.urls")),
    path("", include("scheduler_bridge.web.urls")),
    path("", include("dashboards.urls")),
]
