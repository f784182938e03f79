"""Who gains and who loses by a change. Amounts are weighted GPU-seconds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from django.db.models import Sum

from budgets.balances import parents_in
from budgets.entries import Movement
from budgets.models import Line, ProjectUsage, TreeNode
from budgets.quarters import Quarter
from budgets.sources import kept_by_quarter

MEMBER = "member"  # The kind of a change to one person's cap, beside the kinds of node.
Amounts = Counter[tuple[str, int]]  # By period and node id.


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """One node in one quarter. Its budget and its use cover its subtree, and `held` is its own."""

    node_id: int
    path: str
    kind: str
    period: str
    budget_before: int
    budget_after: int
    used_before: int
    used_after: int
    held_before: int
    held_after: int

    @property
    def budget_change(self) -> int:
        return self.budget_after - self.budget_before

    @property
    def used_change(self) -> int:
        return self.used_after - self.used_before

    @property
    def left_before(self) -> int:
        return self.budget_before - self.used_before

    @property
    def left_after(self) -> int:
        return self.budget_after - self.used_after

    @property
    def has_budget(self) -> bool:
        return self.kind != TreeNode.Kind.UNASSIGNED

    @property
    def loss(self) -> int:
        """How far its budget falls, or what is left of it, whichever is more."""
        return max(0, -self.budget_change, self.left_before - self.left_after) if self.has_budget else 0


@dataclass(slots=True)
class Preview:
    changes: list[Change] = field(default_factory=list)  # The largest loss first.
    confirm: str = ""  # Given back with the same request, it lets only these changes be made.
    dry_run: bool = False

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        return cls([Change(**change) for change in values["changes"]], values["confirm"], values["dry_run"])

    @property
    def losing_projects(self) -> int:
        return len({c.node_id for c in self.changes if c.loss and c.kind == TreeNode.Kind.PROJECT})

    @property
    def losing_members(self) -> int:
        return sum(1 for change in self.changes if change.loss and change.kind == MEMBER)

    @property
    def moves_usage(self) -> bool:
        return any(change.used_change for change in self.changes)


class Place(NamedTuple):
    path: str
    kind: str
    parent_id: int | None
    archived_s: int | None


@dataclass(frozen=True, slots=True)
class Holdings:
    """What each node itself holds and has used in every quarter, and where it hangs."""

    held: Amounts
    used: Amounts
    places: dict[int, Place]

    @classmethod
    def read(cls) -> Self:
        lines = Line.objects.filter(node__isnull=False).order_by().values_list("entry__period", "node_id")
        usage = ProjectUsage.objects.filter(is_late=False).values_list("period", "project_id", "charged_ms")
        held = Counter({(period, key): int(total) for period, key, total in lines.annotate(Sum("gpu_seconds"))})
        held.update(kept_by_quarter())
        used = {(period, key): round(charged_ms / 1000) for period, key, charged_ms in usage}
        places = {key: Place(*values) for key, *values in TreeNode.objects.values_list("pk", *Place._fields)}
        return cls(held, Counter(used), places)

    def after(self, movements: Iterable[Movement]) -> Self:
        held = self.held.copy()
        for movement in movements:
            for node, sign in ((movement.source, -1), (movement.target, 1)):
                if node is not None:
                    held[str(movement.quarter), node.pk] += sign * movement.gpu_seconds
        return replace(self, held=held)


def changes_between(before: Holdings, after: Holdings) -> list[Change]:
    keys = {*before.held, *before.used, *after.held, *after.used}
    periods = {key[0] for key in keys if (before.held[key], before.used[key]) != (after.held[key], after.used[key])}
    if any(place.parent_id != after.places[key].parent_id for key, place in before.places.items()):
        periods |= {period for period, _ in keys if period >= str(Quarter.current())}
    changes = [change for period in periods for change in _changes_in(Quarter.parse(period), before, after)]
    return sorted(changes, key=lambda change: (-change.loss, change.period, change.path.casefold().split("/")))


def _changes_in(quarter: Quarter, before: Holdings, after: Holdings) -> Iterator[Change]:
    period, parents = str(quarter), parents_in(quarter)
    # A move leaves past quarters the tree that they had.
    former = parents if quarter < Quarter.current() else {key: p.parent_id for key, p in before.places.items()}
    budget_before, used_before = (_subtree_sums(amounts, period, former) for amounts in (before.held, before.used))
    budget_after, used_after = (_subtree_sums(amounts, period, parents) for amounts in (after.held, after.used))
    for key, place in after.places.items():
        change = Change(
            node_id=key,
            path=place.path,
            kind=place.kind,
            period=period,
            budget_before=budget_before[key],
            budget_after=budget_after[key],
            used_before=used_before[key],
            used_after=used_after[key],
            held_before=before.held[period, key],
            held_after=after.held[period, key],
        )
        if change.budget_change or change.used_change or change.held_before != change.held_after:
            yield change


def _subtree_sums(amounts: Amounts, period: str, parents: Mapping[int, int | None]) -> Counter[int]:
    sums: Counter[int] = Counter()
    for (its_period, node_id), amount in amounts.items():
        step = node_id if its_period == period else None
        while step is not None:
            sums[step] += amount
            step = parents.get(step)
    return sums
