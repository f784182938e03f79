"""Budget, use and pace for every node of a quarter's tree, in a fixed number of queries."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from django.db.models import Max, Min, Q, Sum

from budgets.models import ClosedNode, Entry, Line, Parentage, ProjectUsage, SiteUsage, TreeNode
from budgets.quarters import Quarter
from budgets.sources import Source, sources_in
from common import clock
from common.database import InList
from people.models import User


@dataclass(slots=True, eq=False, kw_only=True)
class Spending:
    """A budget and its use, in weighted GPU-seconds."""

    budget: int = 0
    used: int = 0
    lapsed: int = 0  # Of awards that ended within the quarter, or whose money paid a price other than their own.
    elapsed: float = 0  # The part of the quarter that has passed.

    @property
    def remaining(self) -> int:
        """What is left, or once the quarter is over what went unused. An overdraft is below zero."""
        return self.budget - self.used - self.lapsed

    @property
    def overdraft(self) -> int:
        return max(0, -self.remaining)

    @property
    def pace(self) -> float | None:
        """Use so far against an even burn: above 1, the budget runs out early."""
        return self.used / (self.budget * self.elapsed) if self.budget > 0 and self.elapsed else None


@dataclass(slots=True, eq=False, kw_only=True)
class Balance(Spending):
    """Amounts cover the node's subtree."""

    node: TreeNode
    path: str = ""  # As it was in that quarter.
    depth: int = 0
    parent: "Balance | None" = None
    children: list["Balance"] = field(default_factory=list)
    held: int = 0  # By the node itself: for a portfolio, what it has not handed down.
    part_seconds: int = 0  # Raw: funded or not, and of any model.
    sources: Sequence[Source] = ()  # The node's own earmarked time, in the order in which it pays.
    ordinary_used: int = 0  # The node's own use that no earmarked time paid for.

    @property
    def ordinary_held(self) -> int:
        return self.held - sum(source.amount for source in self.sources)

    @property
    def spare(self) -> int:
        """The ordinary time that a project has not used, or a portfolio has not handed down."""
        return self.ordinary_held - self.ordinary_used

    def left_for(self, model_key: str, day: date | None = None) -> int:
        """What a project may still spend on a model, by default today. An overdraft takes no earmarked time."""
        day, model_key = day or clock.today(), model_key.casefold()
        return max(0, self.spare) + sum(max(0, s.unspent) for s in self.sources if s.covers(day, model_key))

    def walk(self) -> Iterator["Balance"]:
        """Each parent before its children."""
        ahead = [self]
        while ahead:
            yield (balance := ahead.pop())
            ahead += reversed(balance.children)


def balances(quarter: Quarter, user: User | None = None) -> dict[int, Balance]:
    """By node id, each parent before its children. With a user, only what they may see."""
    visible_ids = _visible_ids(user)
    ordered = _summed(quarter, None if visible_ids is None else _branches(visible_ids, quarter))
    return {balance.node.pk: balance for balance in _narrow(ordered, visible_ids)}


def total_of(found: Iterable[Balance], elapsed: float) -> Spending:
    """Of the topmost nodes among these. Unassigned has no budget, so its use does not count."""
    tops = [b for b in found if b.parent is None and b.node.kind != TreeNode.Kind.UNASSIGNED]
    return Spending(
        budget=sum(b.budget for b in tops),
        used=sum(b.used for b in tops),
        lapsed=sum(b.lapsed for b in tops),
        elapsed=elapsed,
    )


def balance_of(node: TreeNode, quarter: Quarter, user: User | None = None) -> Balance | None:
    """As in `balances`, but without its parent. Only its own branch is read."""
    ordered = _summed(quarter, {node.pk, *nodes_below(node, quarter)})
    if node.kind == TreeNode.Kind.PORTFOLIO:
        ordered = _narrow(ordered, _visible_ids(user))
    if found := next((balance for balance in ordered if balance.node.pk == node.pk), None):
        found.parent = None
    return found


def _visible_ids(user: User | None) -> set[int] | None:
    if user is None or user.sees_everything:
        return None
    return set(TreeNode.objects.visible_to(user).order_by().values_list("pk", flat=True))


def _summed(quarter: Quarter, only: set[int] | None) -> list[Balance]:
    """With `only`, which must be whole branches, the other portfolios are there for their paths alone."""
    nodes, usage = TreeNode.objects.order_by(), ProjectUsage.objects.during(quarter)
    lines = Line.objects.filter(entry__period=str(quarter), node__isnull=False).order_by()
    if only is not None:
        keys = InList(only)
        nodes = nodes.filter(Q(pk__in=keys) | Q(kind=TreeNode.Kind.PORTFOLIO))
        lines, usage = lines.filter(node__in=keys), usage.filter(project__in=keys)
    elapsed = quarter.elapsed(clock.now_s())
    found = {node.pk: Balance(node=node, elapsed=elapsed) for node in nodes.all()}
    for node_id, held in lines.values_list("node_id").annotate(Sum("gpu_seconds")):
        if node_id in found:  # A node that was made after the first query is missing.
            found[node_id].held = found[node_id].budget = int(held)
    for node_id, sources in sources_in(quarter, only).items():
        if node_id in found:
            _add_sources(found[node_id], sources)
    for node_id, charged_ms, part_seconds in usage.values_list("project_id", "charged_ms", "part_seconds"):
        if balance := found.get(node_id):
            balance.used, balance.part_seconds = round(charged_ms / 1000), part_seconds
            balance.ordinary_used = round((charged_ms - sum(source.charged_ms for source in balance.sources)) / 1000)

    roots = _link(_as_it_was(found, quarter))
    ordered = [balance for root in roots for balance in root.walk()]
    for balance in ordered:
        above = balance.parent
        balance.path = f"{above.path}/{balance.node.name}" if above else balance.node.name
        balance.depth = above.depth + 1 if above else 0
    for balance in reversed(ordered):
        if above := balance.parent:
            above.budget += balance.budget
            above.used += balance.used
            above.lapsed += balance.lapsed
            above.part_seconds += balance.part_seconds
    return [b for b in ordered if b.node.kind != TreeNode.Kind.UNASSIGNED or b.part_seconds]


def _add_sources(balance: Balance, sources: list[Source]) -> None:
    balance.sources = sources
    balance.held = balance.budget = balance.held + sum(source.kept for source in sources)
    for source in sources:
        balance.lapsed += source.repriced
        if balance.elapsed < 1:  # Afterwards, all that was not spent counts as unused.
            balance.lapsed += source.expired


def nodes_below(node: TreeNode, quarter: Quarter | None) -> list[int]:
    """The ids of all that hung under a node in a quarter, or does now."""
    return sorted(_branches({node.pk}, quarter) - {node.pk}) if node.kind == TreeNode.Kind.PORTFOLIO else []


def _branches(tops: set[int], quarter: Quarter | None) -> set[int]:
    """These ids, and those of all below them."""
    parents, found, level = parents_in(quarter), set(tops), tops
    while level := {key for key, parent_id in parents.items() if parent_id in level} - found:
        found |= level
    return found


def parents_in(quarter: Quarter | None) -> dict[int, Any]:
    """The id of each node's parent in a quarter, or now."""
    parents: dict[int, Any] = dict(TreeNode.objects.order_by().values_list("pk", "parent_id"))
    if quarter is None:
        return parents
    closed = dict(ClosedNode.objects.filter(closing__period=str(quarter)).values_list("node_id", "parent_id"))
    return closed or parents | _former_parents(quarter)


def known_quarters() -> list[Quarter]:
    """Those with funding or usage, and the current and next ones, newest first."""
    current = Quarter.current()
    quarters = {current, current.plus(1)}
    quarters.update(map(Quarter.parse, Entry.objects.order_by().values_list("period", flat=True).distinct()))
    days = SiteUsage.objects.aggregate(first=Min("day"), last=Max("day"))
    if days["first"]:
        quarter = Quarter.containing(days["first"])
        while quarter.first_day <= days["last"]:
            quarters.add(quarter)
            quarter = quarter.plus(1)
    return sorted(quarters, reverse=True)


def _as_it_was(found: dict[int, Balance], quarter: Quarter) -> list[Balance]:
    """The quarter's nodes, each with the parent that it had at the end, and if closed with the name too."""
    if closed := ClosedNode.objects.filter(closing__period=str(quarter)).values_list("node_id", "parent_id", "path"):
        kept_rows = [row for row in closed if row[0] in found]
        for node_id, parent_id, path in kept_rows:
            balance = found[node_id]
            balance.parent, balance.node.path, balance.node.name = found.get(parent_id), path, path.rpartition("/")[2]
        return [found[node_id] for node_id, _, _ in kept_rows]
    former = _former_parents(quarter)
    for balance in found.values():
        balance.parent = found.get(former.get(balance.node.pk, balance.node.parent_id) or 0)
    kept: dict[Balance, None] = {}
    end_s = quarter.end_s
    for balance in found.values():
        is_gone = balance.node.is_archived_by(end_s)
        step = balance if balance.held or balance.part_seconds or not is_gone else None
        while step and step not in kept:
            kept[step], step = None, step.parent
    return list(kept)


def _former_parents(quarter: Quarter) -> dict[int, int | None]:
    """Of the nodes that have moved since."""
    later_moves = Parentage.objects.filter(until_s__gte=quarter.end_s).order_by("-until_s", "-id")
    return dict(later_moves.values_list("node_id", "parent_id"))


def _link(found: list[Balance]) -> list[Balance]:
    """Hang each node under its parent, and return the roots."""
    roots: list[Balance] = []
    for balance in sorted(found, key=lambda b: (b.node.kind == TreeNode.Kind.UNASSIGNED, b.node.name.casefold())):
        (balance.parent.children if balance.parent else roots).append(balance)
    return roots


def _narrow(ordered: list[Balance], visible_ids: set[int] | None) -> list[Balance]:
    """Cut the links to hidden nodes, so that no page can reach their figures."""
    if visible_ids is None:
        return ordered
    visible = [balance for balance in ordered if balance.node.pk in visible_ids]
    for balance in visible:
        if balance.parent and balance.parent.node.pk not in visible_ids:
            balance.parent = None
        balance.depth = balance.parent.depth + 1 if balance.parent else 0
        balance.children = [child for child in balance.children if child.node.pk in visible_ids]
    return visible
