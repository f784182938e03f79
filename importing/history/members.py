"""Puts back the roles and caps that an import of members changed, through the functions that check and audit them."""

from collections.abc import Iterator
from typing import Any

from budgets.member_caps import set_member_cap
from budgets.models import MemberCap, Membership, TreeNode
from budgets.tree import configure_node, set_role
from importing.history.recording import Pairs
from people.models import User
from tabular.faults import counted


def restore_members(changes: dict[str, Pairs], actor: User | None) -> tuple[str, int]:
    """Return what was done in words, and how many stay because they have been set again since."""
    nodes, users = TreeNode.objects.in_bulk(), User.objects.in_bulk()
    roles = list(_standing(changes["roles"], Membership, "node_id", "role"))
    caps = list(_standing(changes["member_caps"], MemberCap, "project_id", "percent"))
    card_caps = [
        (node, old["max_cards"])
        for old, new in changes["card_caps"]
        if (node := nodes.get(new["id"])) and node.max_cards == new["max_cards"]
    ]
    for node_id, user_id, role in roles:  # First, as only someone with a role can be given a cap.
        set_role(actor=actor, node=nodes[node_id], user=users[user_id], role=role)
    for node_id, user_id, percent in caps:
        set_member_cap(actor=actor, project=nodes[node_id], user=users[user_id], percent=percent)
    for node, max_cards in card_caps:
        configure_node(actor=actor, node=node, limits=(max_cards, node.allowed_pools))
    cap_count = len(caps) + len(card_caps)
    words = f"Restored or removed: {counted(len(roles), 'role')} and {counted(cap_count, 'cap')}."
    return words, sum(map(len, changes.values())) - len(roles) - cap_count


def _standing(
    pairs: Pairs, model: type[Membership | MemberCap], node_column: str, column: str
) -> Iterator[tuple[int, int, Any]]:
    """The node, the user and the former value, wherever the imported value still holds on a node that is in use."""
    in_use = set(TreeNode.objects.filter(archived_s=None).values_list("pk", flat=True))
    stored = {(node, user): value for node, user, value in model.objects.values_list(node_column, "user_id", column)}
    for old, new in pairs:
        node_id, user_id = (new or old)[node_column], (new or old)["user_id"]
        if node_id in in_use and stored.get((node_id, user_id)) == (new and new[column]):
            yield node_id, user_id, old and old[column]
