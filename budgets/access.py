"""Rights in the budget tree."""

from django.db.models import QuerySet

from budgets.models import Role, TreeNode
from common.errors import Conflict, NotAllowed
from people.access import require_admin
from people.models import User


def has_role(actor: User | None, role: Role, node: TreeNode) -> bool:
    return actor is None or TreeNode.objects.where_role(actor, role, only=node.pk).exists()


def require_role(actor: User | None, role: Role, node: TreeNode, to: str) -> None:
    if not has_role(actor, role, node):
        if actor and TreeNode.objects.where_role(actor, role, or_archived=True, only=node.pk).exists():
            raise Conflict(f"{node} is archived. Restore it first.", code="archived")
        holders = " or ".join(role.or_stronger())
        raise NotAllowed(f"Only an {holders} of {node} can {to}.")


def require_right_to_add(actor: User | None, parent: TreeNode | None) -> None:
    if parent is None:
        require_admin(actor, "change the top of the tree")
    else:
        require_role(actor, Role.OWNER, parent, "change what it holds")


def is_site_leadership(actor: User | None) -> bool:
    """An admin, or the owner of everything at the top of the tree: nobody else has a stake in the supply."""
    if actor is None or actor.is_superuser:
        return True
    tops = TreeNode.objects.filter(parent=None, archived_s=None).exclude(kind=TreeNode.Kind.UNASSIGNED)
    return 0 < tops.where_role(actor, Role.OWNER).count() == tops.count()


def require_site_leadership(actor: User | None, to: str) -> None:
    if not is_site_leadership(actor):
        raise NotAllowed(f"Only an admin, or an owner of every top-level portfolio, can {to}.")


def holders(node: TreeNode, *roles: Role, inherited: bool = False) -> QuerySet[User]:
    """The users with one of these roles on the node, and with `inherited` on the portfolios above it too."""
    nodes = [node, *TreeNode.objects.above(node)] if inherited else [node]
    return User.objects.filter(is_active=True, memberships__node__in=nodes, memberships__role__in=roles).distinct()
