"""Who gains and who loses by a change. Amounts are weighted GPU-seconds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from django.db.models import Sum

from budgets.balances import parents_in
from budgets.entries import Movement
from budgets.models import Line, ProjectUsage, TreeNode
from budgets.quarters import Quarter
from budgets.sources import all_earmarks, kept_by_quarter, sources_in

MEMBER = "member"  # The kind of a change to one person's cap, beside the kinds of node.
ORDINARY = "ordinary time"
Amounts = Counter[tuple[str, int]]  # By period and node id.
BySource = dict[tuple[str, int], dict[str, int]]  # The same, and then by the name of a source.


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
    lapsed_before: int = 0  # As in a balance, and over its subtree.
    lapsed_after: int = 0
    by_source: dict[str, int] = field(default_factory=dict, hash=False)  # What it gains of each, if any is earmarked.

    @property
    def budget_change(self) -> int:
        return self.budget_after - self.budget_before

    @property
    def moves_time(self) -> bool:
        return bool(self.budget_change or self.held_before != self.held_after or self.by_source)

    @property
    def used_change(self) -> int:
        return self.used_after - self.used_before

    @property
    def lapsed_change(self) -> int:
        return self.lapsed_after - self.lapsed_before

    @property
    def left_before(self) -> int:
        return self.budget_before - self.used_before - self.lapsed_before

    @property
    def left_after(self) -> int:
        return self.budget_after - self.used_after - self.lapsed_after

    @property
    def has_budget(self) -> bool:
        return self.kind != TreeNode.Kind.UNASSIGNED

    @property
    def loss(self) -> int:
        """How far its budget falls, or what is left of it, or its time from one source, whichever is most."""
        gains = (self.budget_change, self.left_after - self.left_before, *self.by_source.values())
        return max(0, -min(gains)) if self.has_budget else 0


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
    lapsed: Amounts  # In the current quarter. In one that is over, all that was not spent counts as unused.
    entered: Counter[tuple[str, int, int | None]]  # The ledger's sums by period, node id and earmark id.

    @classmethod
    def read(cls) -> Self:
        lines = Line.objects.filter(node__isnull=False).order_by()
        sums = lines.values_list("entry__period", "node_id", "entry__earmark_id").annotate(Sum("gpu_seconds"))
        entered = Counter({(period, key, earmark_id): int(total) for period, key, earmark_id, total in sums})
        usage = ProjectUsage.objects.filter(is_late=False).values_list("period", "project_id", "charged_ms")
        held, lapsed, current = kept_by_quarter(), Amounts(), Quarter.current()
        for (period, key, _), total in entered.items():
            held[period, key] += total
        for key, sources in sources_in(current).items():
            lapsed[str(current), key] = sum(source.repriced + source.expired for source in sources)
        used = {(period, key): round(charged_ms / 1000) for period, key, charged_ms in usage}
        places = {key: Place(*values) for key, *values in TreeNode.objects.values_list("pk", *Place._fields)}
        return cls(held, Counter(used), places, lapsed, entered)

    def after(self, movements: Iterable[Movement]) -> Self:
        held, entered = self.held.copy(), self.entered.copy()
        for movement in movements:
            for node, sign in ((movement.source, -1), (movement.target, 1)):
                if node is not None:
                    held[str(movement.quarter), node.pk] += sign * movement.gpu_seconds
                    earmark_id = movement.earmark.pk if movement.earmark else None
                    entered[str(movement.quarter), node.pk, earmark_id] += sign * movement.gpu_seconds
        return replace(self, held=held, entered=entered)


def changes_between(before: Holdings, after: Holdings) -> list[Change]:
    keys = {*before.held, *before.used, *after.held, *after.used}
    periods = {key[0] for key in keys if (before.held[key], before.used[key]) != (after.held[key], after.used[key])}
    by_source = _changes_by_source(before, after)
    periods |= {period for period, _ in by_source}
    if before.lapsed != after.lapsed:
        periods.add(str(Quarter.current()))
    if any(place.parent_id != after.places[key].parent_id for key, place in before.places.items()):
        periods |= {period for period, _ in keys if period >= str(Quarter.current())}
    changes = [change for period in periods for change in _changes_in(Quarter.parse(period), before, after, by_source)]
    return sorted(changes, key=lambda change: (-change.loss, change.period, change.path.casefold().split("/")))


def _changes_by_source(before: Holdings, after: Holdings) -> BySource:
    """Of the nodes whose earmarked time changes. A total would hide that ordinary time has become time for a model."""
    gains = after.entered.copy()
    gains.subtract(before.entered)
    earmarked = {(period, key) for (period, key, earmark_id), gain in gains.items() if earmark_id and gain}
    earmarks = all_earmarks() if earmarked else {}
    found: BySource = defaultdict(dict)
    for (period, key, earmark_id), gain in sorted(gains.items(), key=lambda item: item[1]):
        if gain and (period, key) in earmarked:
            found[period, key][str(earmarks[earmark_id]) if earmark_id else ORDINARY] = gain
    return dict(found)


def _changes_in(quarter: Quarter, before: Holdings, after: Holdings, by_source: BySource) -> Iterator[Change]:
    period, parents = str(quarter), parents_in(quarter)
    # A move leaves past quarters the tree that they had.
    former = parents if quarter < Quarter.current() else {key: p.parent_id for key, p in before.places.items()}
    budget_before, used_before = (_subtree_sums(amounts, period, former) for amounts in (before.held, before.used))
    budget_after, used_after = (_subtree_sums(amounts, period, parents) for amounts in (after.held, after.used))
    lapsed_before = _subtree_sums(before.lapsed, period, former)
    lapsed_after = _subtree_sums(after.lapsed, period, parents)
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
            lapsed_before=lapsed_before[key],
            lapsed_after=lapsed_after[key],
            by_source=by_source.get((period, key), {}),
        )
        if change.moves_time or change.used_change or change.lapsed_change:
            yield change


def _subtree_sums(amounts: Amounts, period: str, parents: Mapping[int, int | None]) -> Counter[int]:
    sums: Counter[int] = Counter()
    for (its_period, node_id), amount in amounts.items():
        step = node_id if its_period == period else None
        while step is not None:
            sums[step] += amount
            step = parents.get(step)
    return sums
