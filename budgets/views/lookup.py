"""What a page's address names: a node that the user may see, and a quarter."""

from typing import Any

from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from budgets.access import require_role
from budgets.balances import known_quarters
from budgets.models import Entry, Role, TreeNode
from budgets.quarters import Quarter
from common.links import address
from common.templatetags.figures import when
from engine.units import HOUR_S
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


def undo_url(entry: Entry, source_id: int, target_id: int, gpu_seconds: float) -> str | None:
    """The transfer that takes a grant or transfer back. Earmarked time and bursts have terms that it would lose."""
    is_plain = entry.kind in (Entry.Kind.GRANT, Entry.Kind.TRANSFER) and not (entry.earmark_id or entry.first_day)
    if not is_plain or Quarter.parse(entry.period) < Quarter.current():
        return None
    gpu_hours = f"{gpu_seconds * 100 // HOUR_S / 100:.2f}".removesuffix(".00")
    reason = f"Undoes the {entry.kind} of {when(entry.at_s)}"
    return address(
        "transfer", period=entry.period, source=target_id, target=source_id, gpu_hours=gpu_hours, reason=reason
    )
