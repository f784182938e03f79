"""The budgets as a file to keep."""

from collections import defaultdict

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header

from budgets.imports.exporting import as_csv, export_budgets
from budgets.quarters import Quarter
from people.access import user_of


def export_page(request: HttpRequest) -> HttpResponse:
    projects, gpu_hours = defaultdict[str, set[str]](set), dict[str, float]()
    for row in export_budgets(actor=user_of(request)):
        projects[row["period"]].add(row["path"])
        gpu_hours[row["period"]] = gpu_hours.get(row["period"], 0) + row["gpu_hours"]
    quarters = [(period, len(projects[period]), gpu_hours[period]) for period in reversed(projects)]
    return render(request, "budgets/export.html", {"quarters": quarters})


def download(request: HttpRequest) -> HttpResponse:
    quarter = Quarter.parse(period) if (period := request.GET.get("period")) else None
    lines = as_csv(export_budgets(actor=user_of(request), quarter=quarter))
    name = f"budgets-{quarter}.csv" if quarter else "budgets.csv"
    disposition = content_disposition_header(as_attachment=True, filename=name) or ""
    return HttpResponse(lines, content_type="text/csv; charset=utf-8", headers={"Content-Disposition": disposition})
