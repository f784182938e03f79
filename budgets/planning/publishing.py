"""Writes a draft to the ledger."""

from collections import defaultdict

from django.db import transaction

from budgets.charges import accrue
from budgets.entries import shift, write_entry
from budgets.models import Entry, Membership, Role, TreeNode
from budgets.planning import checks
from budgets.planning.by_model import lines_by_model
from budgets.planning.drafts import lock_draft
from budgets.planning.earmarked import lapsing
from budgets.planning.models import Cell, Draft, Round
from budgets.planning.published import keep_as_published
from budgets.planning.replacing import end_warnings
from budgets.planning.rounds import end_round
from budgets.planning.sheet import Sheet
from budgets.stopgaps import standing_stopgaps
from common import clock
from common.database import InList, lock
from common.errors import Conflict
from common.templatetags.figures import hours
from people.audit import audit
from people.models import User
from people.notices import notify
from tabular.faults import counted

PUBLISHED = "A plan was published"


@transaction.atomic
def publish(*, actor: User | None, draft: Draft, version: int, above_supply: bool = False) -> bool:
    """Bring each node's planned time to the draft's, and return False if it was published already.

    Only differences are written, so a later draft replaces an earlier one. Top-ups, bursts and transfers stand.
    """
    lock("budgets")
    lock_draft(actor, draft)
    if draft.published_s:
        return False
    checks.require_planner(actor, draft.portfolio, draft.quarter)
    if version != draft.version:
        raise Conflict("Someone changed this draft just now. Check it, and publish again.", code="stale")
    accrue()
    sheet = Sheet(draft, actor)
    _check(sheet, above_supply)
    _write(sheet, actor)
    _keep_cells(sheet)
    draft.published_s, draft.published_by = clock.now_s(), actor
    draft.save()
    end_warnings(draft.quarter)
    keep_as_published(sheet)
    if call := _round_under_way(draft):
        end_round(actor=actor, call=call)
    _tell_teams(sheet, actor)
    audit(actor, "publish plan", draft.portfolio, period=draft.period, name=draft.name, gpu_seconds=sheet.allotted)
    return True


def publishing_warnings(sheet: Sheet) -> list[str]:
    """What an owner should know before publishing, apart from the amounts."""
    if sheet.draft.published_s:
        return []
    found = []
    if (call := _round_under_way(sheet.draft)) and call.state == "open":
        until = f"{call.deadline.day} {call.deadline:%b}"
        found.append(f"The round is open until {until}. Publishing ends it now, and no more proposals can be sent.")
    elif call:
        found.append("Publishing ends the round, and its scores become final.")
    unscored = [row for row in sheet.projects if row.total and row.proposal and not row.score]
    if names := [row.node.name for row in unscored if row.proposal and row.proposal.has_outdated_reviews]:
        rewritten = counted(len(names), "proposal")
        found.append(f"This funds {rewritten} rewritten after scoring, so unscored: {_first_few(names)}.")
    if names := [row.node.name for row in sheet.projects if row.proposal and not row.total]:
        found.append(f"This gives nothing to {counted(len(names), 'proposal')}: {_first_few(names)}.")
    if names := [row.node.name for row in sheet.projects if lapsing(row.last_earmarked, row.earmarked)]:
        found.append(
            f"Time for certain models has not been granted again for {_first_few(names)}. A plan does not renew it, so "
            "have it granted first, or make up for it here."
        )
    for line in lines_by_model(sheet):
        if line.shortfall:
            models = " or ".join(line.names)
            excess = hours(line.shortfall)
            found.append(f"Projects that need {models} get {excess} GPU-hours more than those cards can supply.")
    return found


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:5]) + (", …" if len(names) > 5 else "")


def _round_under_way(draft: Draft) -> Round | None:
    return Round.objects.filter(portfolio=draft.portfolio, period=draft.period).under_way().first()


def _check(sheet: Sheet, above_supply: bool) -> None:
    root, last = sheet.root.node, sheet.quarter.plus(-1)
    if not sheet.from_supply and sheet.held <= 0:
        message = (
            f"{root} has no share for {sheet.quarter} yet. Publish once {root.parent or 'an admin'} has funded it."
        )
        raise Conflict(message, code="insufficient_budget")
    if not sheet.allotted and not any(row.planned > row.serving for row in sheet.rows):
        raise Conflict(
            f"This plan funds nothing, and would only stop the shares of {last} from going on. Fill in some amounts.",
            code="empty_plan",
        )
    for row in sheet.rows:
        if row.problem:
            raise Conflict(f"{row.node}: {row.problem}", code="does_not_add_up")
    if sheet.excess and not sheet.from_supply:
        message = f"The draft is {hours(sheet.excess)} GPU-hours over what {sheet.root.node} holds. Hand out less."
        raise Conflict(message, code="insufficient_budget")
    if sheet.excess and not above_supply:
        message = f"The draft is {hours(sheet.excess)} GPU-hours over the supply. Hand out less, or confirm that."
        raise Conflict(message, field="above_supply", code="above_supply")


def _write(sheet: Sheet, actor: User | None) -> None:
    root, quarter = sheet.root.node, sheet.quarter
    changes = [(row.undivided + row.serving - row.planned, root, row.node) for row in sheet.rows]
    ordered: list[tuple[int, TreeNode | None, TreeNode]] = [*sorted(changes, key=lambda change: change[0] > 0)]
    if sheet.from_supply:
        others = TreeNode.objects.filter(parent=None, archived_s=None).exclude(kind=TreeNode.Kind.UNASSIGNED)
        drawn = sheet.drawn(is_whole_site=others.count() == 1)
        ordered.insert(0 if drawn > 0 else len(ordered), (drawn, None, root))
    stopgaps = standing_stopgaps(quarter)
    for change, source, target in ordered:
        if change or target.pk in stopgaps:  # Even an entry of nothing ends a stopgap.
            movement = shift(Entry.Kind.BASE, quarter, source, target, change)
            write_entry(movement, actor=actor, reason=f"Plan for {quarter}")


def _keep_cells(sheet: Sheet) -> None:
    """Those that followed the ledger keep the amounts that they were published with."""
    following = [row for row in sheet.rows if not (row.cell and row.cell.pk)]
    sheet.draft.cells.filter(node__in=InList(row.node.pk for row in following)).delete()
    Cell.objects.bulk_create(row.cell for row in following if row.cell)


def _tell_teams(sheet: Sheet, actor: User | None) -> None:
    teams: dict[int, list[User]] = defaultdict(list)
    roles = Membership.objects.filter(node__in=TreeNode.objects.under(sheet.root.node)).exclude(role=Role.VIEWER)
    for held in roles.select_related("user"):
        if held.user != actor:
            teams[held.node_id].append(held.user)
    is_revision = (
        Draft.objects.filter(portfolio=sheet.root.node, period=sheet.draft.period).exclude(published_s=None).count() > 1
    )
    for row in sheet.rows:
        subtree = list(row.walk())
        total, before = row.total + sum(r.serving for r in subtree), sum(r.planned for r in subtree)
        if total == before and (is_revision or not (total or row.proposal or row.last_planned)):
            continue
        text = f"{row.node} has {hours(total)} GPU-hours in the plan for {sheet.quarter}"
        text += f", down from {hours(before)}" if total < before else ""
        text += f", of the {hours(row.full)} that it asked for." if row.proposal else "."
        if not row.is_project and row.undivided > 0:
            text += f" {hours(row.undivided)} are for its owners to divide."
        url = f"{row.node.get_absolute_url()}?period={sheet.quarter}"
        notify(teams[row.node.pk], key=f"plan:{sheet.draft.pk}:{row.node.pk}", kind="funding", text=text, url=url)
