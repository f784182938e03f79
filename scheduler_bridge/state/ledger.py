"""The one conversion from the ledger to the engine's tree and grants. A node's id is its key, as text."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import cache
from hashlib import blake2b

from django.db.models import BigIntegerField, Case, Min, Q, Sum, Value, When

from budgets.balances import Balance
from budgets.models import Earmark, Entry, FormerCap, Line, Parentage
from budgets.models import TreeNode as Node
from budgets.quarters import Quarter
from budgets.sources import Source, all_earmarks, sources_in
from common import clock
from engine.earmarks import Fund
from engine.grants import Grant, Paid, tree_at, turning_points
from engine.tree import TreeNode, WhenSpent
from engine.units import CARD
from scheduler_bridge.models import ProjectShare

Sources = Mapping[int, Sequence[Source]]


def engine_node(node: Node, parent_id: int | None) -> TreeNode:
    """Its place and limits, without amounts. `allowed_pools` still holds the names that people gave."""
    return TreeNode(
        id=str(node.pk),
        parent_id=None if parent_id is None else str(parent_id),
        when_spent=WhenSpent(node.when_spent),
        allowed_pools=tuple(node.allowed_pools),
        max_cards=node.max_cards,
    )


def engine_tree(balances: Iterable[Balance]) -> list[TreeNode]:
    """The tree of a quarter's balances, without amounts."""
    return [
        engine_node(balance.node, balance.parent.node.pk if balance.parent else None)
        for balance in balances
        if balance.node.kind != Node.Kind.UNASSIGNED
    ]


def grants_in(quarter: Quarter, dated_after_s: int | None = None, sources: Sources | None = None) -> list[Grant]:
    """Entries made in the quarter after `dated_after_s` count from when they were made, and others from its start.

    Pass the quarter's `sources` if they are at hand.
    """
    made_at_s: Case | Value = Value(None, BigIntegerField())
    if dated_after_s is not None:
        made_at_s = Case(When(entry__at_s__gt=dated_after_s, entry__at_s__lt=quarter.end_s, then="entry__at_s"))
    lines = Line.objects.filter(entry__period=str(quarter), node__isnull=False)
    rows = lines.annotate(made_at_s=made_at_s, is_refund=Q(entry__kind=Entry.Kind.REFUND)).values_list(
        "node_id", "entry__first_day", "entry__last_day", "made_at_s", "is_refund", "entry__earmark_id"
    )
    start_s, end_s = quarter.start_s, quarter.end_s
    grants, earmarks = [], cache(all_earmarks)
    sums = rows.annotate(Sum("gpu_seconds")).order_by("node_id")
    for node_id, first_day, last_day, made_s, is_refund, earmark_id, gpu_seconds in sums:
        grant = Grant(
            project_id=str(node_id),
            amount=int(gpu_seconds) * CARD,
            starts_at_s=clock.midnight_s(first_day) if first_day else start_s,
            ends_at_s=clock.midnight_s(last_day + timedelta(days=1)) if last_day else end_s,
            made_at_s=made_s,
            is_refund=is_refund,
        )
        grants.append(_earmarked(grant, earmarks()[earmark_id], quarter) if earmark_id else grant)
    for node_id, own in sorted((sources_in(quarter) if sources is None else sources).items()):
        for source in own:
            if source.kept:  # What earlier quarters left of an award is in no entry.
                kept = Grant(project_id=str(node_id), amount=source.kept * CARD, starts_at_s=start_s, ends_at_s=end_s)
                grants.append(_earmarked(kept, source.earmark, quarter))
    return grants


def fund_of(earmark: Earmark, quarter: Quarter) -> Fund:
    whole = Grant(project_id="", amount=0, starts_at_s=quarter.start_s, ends_at_s=quarter.end_s)
    return _earmarked(whole, earmark, quarter).fund


def limited_to(grant: Grant, model_keys: Iterable[str], days: tuple[date, date] | None, quarter: Quarter) -> Grant:
    """The grant as time for those models, if any are named, and for an award's days, if it is an award's."""
    grant = replace(grant, models=tuple(sorted(model_keys)))
    if days is None:
        return grant
    first_day, last_day = (min(max(day, quarter.first_day), quarter.last_day) for day in days)
    ends_at_s = clock.midnight_s(last_day + timedelta(days=1))
    return replace(grant, starts_at_s=clock.midnight_s(first_day), ends_at_s=ends_at_s, lapses=True)


def _earmarked(grant: Grant, earmark: Earmark, quarter: Quarter) -> Grant:
    days = (earmark.award.first_day, earmark.award.last_day) if earmark.award else None
    return limited_to(grant, earmark.model_keys, days, quarter)


def counted_since_s(quarter: Quarter) -> int | None:
    """When the control loop began to go by the quarter's budgets, if it has.

    From then on an entry counts from when it was made, as it did for the loop. Earlier time is history, whose budgets
    may have been entered long after, so there the whole ledger counts.
    """
    return ProjectShare.objects.filter(period=str(quarter)).aggregate(first=Min("since_s"))["first"]


class QuarterHistory:
    """A quarter's shares, caps and budgets at each moment, as the control loop had them.

    Before the loop began to count, the whole ledger holds, on the tree of the quarter's end. Where it never counted,
    so do today's caps, as they do in a replay.
    """

    def __init__(self, quarter: Quarter) -> None:
        self._quarter = quarter
        since_s = counted_since_s(quarter)
        self._since_s = quarter.end_s if since_s is None else since_s
        grants = sorted(grants_in(quarter, since_s), key=lambda grant: (grant.made_at_s or 0, repr(grant)))
        self._grants, self._made_s = grants, [grant.made_at_s or 0 for grant in grants]
        nodes = Node.objects.exclude(kind=Node.Kind.UNASSIGNED).order_by("pk")
        self._nodes = list(nodes.values_list("pk", "parent_id", "max_cards"))
        # The latest first, so that in a dict the first change after a moment has the last word.
        moves = Parentage.objects.filter(until_s__gt=quarter.start_s).order_by("-until_s", "-pk")
        caps = FormerCap.objects.filter(until_s__gt=quarter.start_s).order_by("-until_s", "-pk")
        self._moves = list(moves.values_list("until_s", "node_id", "parent_id"))
        self._caps = [] if since_s is None else list(caps.values_list("until_s", "node_id", "max_cards"))
        changes_s = turning_points(grants) | {row[0] for row in (*self._moves, *self._caps)}
        self.turning_points = sorted(changes_s | {quarter.start_s, self._since_s})
        undated = grants[: bisect_right(self._made_s, 0)]
        self._undated_count = len(undated)
        self._digests = [digest_of((since_s, self._nodes, self._moves, self._caps, undated))]
        for grant in grants[len(undated) :]:
            self._digests.append(digest_of((self._digests[-1], grant)))

    def grants_at(self, at_s: int) -> list[Grant]:
        return [replace(grant, made_at_s=None) for grant in self._grants] if at_s < self._since_s else self._grants

    def tree_at(
        self, at_s: int, spent: Mapping[str, int] | None = None, paid: Paid | None = None
    ) -> tuple[TreeNode, ...]:
        """Without what each project had spent, its balances mean nothing."""
        tree_s = self._quarter.end_s - 1 if at_s < self._since_s else at_s
        parents = {key: parent_id for until_s, key, parent_id in self._moves if until_s > tree_s}
        caps = {key: max_cards for until_s, key, max_cards in self._caps if until_s > tree_s}
        tree = [
            TreeNode(
                id=str(key),
                parent_id=str(parents.get(key, parent_id) or "") or None,
                max_cards=caps.get(key, max_cards),
            )
            for key, parent_id, max_cards in self._nodes
        ]
        return tree_at(at_s, tree, self.grants_at(at_s), spent, paid)

    def last_change_s(self, at_s: int) -> int:
        return self.turning_points[bisect_right(self.turning_points, at_s) - 1]

    def funded_between(self, start_s: int, end_s: int) -> list[int]:
        """The nodes whose budgets changed then."""
        grants = self._grants[bisect_left(self._made_s, start_s) : bisect_left(self._made_s, end_s)]
        return [int(grant.project_id) for grant in grants]

    def digest(self, start_s: int, end_s: int) -> str:
        """It changes with anything that changes the tree of that time. Later entries leave it as it is."""
        if start_s < self._since_s:
            return self._digests[-1]
        return self._digests[bisect_left(self._made_s, end_s) - self._undated_count]


def digest_of(value: object) -> str:
    return blake2b(repr(value).encode(), digest_size=16).hexdigest()
