"""What a page's address names: a node that the user may see, and a quarter."""

from typing import Any

from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from budgets.access import require_role
from budgets.balances import known_quarters
from budgets.models import Role, TreeNode
from budgets.quarters import Quarter
from people.access import user_of


def visible_node(request: HttpRequest, pk: int) -> TreeNode:
    return get_object_or_404(TreeNode.objects.visible_to(user_of(request), only=pk))


def visible_paths(request: HttpRequest) -> dict[int, str]:
    """By node id, in the tree's order. Read once a request, as each table on a page needs them."""
    if "gpufolio.visible_paths" not in request.META:
        visible = TreeNode.objects.visible_to(user_of(request))
        request.META["gpufolio.visible_paths"] = dict(visible.values_list("pk", "path"))
    return request.META["gpufolio.visible_paths"]


def node_with_role(request: HttpRequest, pk: int, role: Role, to: str) -> TreeNode:
    node = visible_node(request, pk)
    require_role(user_of(request), role, node, to)
    return node


def node_in_query(request: HttpRequest, name: str) -> TreeNode | None:
    text = request.GET.get(name)
    if not text:
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise Http404
    return visible_node(request, int(text))


def quarter_in_query(request: HttpRequest) -> Quarter:
    text = request.GET.get("period")
    return Quarter.parse(text) if text else Quarter.current()


def period_picker(request: HttpRequest, quarter: Quarter, *, keep: tuple[str, ...] = ()) -> dict[str, Any]:
    """The context of `budgets/period.html`. `keep` names the parameters that outlast a change of period."""
    return {
        "quarter": quarter,
        "quarters": sorted({quarter, *known_quarters()}, reverse=True),
        "kept": {name: request.GET[name] for name in keep if name in request.GET},
    }


def budget_url(node: TreeNode, quarter: Quarter) -> str:
    return f"{node.get_absolute_url()}?period={quarter}"
