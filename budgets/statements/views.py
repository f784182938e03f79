from dataclasses import replace
from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from budgets.forms.fields import DayField
from budgets.models import TreeNode
from budgets.statements.issuing import issue_statement, obstacle_to_issuing, skipped_by
from budgets.statements.lines import GROUPINGS, Amounts, grouped
from budgets.statements.models import IssuedStatement, UnfundedBilling
from budgets.statements.months import known_months, last_ended, next_to_issue, parse_month
from budgets.statements.reading import SUMS, Statement, billed_lines, statement_of, visible_project_ids
from budgets.statements.rows import GROUP_COLUMNS, LINE_COLUMNS, as_sheet, group_row, line_row
from budgets.statements.unfunded import is_unfunded_billed, set_unfunded_billing
from common import clock
from common.errors import Conflict
from common.forms import form_page, posted
from common.tables import csv_response, page_of
from people.access import require_admin, user_of
from people.models import User
from tabular.export import XLSX, xlsx_bytes


def index(request: HttpRequest) -> HttpResponse:
    lines = billed_lines(visible_project_ids(user_of(request))).order_by().values_list("statement_id")
    totals = {key: Amounts(*map(int, sums)) for key, *sums in lines.annotate(*SUMS)}
    issued = {each.month: (each, totals.get(each.pk, Amounts())) for each in IssuedStatement.objects.all()}
    context = {
        "months": [(month, *issued.get(month, (None, None))) for month in known_months()],
        "due": due if (due := next_to_issue() or last_ended()).end_s <= clock.now_s() else None,
        "is_partial": _is_partial(user_of(request)),
        "is_unfunded_billed": is_unfunded_billed(),
        "planned": UnfundedBilling.objects.filter(since__gt=clock.today()),
    }
    return render(request, "statements/index.html", context)


def statement(request: HttpRequest, period: str) -> HttpResponseBase:
    """Grouped, or with `lines` line by line. With a `name`, it is the statement of that group alone."""
    user, by, name = user_of(request), request.GET.get("by", "cost_centre"), request.GET.get("name")
    if by not in GROUPINGS:
        raise Http404
    shown = whole = statement_of(parse_month(period), user)
    if name:
        shown = replace(whole, lines=[line for line in whole.lines if line.name_by(by) == name])
    has_lines = bool(name) or "lines" in request.GET
    if request.GET.get("format") in ("csv", "xlsx"):
        return _download(shown, by, has_lines, request.GET["format"])
    context = {
        "statement": shown,
        "sums": shown.sums,
        "by": by,
        "by_label": GROUPINGS[by],
        "name": name,
        "has_lines": has_lines,
        "is_partial": _is_partial(user),
        "has_awards": any(line.award for line in whole.lines),
        "page": page_of(request, shown.lines if has_lines else grouped(shown.lines, by)),
        "obstacle": None if shown.issued else obstacle_to_issuing(shown.month),
        "skipped": skipped_by(shown.month),
    }
    return render(request, "statements/statement.html", context)


def _is_partial(user: User) -> bool:
    return TreeNode.objects.visible_to(user).count() < TreeNode.objects.count()


def _download(statement: Statement, by: str, has_lines: bool, kind: str) -> HttpResponseBase:
    stem = f"statement-{statement.month}-{f'no-{statement.issued.number}' if statement.issued else 'draft'}"
    groups = [group_row(group) for group in grouped(statement.lines, by)]
    lines = as_sheet(map(line_row, statement.lines), LINE_COLUMNS)
    if kind == "csv":
        return csv_response(lines if has_lines else as_sheet(groups, GROUP_COLUMNS), f"{stem}.csv")
    summary = [
        *as_sheet([*groups, group_row(statement.sums)], GROUP_COLUMNS),
        [],
        *([text] for text in (f"{statement}, in {statement.currency}.", *statement.warnings)),
    ]
    content = xlsx_bytes({f"By {GROUPINGS[by].lower()}": summary, "Lines": lines})
    disposition = content_disposition_header(as_attachment=True, filename=f"{stem}.xlsx") or ""
    return HttpResponse(content, content_type=XLSX, headers={"Content-Disposition": disposition})


@require_POST
def issue(request: HttpRequest, period: str) -> HttpResponse:
    month = parse_month(period)
    terms: dict[str, Any] = {"confirm": request.POST.get("confirm", ""), "as_first": "as_first" in request.POST}
    try:
        issued = issue_statement(actor=user_of(request), month=month, **terms)
        messages.success(request, f"{issued} is issued.")
    except Conflict as error:
        messages.warning(request, str(error))
    return redirect("statement", str(month))


class UnfundedForm(forms.Form):
    is_billed = forms.TypedChoiceField(
        label="Unfunded runs are",
        choices=[("", "Choose…"), ("free", "Free"), ("billed", "Billed at the rate card's prices")],
        coerce=lambda choice: choice == "billed",
    )
    since = DayField(
        label="From", help_text="A day in a month that was issued makes corrections on the next statement."
    )


def unfunded(request: HttpRequest) -> HttpResponse:
    user, back = user_of(request), reverse("statements")
    require_admin(user, "decide whether unfunded runs are billed")

    def perform(form: UnfundedForm) -> str:
        rule = set_unfunded_billing(actor=user, **form.cleaned_data)
        messages.success(request, f"{rule} are {'billed' if rule.is_billed else 'free'}.")
        return back

    intro = f"Today they are {'billed' if is_unfunded_billed() else 'free'}. Either way, they use no budget."
    form = UnfundedForm(posted(request), initial={"since": clock.today()})
    return form_page(request, form, perform, title="Billing of unfunded runs", intro=intro, submit="Save", back=back)
