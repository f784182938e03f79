"""Ends a project, alone or by merging it into another. Its past stays its own."""

from dataclasses import replace

from django.db import transaction
from django.db.models import Sum
from django.dispatch import Signal

from budgets.access import require_right_to_add
from budgets.accounts import follow_mappings
from budgets.attribution import Attribution
from budgets.charges import accrue
from budgets.entries import shift, write_entry
from budgets.ledger import free_gpu_seconds, spare_gpu_seconds
from budgets.models import AccountMapping, Entry, Membership, TreeNode
from budgets.quarters import Quarter
from budgets.sources import sources_in
from budgets.stopgaps import standing_stopgaps
from common import clock
from common.database import is_in_use, lock
from common.errors import Conflict, Refused
from common.templatetags.figures import hours
from people.audit import audit
from people.models import User

node_archived = Signal()  # Sent inside the transaction, with `node`. If it was merged, it has `merged_into`.


@transaction.atomic
def archive_node(*, actor: User | None, node: TreeNode) -> None:
    """Its spare time or its overdraft goes to its portfolio, and its accounts to Unassigned."""
    _prepare(actor, node)
    if child := node.children.filter(archived_s=None).first():
        raise Conflict(f"{node} still holds {child.name}. Move or archive everything in it first.")
    _retire(actor, node, node.parent, TreeNode.unassigned(), f"{node.name} was archived")
    audit(actor, "archive", node)


@transaction.atomic
def merge_projects(*, actor: User | None, project: TreeNode, into: TreeNode) -> None:
    """The other project gets its spare time or its overdraft, its accounts and people, and it is archived."""
    _prepare(actor, project)
    _prepare(actor, into)
    if project == into or {project.kind, into.kind} != {TreeNode.Kind.PROJECT}:
        raise Refused("A merge needs two different projects.", field="into")
    project.merged_into = into
    _retire(actor, project, into, into, "Merge of two projects")
    joining = [Membership(user_id=held.user_id, node=into, role=held.role) for held in project.memberships.all()]
    Membership.objects.bulk_create(joining, ignore_conflicts=True)
    audit(actor, "merge", project, into=into.path)


@transaction.atomic
def restore_node(*, actor: User | None, node: TreeNode) -> None:
    """It comes back with its people, and with no time or accounts."""
    lock("budgets")
    node.refresh_from_db()
    require_right_to_add(actor, node.parent)
    if node.parent and node.parent.archived_s:
        raise Conflict(f"{node.parent} is archived. Restore it first.", code="archived")
    if node.archived_s:
        node.archived_s = node.merged_into = None
        node.save()
        audit(actor, "restore", node)


@transaction.atomic
def delete_node(*, actor: User | None, node: TreeNode) -> None:
    """For one made by mistake. Its roles go with it, and so do accounts that were never another project's."""
    lock("budgets")
    require_right_to_add(actor, node.parent)
    others = AccountMapping.objects.exclude(project=node).values("account_id")
    node.mappings.exclude(account_id__in=others).delete()
    if node.kind == TreeNode.Kind.UNASSIGNED or is_in_use(node):
        message = f"{node} has held time, jobs, plans, requests or projects, so it can only be archived."
        raise Conflict(message, code="in_use")
    audit(actor, f"delete {node.kind}", node)
    node.delete()


def _prepare(actor: User | None, node: TreeNode) -> None:
    lock("budgets")
    node.refresh_from_db()
    require_right_to_add(actor, node.parent)
    if node.kind == TreeNode.Kind.UNASSIGNED:
        raise Refused(f"{node} cannot be archived or merged.")
    if node.archived_s:
        raise Conflict(f"{node} is archived.", code="archived")


def _retire(actor: User | None, node: TreeNode, time_to: TreeNode | None, accounts_to: TreeNode, reason: str) -> None:
    accrue()
    node.archived_s = clock.now_s()
    node.save()
    node_archived.send(sender=TreeNode, node=node)
    current = Quarter.current()
    periods = node.lines.filter(entry__period__gt=str(current)).values_list("entry__period", flat=True)
    for quarter in sorted({current, *map(Quarter.parse, periods)}):
        spare = spare_gpu_seconds(node, quarter)
        _hand_over_earmarked(actor, node, time_to, quarter, reason)
        if spare < 0:
            _cover_overdraft(actor, node, time_to, quarter, -spare, reason)
        else:
            _hand_over_time(actor, node, time_to, quarter, spare, reason)
    _hand_over_accounts(node, accounts_to, node.archived_s)


def _hand_over_time(
    actor: User | None, node: TreeNode, to: TreeNode | None, quarter: Quarter, spare: int, reason: str
) -> None:
    """A plan replaces a stopgap wherever it went, and base grants that return to a portfolio.

    All else is a transfer, so that setting the other project's base grant leaves it standing.
    """
    if stopgap := min(spare, standing_stopgaps(quarter)[node.pk]):
        write_entry(shift(Entry.Kind.BASE, quarter, node, to, stopgap), actor=actor, reason=reason, is_stopgap=True)
    planned = node.lines.filter(entry__period=str(quarter)).planned().aggregate(s=Sum("gpu_seconds", default=0))["s"]
    base = 0 if node.merged_into else max(0, min(spare - stopgap, int(planned)))
    for kind, amount in ((Entry.Kind.BASE, base), (Entry.Kind.TRANSFER, spare - stopgap - base)):
        if amount:
            write_entry(shift(kind, quarter, node, to, amount), actor=actor, reason=reason)


def _hand_over_earmarked(
    actor: User | None, node: TreeNode, to: TreeNode | None, quarter: Quarter, reason: str
) -> None:
    """It keeps its earmark. Only a project can draw on an award, so without a merge that time returns to the award.

    After a merge an award pays from today, so that its funder is billed for none of the other project's earlier work.
    """
    for source in sources_in(quarter, [node.pk]).get(node.pk, []):
        if source.left > 0:
            target = node.merged_into if source.award else to
            movement = shift(Entry.Kind.TRANSFER, quarter, node, target, source.left, source.earmark)
            if source.award and target:
                window = (clock.today(), source.last_day) if source.first_day < clock.today() else None
                movement = replace(movement, window=window, split=source.split or None)
            write_entry(movement, actor=actor, reason=reason)


def _cover_overdraft(
    actor: User | None, node: TreeNode, payer: TreeNode | None, quarter: Quarter, overdraft: int, reason: str
) -> None:
    """Only an admin, who could grant the difference anyway, may leave some of it uncovered."""
    covered = min(overdraft, max(0, free_gpu_seconds(payer, quarter))) if payer else 0
    if covered < overdraft and actor is not None and not actor.is_superuser:
        raise Conflict(
            f"{node} is overdrawn by {hours(overdraft)} GPU-hours in {quarter}, and {payer} can spare "
            f"{hours(covered)}. Transfer {hours(overdraft - covered)} to {node.name} first.",
            code="overdrawn",
        )
    if covered:
        movement = shift(Entry.Kind.ADJUSTMENT, quarter, payer, node, covered)
        write_entry(movement, actor=actor, reason=f"{reason}: its overdraft")


def _hand_over_accounts(node: TreeNode, successor: TreeNode, now_s: int) -> None:
    before = Attribution()
    account_ids = set(node.mappings.values_list("account_id", flat=True))
    node.mappings.filter(since_s__gte=now_s).update(project=successor)
    for account_id in account_ids:
        if before.project_at(account_id, now_s) == node.pk:
            mappings = AccountMapping.objects.filter(account_id=account_id)
            if not mappings.filter(since_s__lt=now_s).exists():  # The first mapping covers the past, which must stay.
                mappings.create(account_id=account_id, project=node, since_s=now_s - 1)
            mappings.update_or_create(account_id=account_id, since_s=now_s, defaults={"project": successor})
    follow_mappings(account_ids, before)
