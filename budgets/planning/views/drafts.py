"""What can be done to a whole draft."""

import tempfile
from collections import Counter
from pathlib import Path

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from budgets.planning.drafts import copy_draft, delete_draft, start_draft
from budgets.planning.models import Draft
from budgets.planning.published import sheet_of
from budgets.planning.publishing import PUBLISHED, publish
from budgets.planning.sheet import Sheet
from budgets.planning.spreadsheet import export_rows, import_sheet
from budgets.planning.starts import Start
from budgets.planning.views.lookup import planned_quarter, siblings, visible_draft
from budgets.planning.views.sheet import money
from budgets.preview.pages import asks_first, confirming
from budgets.views.lookup import visible_node
from common.errors import Conflict, Refused
from common.forms import form_page, posted
from common.tables import csv_response
from people.access import user_of
from tabular import BadFile, Source
from tabular.faults import counted

MAX_FILE_MB = 2


class UploadForm(forms.Form):
    file = forms.FileField(help_text="CSV or xlsx, with the columns path and gpu_hours.")
    decimal = forms.ChoiceField(
        label="Decimal mark", required=False, choices=[("", "As the file shows"), (".", "Point"), (",", "Comma")]
    )
    encoding = forms.CharField(required=False, max_length=50, help_text="Only if names are misread. Such as cp1250.")


@require_POST
def start(request: HttpRequest, pk: int) -> HttpResponse:
    portfolio, quarter, chosen = visible_node(request, pk), planned_quarter(request), request.POST.get("start")
    if chosen and chosen not in Start.values:
        raise Refused(f"The starting point must be one of: {', '.join(Start.values)}.")
    user = user_of(request)
    try:
        return redirect(
            start_draft(actor=user, portfolio=portfolio, quarter=quarter, start=Start(chosen) if chosen else None)
        )
    except Conflict as error:
        messages.warning(request, str(error))
        latest = Draft.objects.visible_to(user).filter(portfolio=portfolio, period=str(quarter)).last()
        return redirect(latest or f"{reverse('planning')}?period={quarter}")


@require_POST
def copy(request: HttpRequest, pk: int) -> HttpResponse:
    return redirect(copy_draft(actor=user_of(request), draft=visible_draft(request, pk)))


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    draft = visible_draft(request, pk)
    delete_draft(actor=user_of(request), draft=draft)
    messages.success(request, f"Deleted the draft {draft}.")
    return redirect(siblings(draft).last() or f"{reverse('planning')}?period={draft.period}")


@require_POST
@asks_first
def publish_(request: HttpRequest, pk: int) -> HttpResponse:
    draft, version = visible_draft(request, pk), request.POST.get("version", "")
    seen = int(version) if version.isascii() and version.isdigit() and len(version) < 10 else 0
    title, back = f"Publish the plan for {draft.portfolio}, {draft.period}", draft.get_absolute_url()
    try:
        with confirming(request, PUBLISHED, title=title, submit="Publish the plan", back=back, tell=False):
            is_new = publish(
                actor=user_of(request), draft=draft, version=seen, above_supply="above_supply" in request.POST
            )
    except Conflict as error:
        messages.error(request, str(error))
    else:
        done = "Published. The ledger has the plan, and the projects' members have been told."
        messages.success(request, done if is_new else "This draft was already published. Nothing was funded twice.")
    return redirect(draft)


def export(request: HttpRequest, pk: int) -> HttpResponseBase:
    draft = visible_draft(request, pk)
    return csv_response(list(export_rows(sheet_of(draft, user_of(request)))), f"plan-{draft.period}-{draft.pk}.csv")


def upload(request: HttpRequest, pk: int) -> HttpResponse:
    draft = visible_draft(request, pk)

    def perform(form: UploadForm) -> str:
        file = form.cleaned_data["file"]
        if file.size > MAX_FILE_MB * 2**20:
            raise Refused(f"The file is over {MAX_FILE_MB} MB. Keep only the draft's rows.", field="file")
        with tempfile.TemporaryDirectory(dir=settings.HOME, prefix="draft-") as folder:
            decimal, encoding = (form.cleaned_data[name] or None for name in ("decimal", "encoding"))
            source = Source(path=Path(folder, "draft"), name=file.name, decimal=decimal, encoding=encoding)
            source.path.write_bytes(file.read())
            try:
                changed = import_sheet(actor=user_of(request), draft=draft, source=source)
            except BadFile as error:
                raise Refused(str(error).replace("run the command", "upload it")) from error
        for warning in source.warnings:
            messages.warning(request, warning)
        messages.success(request, f"{counted(changed, 'amount')} changed.")
        return draft.get_absolute_url()

    intro = "Only the rows that you changed since the download are taken, so other people's edits stand."
    context = {"title": f"Upload to {draft}", "submit": "Upload", "back": draft.get_absolute_url()}
    return form_page(request, UploadForm(posted(request), request.FILES or None), perform, intro=intro, **context)


def compare(request: HttpRequest, pk: int) -> HttpResponse:
    draft = visible_draft(request, pk)
    user = user_of(request)
    sheet, scratch, columns = sheet_of(draft, user), Sheet(draft, user), []
    others = list(siblings(draft).prefetch_related("cells"))
    for other in sorted(others, key=lambda other: other != draft):
        scratch.draft = other
        scratch.fill(other.cells.all())
        theirs = sheet_of(other, user) if other.published_s else scratch
        totals = Counter({row.node.pk: row.total for row in theirs.rows})
        columns.append(
            {
                "draft": other,
                "cells": [(totals[row.node.pk], totals[row.node.pk] - row.total) for row in sheet.rows],
                "allotted": theirs.allotted,
                "left": theirs.left,
                "cost": money(theirs, theirs.allotted),
                "viable": sum(
                    row.total + row.serving >= max(1, row.minimum) for row in theirs.projects if row.proposal
                ),
            }
        )
    asking = [row for row in sheet.projects if row.proposal]
    lines = zip(sheet.rows, zip(*(column["cells"] for column in columns), strict=True), strict=True)
    context = {"draft": draft, "sheet": sheet, "columns": columns, "lines": list(lines), "asking": len(asking)}
    return render(request, "planning/compare.html", context)
