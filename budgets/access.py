"""Rights in the budget tree."""

from django.db.models import QuerySet

from budgets.models import Role, TreeNode
from common.errors import NotAllowed
from people.models import User


def has_role(actor: User | None, role: Role, node: TreeNode) -> bool:
    return actor is None or TreeNode.objects.where_role(actor, role).filter(pk=node.pk).exists()


def require_role(actor: User | None, role: Role, node: TreeNode, to: str) -> None:
    if not has_role(actor, role, node):
        holders = " or ".join(role.or_stronger())
        raise NotAllowed(f"Only an {holders} of {node} can {to}.")


def holders(node: TreeNode, *roles: Role, inherited: bool = False) -> QuerySet[User]:
    """The users with one of these roles on the node, and with `inherited` on the portfolios above it too."""
    nodes = [node, *TreeNode.objects.above(node)] if inherited else [node]
    return User.objects.filter(is_active=True, memberships__node__in=nodes, memberships__role__in=roles).distinct()
