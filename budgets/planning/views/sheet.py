"""The one screen on which a plan is made."""

import json
from typing import Any

from django.db import transaction
from django.db.models import prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from budgets.planning.by_model import lines_by_model
from budgets.planning.drafts import configure_draft, edit_cells, lock_draft
from budgets.planning.forms.cells import PREFIX, read_edits, read_seen, shown
from budgets.planning.models import Draft, Round
from budgets.planning.published import sheet_of
from budgets.planning.publishing import publishing_warnings
from budgets.planning.sheet import Row, Sheet
from budgets.planning.starts import Start
from budgets.planning.views.lookup import siblings, visible_draft
from budgets.quarters import Quarter
from common.errors import Refused
from common.tables import page_of
from common.templatetags.figures import amount
from engine.units import HOUR_S
from people.access import user_of
from people.models import User

CHOICE = "Enter saves yours; Esc keeps theirs."


def sheet(request: HttpRequest, pk: int) -> HttpResponse:
    """A cell that could not be saved comes back as it was typed, so that neither editor's figure is lost."""
    user, draft = user_of(request), visible_draft(request, pk)
    troubles: dict[str, str] = {}  # By the name of the control.
    if request.method == "POST":
        troubles = _save(request, user, draft)
        if not troubles and "X-Requested-With" not in request.headers:
            return redirect(request.get_full_path())
    found = sheet_of(draft, user)
    page = page_of(request, found.rows)
    prefetch_related_objects([row.cell for row in page if row.cell], "editor")
    problems = [place for place, row in enumerate(found.rows) if row.problem]
    seen: dict[str, Any] = {f"{PREFIX}{row.node.pk}": row.amount for row in page}
    context = {
        "draft": draft,
        "sheet": found,
        "lines": [_line(request, found, row, troubles) for row in page],
        "name": _setting(request, "name", draft.name, troubles),
        "reserve": _setting(request, "reserve_percent", draft.reserve_percent, troubles),
        "page": page,
        "by_model": [] if draft.published_s else lines_by_model(found),
        "warnings": publishing_warnings(found),
        "seen": json.dumps(seen | {"name": draft.name, "reserve_percent": draft.reserve_percent}),
        "drafts": list(siblings(draft)),
        "starts": Start.choices,
        "round": Round.objects.filter(portfolio=draft.portfolio, period=draft.period).first(),
        "is_locked": draft.published_s or draft.quarter < Quarter.current(),
        "problems": len(problems),
        "problem_page": problems and problems[0] // page.paginator.per_page + 1,
        "funded_count": sum(row.total + row.serving > 0 for row in found.projects),
        "filled": min(1, found.allotted / found.to_divide) if found.to_divide else 0,
        "cost": money(found, found.allotted),
        "last": draft.quarter.plus(-1),
    }
    return render(request, "planning/sheet.html", context)


def money(found: Sheet, gpu_seconds: int) -> str:
    return "" if found.price is None else amount(round(found.price * gpu_seconds / HOUR_S))


@transaction.atomic
def _save(request: HttpRequest, user: User, draft: Draft) -> dict[str, str]:
    lock_draft(user, draft)
    seen, data, troubles = read_seen(request.POST), request.POST, {}
    changes: dict[str, str] = {}
    for name in ("name", "reserve_percent"):
        before, now = str(seen.get(name)), str(getattr(draft, name))
        if (sent := data.get(name, before)) in (before, now):
            continue
        if before == now:
            changes[name] = str(sent)
        else:
            troubles[name] = f"Someone set this to {now} meanwhile. {CHOICE}"
    if "name" in changes:
        configure_draft(actor=user, draft=draft, name=changes["name"])
    if (reserve := changes.get("reserve_percent")) is not None:
        if not (reserve.isascii() and reserve.isdigit() and len(reserve) < 4):
            raise Refused("The reserve must be a whole number from 0 to 100.")
        configure_draft(actor=user, draft=draft, reserve_percent=int(reserve))
    has_share = any("%" in str(data[name]) for name in data)
    edits, faults = read_edits(data, Sheet(draft, user).to_divide if has_share else None)
    troubles |= {f"{PREFIX}{node_id}": fault for node_id, fault in faults.items()}
    for cell in edit_cells(actor=user, draft=draft, edits=edits):
        theirs = f"{cell.editor or 'Someone'} set this to {shown(cell.gpu_seconds) or 'nothing'} meanwhile."
        troubles[f"{PREFIX}{cell.node_id}"] = f"{theirs} {CHOICE}"
    return troubles


def _setting(request: HttpRequest, name: str, value: object, troubles: dict[str, str]) -> dict[str, Any]:
    return {"text": request.POST[name] if name in troubles else value, "trouble": troubles.get(name, "")}


def _line(request: HttpRequest, found: Sheet, row: Row, troubles: dict[str, str]) -> dict[str, Any]:
    name = f"{PREFIX}{row.node.pk}"
    trouble = troubles.get(name, "")
    return {
        "row": row,
        "name": name,
        "shown": shown(row.amount),
        "text": request.POST[name] if trouble else shown(row.amount),
        "trouble": trouble,
        "share": f"{row.total / found.to_divide * 100:.1f}" if found.to_divide else "",
        "cost": money(found, row.total),
        "is_short": row.proposal and row.total + row.serving < row.minimum,
        "meter": {"given": min(1, row.total / row.full), "minimum": row.minimum / row.full} if row.full else None,
    }
