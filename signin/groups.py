"""Rules that turn groups into rights, and their effect on one person."""

from collections.abc import Collection
from contextlib import suppress

from django.db import transaction

from budgets.models import Role, TreeNode
from budgets.tree import set_role
from common.errors import Conflict, Refused
from people.access import require_admin
from people.audit import audit
from people.models import User
from people.users import set_rights
from signin.models import SITE_RIGHTS, GroupRule, Identity


@transaction.atomic
def add_rule(*, actor: User | None, group: str, right: str, node: TreeNode | None) -> GroupRule:
    require_admin(actor, "map groups to roles")
    if (right in SITE_RIGHTS) != (node is None):
        raise Refused("Admin and operator hold for the whole site. Every other role needs a place.", field="node")
    rule, _ = GroupRule.objects.get_or_create(group=group.strip(), right=right, node=node)
    audit(actor, "add group rule", rule)
    return rule


@transaction.atomic
def remove_rule(*, actor: User | None, rule: GroupRule) -> None:
    require_admin(actor, "map groups to roles")
    audit(actor, "remove group rule", rule)
    rule.delete()


def follow_groups(identity: Identity, groups: Collection[str]) -> None:
    """Give what the groups call for, and take back what they no longer do. What was given by hand stays."""
    names = {group.casefold() for group in groups}
    rules = [rule for rule in GroupRule.objects.all() if rule.group.casefold() in names]
    identity.granted = _follow_site_rights(identity, rules) | _follow_roles(identity, rules)
    identity.save(update_fields=["granted"])


def _follow_site_rights(identity: Identity, rules: list[GroupRule]) -> dict[str, str]:
    granted = {}
    for right, held in (("admin", identity.user.is_superuser), ("operator", identity.user.is_operator)):
        wanted, from_group = any(rule.right == right for rule in rules), right in identity.granted
        if (wanted and not held) or (from_group and not wanted):
            with suppress(Conflict):  # The last admin stays one until there is another.
                set_rights(actor=None, user=identity.user, **{right: wanted})
                from_group = wanted
        if from_group:
            granted[right] = right
    return granted


def _follow_roles(identity: Identity, rules: list[GroupRule]) -> dict[str, str]:
    """A node's entry is "ROLE", or "ROLE over FORMER" where a weaker role had been given by hand."""
    rank = list(Role.values)
    wanted: dict[int, str] = {}
    for rule in sorted((r for r in rules if r.node_id), key=lambda r: rank.index(r.right), reverse=True):
        wanted[rule.node_id or 0] = rule.right
    held = dict(identity.user.memberships.values_list("node_id", "role"))
    granted = {}
    for node in TreeNode.objects.filter(pk__in={*wanted, *(int(key) for key in identity.granted if key.isdigit())}):
        given, _, former = identity.granted.get(str(node.pk), "").partition(" over ")
        role = by_hand = (former or None) if held.get(node.pk) == given else held.get(node.pk)
        if node.pk in wanted and (by_hand is None or rank.index(wanted[node.pk]) < rank.index(by_hand)):
            role = wanted[node.pk]
            granted[str(node.pk)] = f"{role} over {by_hand}" if by_hand else role
        if role != held.get(node.pk):
            set_role(actor=None, node=node, user=identity.user, role=role)
    return granted
