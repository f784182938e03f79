from django.urls import path

from budgets.planning.views import drafts, maintenance, overview, proposals, reports, requests, rounds, sheet

urlpatterns = [
    path("", overview.overview, name="planning"),
    path("portfolios/<int:pk>/round/", rounds.edit, name="edit-round"),
    path("portfolios/<int:pk>/draft/", drafts.start, name="start-draft"),
    path("rounds/<int:pk>/", rounds.show, name="round"),
    path("rounds/<int:pk>/open/", rounds.open_, name="open-round"),
    path("rounds/<int:pk>/propose/<int:project_id>/", proposals.edit, name="propose"),
    path("proposals/<int:pk>/", proposals.show, name="proposal"),
    path("proposals/<int:pk>/withdraw/", proposals.withdraw, name="withdraw-proposal"),
    path("proposals/<int:pk>/results/", proposals.results, name="proposal-results"),
    path("drafts/<int:pk>/", sheet.sheet, name="draft"),
    path("drafts/<int:pk>/copy/", drafts.copy, name="copy-draft"),
    path("drafts/<int:pk>/delete/", drafts.delete, name="delete-draft"),
    path("drafts/<int:pk>/publish/", drafts.publish_, name="publish-draft"),
    path("drafts/<int:pk>/compare/", drafts.compare, name="compare-drafts"),
    path("drafts/<int:pk>/download/", drafts.export, name="export-draft"),
    path("drafts/<int:pk>/upload/", drafts.upload, name="upload-draft"),
    path("requests/", requests.listing, name="requests"),
    path("requests/<int:pk>/", requests.detail, name="request"),
    path("requests/<int:pk>/withdraw/", requests.withdraw, name="withdraw-request"),
    path("requests/<int:pk>/end/", requests.end, name="end-exemption"),
    path("projects/<int:pk>/ask/<slug:kind>/", requests.ask, name="new-request"),
    path("projects/<int:pk>/give-back/", requests.give_back, name="give-back"),
    path("maintenance/", maintenance.windows, name="maintenance"),
    path("maintenance/<int:pk>/cancel/", maintenance.cancel, name="cancel-maintenance"),
    path("reports/", reports.listing, name="reports"),
    path("reports/<int:pk>/", reports.report, name="report"),
    path("close/", reports.close, name="close-period"),
]
