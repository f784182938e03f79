"""Changes to the tree and to who has a role in it."""

import unicodedata
from collections.abc import Container, Sequence

from django.db import transaction
from django.dispatch import Signal

from budgets.access import require_right_to_add, require_role
from budgets.models import FormerCap, FormerPath, Membership, Parentage, Role, TreeNode
from budgets.models.tree import UNASSIGNED
from common import clock
from common.database import BATCH, lock
from common.errors import Conflict, Refused
from common.typos import Mistyped, ask_if_unknown, slip_among
from people.audit import audit, audit_each
from people.models import User

MAX_DEPTH = 12
MAX_NAME_LENGTH = 200
MAX_CARDS = 10_000_000

pools_sought = Signal()  # Each receiver answers with the names of the pools that it knows.


@transaction.atomic
def create_node(
    *, actor: User | None, parent: TreeNode | None, name: str, kind: str, description: str = "", as_typed: bool = False
) -> TreeNode:
    _lock_and_reload(parent)
    nodes = NewNodes(actor)
    node = nodes.add(parent, name, kind, description=description, as_typed=as_typed)
    nodes.save()
    return node


class NewNodes:
    """Nodes that are checked one by one and saved together, for the holder of the lock. One may be another's parent."""

    def __init__(self, actor: User | None) -> None:
        self._actor = actor
        self._added: list[TreeNode] = []
        self._taken: set[str] = set()  # The keys below each parent that has been read.
        self._portfolios: dict[str, list[str]] = {}  # The names of those in use, by their parent's key.

    def add(
        self, parent: TreeNode | None, name: str, kind: str, *, description: str = "", as_typed: bool = False
    ) -> TreeNode:
        portfolios = self._portfolios_in(parent)
        if kind not in (TreeNode.Kind.PORTFOLIO, TreeNode.Kind.PROJECT):
            raise Refused(f'"{kind}" is neither portfolio nor project.', field="kind")
        node = TreeNode(kind=kind, description=description)
        _place(node, parent, name, self._taken)
        if kind == TreeNode.Kind.PORTFOLIO:
            if not as_typed and (other := slip_among(node.name, portfolios)):
                raise Mistyped(f'"{node.name}" would be a new portfolio beside "{other}".', field="name")
            portfolios.append(node.name)
        self._taken.add(node.key)
        self._portfolios[node.key] = []
        self._added.append(node)
        return node

    def _portfolios_in(self, parent: TreeNode | None) -> list[str]:
        """The first time that a stored parent is named, this checks the right to add to it."""
        if (key := parent.key if parent else "") not in self._portfolios:
            require_right_to_add(self._actor, parent)
            children = list(TreeNode.objects.filter(parent=parent).values_list("key", "name", "kind", "archived_s"))
            self._taken.update(child[0] for child in children)
            self._portfolios[key] = [
                n for _, n, kind, ended in children if kind == TreeNode.Kind.PORTFOLIO and not ended
            ]
        return self._portfolios[key]

    def save(self) -> None:
        added, self._added = self._added, []
        for depth in sorted({node.key.count("/") for node in added}):  # A child needs its parent's id.
            TreeNode.objects.bulk_create([node for node in added if node.key.count("/") == depth], batch_size=BATCH)
        audit_each(self._actor, [(f"create {node.kind}", node) for node in added])


@transaction.atomic
def rename_node(*, actor: User | None, node: TreeNode, name: str) -> None:
    _lock_and_reload(node)
    require_role(actor, Role.OWNER, node, "rename it")
    former = node.path
    _relocate(node, node.parent, name)
    audit(actor, "rename", node, former=former)


@transaction.atomic
def move_node(*, actor: User | None, node: TreeNode, parent: TreeNode | None) -> None:
    """Its budget and usage move with it from the current quarter on. Past quarters keep the tree they had."""
    _lock_and_reload(node, parent)
    require_right_to_add(actor, node.parent)
    require_right_to_add(actor, parent)
    if parent is not None and (parent == node or node.is_above(parent)):
        raise Refused(f"{node} cannot move into itself.", field="parent")
    if parent == node.parent:
        return
    former = node.path
    Parentage.objects.create(node=node, parent=node.parent, until_s=clock.now_s())
    _relocate(node, parent, node.name)
    audit(actor, "move", node, former=former)


@transaction.atomic
def configure_node(
    *,
    actor: User | None,
    node: TreeNode,
    description: str | None = None,
    when_spent: str | None = None,
    limits: tuple[int | None, Sequence[str]] | None = None,
    as_typed: bool = False,
) -> None:
    """Change what is given. `limits` is the cap on concurrent cards and the allowed pools, which bind the lead."""
    require_role(actor, Role.LEAD, node, "change its settings")
    lock("budgets")
    node.refresh_from_db()
    if description is not None:
        node.description = description
    if when_spent is not None:
        if when_spent not in TreeNode.WhenSpent.values:
            raise Refused(f'"{when_spent}" is neither borrow nor stop.', field="when_spent")
        node.when_spent = when_spent
    if limits is not None and (limits[0], list(limits[1])) != (node.max_cards, node.allowed_pools):
        require_role(actor, Role.OWNER, node.parent or node, "change these limits")
        if limits[0] is not None and not 0 <= limits[0] <= MAX_CARDS:
            raise Refused(f"The cap must be from 0 to {MAX_CARDS:,} cards.", field="max_cards")
        if not as_typed and (added := [pool for pool in limits[1] if pool not in node.allowed_pools]):
            ask_if_unknown(added, known_pools(), kind="cluster or partition", field="allowed_pools")
        if limits[0] != node.max_cards:
            FormerCap.objects.create(node=node, max_cards=node.max_cards, until_s=clock.now_s())
        node.max_cards, node.allowed_pools = limits[0], list(limits[1])
    node.save()
    audit(actor, "configure", node, when_spent=node.when_spent, max_cards=node.max_cards, pools=node.allowed_pools)


def known_pools() -> set[str]:
    return {name for _, names in pools_sought.send(sender=TreeNode) for name in names or ()}


@transaction.atomic
def set_role(*, actor: User | None, node: TreeNode, user: User, role: str | None) -> Membership | None:
    """Give a user a role on the node, or with None take it away. Leads manage members and viewers; owners, all."""
    if node.kind == TreeNode.Kind.UNASSIGNED:
        raise Refused(f"{UNASSIGNED} has no members. Assign its accounts to projects instead.")
    if role is not None and role not in Role.values:
        raise Refused(f'"{role}" is not a role. Use one of: {", ".join(Role.values)}.', field="role")
    held = Membership.objects.filter(node=node, user=user)
    senior = {role, *held.values_list("role", flat=True)} & {Role.OWNER, Role.LEAD}
    require_role(actor, Role.OWNER if senior else Role.LEAD, node, "change that role")
    audit(actor, "set role", node, user=user.username, role=role)
    if role is None:
        held.delete()
        return None
    return Membership.objects.update_or_create(node=node, user=user, defaults={"role": role})[0]


def _lock_and_reload(*nodes: TreeNode | None) -> None:
    """Before any check: two moves that each look sound on a stale tree can together make a loop."""
    lock("budgets")
    for node in filter(None, nodes):
        node.refresh_from_db()


def _relocate(node: TreeNode, parent: TreeNode | None, name: str) -> None:
    if node.kind == TreeNode.Kind.UNASSIGNED:
        raise Refused(f"{UNASSIGNED} cannot be renamed or moved.")
    below = list(TreeNode.objects.under(node).exclude(pk=node.pk))
    former = node.path
    left = [FormerPath(key=moved.key, node=moved) for moved in (node, *below)]
    FormerPath.objects.bulk_create(left, update_conflicts=True, unique_fields=["key"], update_fields=["node"])
    if parent is not None:
        parent.refresh_from_db()
    siblings = TreeNode.objects.filter(parent=parent).exclude(pk=node.pk)
    _place(node, parent, name, set(siblings.values_list("key", flat=True)))
    node.save()
    for descendant in below:
        _set_path(descendant, node.path + descendant.path[len(former) :])
    TreeNode.objects.bulk_update(below, ["path", "key"], batch_size=200)


def _place(node: TreeNode, parent: TreeNode | None, name: str, taken_keys: Container[str]) -> None:
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if not name or "/" in name or len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise Refused(f"A name needs 1 to {MAX_NAME_LENGTH} printable characters, and no slash.", field="name")
    if parent is None and name.casefold() == UNASSIGNED.casefold():
        raise Refused(f'"{UNASSIGNED}" is kept for usage that maps to no project. Choose another name.', field="name")
    if parent is not None:
        if parent.kind != TreeNode.Kind.PORTFOLIO:
            raise Refused(f"{parent} is not a portfolio, so nothing can go under it.", field="parent")
        if parent.archived_s:
            raise Conflict(f"{parent} is archived. Restore it first.", field="parent", code="archived")
    node.parent, node.name = parent, name
    _set_path(node, f"{parent.path}/{name}" if parent else name)
    if node.key in taken_keys:
        raise Conflict(f"{node} already exists.", field="name", code="exists")


def _set_path(node: TreeNode, path: str) -> None:
    if path.count("/") >= MAX_DEPTH:
        raise Refused(f"The tree can be at most {MAX_DEPTH} levels deep.", field="parent")
    node.path, node.key = path, path.casefold()
