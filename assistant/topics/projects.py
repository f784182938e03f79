"""The budget tree: what is in it, who has a role, and each project's own settings."""

from django.urls import reverse

from assistant.answer import ITEM, Answer, Link
from assistant.asked import Asked
from budgets.models import Membership, TreeNode
from common.errors import Refused
from tabular.faults import counted

LISTED = 30


def projects(asked: Asked) -> Answer:
    query, kind = asked.query, asked.query.by or "project"
    if query.given().keys() & {"order", "limit", "above", "below"}:
        raise Refused(f"Say what to rank each {kind} by: its budget or its use, for example.")
    found = asked.asker.tree().filter(pk__in=asked.branch(), kind=kind, archived_s=None)
    paths = list(found.values_list("path", flat=True))
    lead = f"You can see {counted(len(paths), kind)}{f' in {asked.project}' if asked.project else ''}."
    return Answer(
        lines=[lead, *(ITEM + path for path in paths[:LISTED])],
        links=[Link("Budgets", reverse("portfolio"))],
        figures={"count": len(paths)},
    )


def members(asked: Asked) -> Answer:
    node, role = _only(asked), asked.query.state
    held = Membership.objects.filter(node=node).select_related("user").order_by("user__username")
    found = list(held.filter(role=role) if role else held)
    lines = [f"{node} has {counted(len(found), role or 'member')}."]
    lines += [f"{ITEM}{membership.user}: {membership.role}" for membership in found[:LISTED]]
    lines += ["A role on a portfolio above it holds here too."] if node.parent_id else []
    return Answer(lines=lines, links=[Link(node.path, node.get_absolute_url())], figures={"count": len(found)})


def limits(asked: Asked) -> Answer:
    node = _only(asked)
    if node.kind != TreeNode.Kind.PROJECT:
        raise Refused("Each project has its own settings. Name one.")
    borrows = node.when_spent == TreeNode.WhenSpent.BORROW
    lines = [
        f"Once {node} has spent its budget, its jobs "
        + (
            "go on unfunded, on spare cards, and can be preempted at any time."
            if borrows
            else "wait until it is funded again."
        ),
        f"It may hold at most {node.max_cards:,} cards at once."
        if node.max_cards is not None
        else "It has no cap of its own on cards.",
        f"It may run in: {', '.join(node.allowed_pools)}." if node.allowed_pools else "It may run in every pool.",
    ]
    return Answer(lines=lines, links=[Link(node.path, node.get_absolute_url())])


def _only(asked: Asked) -> TreeNode:
    if len(asked.tops) != 1:
        raise Refused("Which project? Name one that you can see.")
    return asked.tops[0]
