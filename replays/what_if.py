"""Replays recent demand under a draft plan, against the budgets that were in force."""

from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Max
from django.urls import reverse

from background.changes import stop
from budgets.access import require_role
from budgets.imports.budget_row import BudgetRow
from budgets.models import Role, TreeNode
from budgets.planning.models import Draft
from budgets.planning.sheet import Row, Sheet
from budgets.quarters import Quarter
from common import clock
from common.errors import Conflict, Refused
from engine.units import DAY_S
from people.models import User
from replays.changes import queue_replay
from replays.inputs.scope import Scope
from replays.models import WhatIf
from replays.sides import Budgets, Side
from scheduler_bridge.models import Cluster, Node, Run

DAYS = 28


@transaction.atomic
def start_what_if(*, actor: User | None, draft: Draft) -> WhatIf:
    """For any owner of the draft, who then sees only its projects. The rest of the site keeps its budgets."""
    require_role(actor, Role.OWNER, draft.portfolio, "replay its drafts")
    latest = draft.what_ifs.select_related("replay__task").first()
    if latest and latest.version == draft.version:
        is_fresh = latest.replay.result and latest.replay.created_s > clock.now_s() - DAY_S
        if is_fresh or latest.replay.task.is_active:
            return latest
    clusters = list(Cluster.objects.filter(pk__in=Node.objects.present().values("cluster")))
    runs = Run.objects.filter(job__cluster__in=clusters, start_s__lte=clock.now_s())
    if (last_s := runs.aggregate(last=Max("start_s"))["last"]) is None:
        raise Conflict("There is no demand to replay. Import nodes and jobs, or connect a cluster.", code="no_jobs")
    last_day = min(clock.today(), clock.moment(last_s).date() + timedelta(days=1))
    rows = _budget_rows(Sheet(draft, actor), Quarter.containing(last_day))
    if not any(row.gpu_seconds for row in rows):
        raise Conflict("The draft funds nothing yet, so there is nothing to replay.", code="no_budgets")
    if latest:
        stop(actor, latest.replay.task)  # The draft has changed since.
    scope = Scope(clusters, last_day - timedelta(days=DAYS - 1), last_day)
    drafted = Side(budgets=Budgets.FILE, file_name=draft.name, rows=rows, is_draft=True, portfolio=draft.portfolio.path)
    title, url = f"Replay of {draft}", reverse("what-if", args=[draft.pk])
    compare_with = partial(queue_replay, actor, scope, b=drafted, kind="what-if", title=title, url=url)
    try:
        replay = compare_with(Side())
    except Refused as error:
        if error.code != "no_budgets":
            raise
        replay = compare_with(Side(budgets=Budgets.EQUAL))
    return WhatIf.objects.create(draft=draft, version=draft.version, replay=replay)


def projects_of(what_if: WhatIf) -> list[dict[str, Any]]:
    """The draft's projects that had a budget or jobs, each with its figures `before` and under the `draft`."""
    if what_if.draft is None or what_if.replay.result is None:
        return []
    before, after = ({team["node"]: team for team in side["teams"]} for side in what_if.replay.result["sides"])
    projects = TreeNode.objects.under(what_if.draft.portfolio).projects()
    found = [{"id": p.pk, "path": p.path, "before": before.get(p.pk), "draft": after.get(p.pk)} for p in projects]
    return [row for row in found if row["before"] or row["draft"]]


def _budget_rows(sheet: Sheet, recent: Quarter) -> tuple[BudgetRow, ...]:
    amounts = {row.node.path: row.total + row.serving for row in sheet.projects}
    for portfolio in sheet.rows:
        if not portfolio.is_project:
            for row, amount in _divide_undivided(portfolio):
                amounts[row.node.path] += amount
    return tuple(
        BudgetRow(number, tuple(path.split("/")), str(recent), amount, ())
        for number, (path, amount) in enumerate(amounts.items(), 2)
        if amount > 0
    )


def _divide_undivided(portfolio: Row) -> list[tuple[Row, int]]:
    """Split the hours that the owner has not divided yet, in last quarter's proportions or else equally."""
    projects = [row for row in portfolio.walk() if row.is_project]
    shares = {row: row.last_planned if portfolio.last_planned else 1 for row in projects}
    return [(row, max(0, portfolio.undivided) * share // sum(shares.values())) for row, share in shares.items()]
