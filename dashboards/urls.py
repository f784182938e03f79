from django.urls import path

from dashboards.job_report.page import job_report
from dashboards.reports import views as reports
from dashboards.views import awards, budget, delivery, home, lists, portfolio

urlpatterns = [
    path("", home.home, name="home"),
    path("first-steps/", home.first_steps, name="first-steps"),
    path("budgets/", portfolio.portfolio, name="portfolio"),
    path("budgets/<int:pk>/", budget.budget, name="budget"),
    path("awards/", awards.awards, name="awards"),
    path("awards/<int:pk>/", awards.award, name="award"),
    path("reports/delivery/", delivery.delivery, name="delivery"),
    path("reports/", reports.index, name="report-index"),
    path("reports/brief/", reports.brief, name="brief"),
    path("reports/advice/", reports.advice, name="advice-report"),
    path("reports/scorecard/", reports.scorecard, name="scorecard"),
    path("runs/", lists.runs, name="runs"),
    path("jobs/", lists.jobs, name="jobs"),
    path("reports/jobs/", job_report, name="job-report"),
    path("ledger/", lists.ledger, name="ledger"),
    path("search/", lists.search, name="search"),
]
