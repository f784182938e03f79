"""Runs, jobs and the ledger, each under its filters; and search."""

import django_tables2 as tables
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from budgets.models import AccountMapping, TreeNode
from common.tables import show
from dashboards.filters import JobFilter, LedgerFilter, RunFilter
from dashboards.job_search import JobSearch
from dashboards.tables.jobs import job_table, run_table
from dashboards.tables.ledger import ledger_table
from people.access import user_of
from scheduler_bridge.models import Job


class NodeTable(tables.Table):
    path = tables.Column("Name", linkify=True)
    kind = tables.Column()
    description = tables.Column(orderable=False, default="")

    class Meta:
        empty_text = "No project or portfolio matches."


def runs(request: HttpRequest) -> HttpResponse:
    filters = RunFilter(request)
    selection = filters.selection()
    context = {"title": "Runs", "filters": filters, "table": run_table(request, selection)}
    return render(request, "dashboards/runs.html", context | selection.totals())


def jobs(request: HttpRequest) -> HttpResponse:
    filters = JobFilter(request)
    period = filters.cleaned_data["period"] if filters.is_valid() else None
    table = job_table(request, filters.jobs(), before_s=period.end_s if period else None)
    context = {"title": "Jobs", "filters": filters, "table": table}
    return render(request, "dashboards/jobs.html", context)


def ledger(request: HttpRequest) -> HttpResponse:
    filters = LedgerFilter(request)
    context = {"title": "Ledger", "filters": filters, "table": ledger_table(request, filters.entries())}
    return render(request, "dashboards/list.html", context)


def search(request: HttpRequest) -> HttpResponse:
    user, text = user_of(request), request.GET.get("q", "").strip()[:200]
    context: dict[str, object] = {"text": text}
    if text:
        by_account = AccountMapping.objects.filter(account__key=text.casefold()).values("project")
        nodes = TreeNode.objects.visible_to(user).filter(Q(key__contains=text.casefold()) | Q(pk__in=by_account))
        context["projects"] = show(request, NodeTable(nodes), "projects", per_page=10)
        context["search"] = search = JobSearch.of(text, older="older" in request.GET)
        context["jobs"] = job_table(request, Job.objects.visible_to(user).filter(search.matches), per_page=25)
    return render(request, "dashboards/search.html", context)
