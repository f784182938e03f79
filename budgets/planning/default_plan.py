"""Works out which of the last quarter's shares go on in a quarter that lacks a plan."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from budgets.balances import Balance, balances
from budgets.entries import Movement, shift
from budgets.models import Earmark, Entry, Line, TreeNode
from budgets.planning.earmarked import earmarked_shares, lapsing, share_beside
from budgets.planning.exemptions import serving_by_project
from budgets.planning.models import Draft
from budgets.planning.sheet import covers_half, planned_by_node, shares_to_continue
from budgets.quarters import Quarter
from common.database import InList

Kind = TreeNode.Kind


@dataclass(eq=False)
class _Pool:
    """Where stopgaps come from: what a portfolio holds, or with None the supply."""

    node: TreeNode
    held: int | None
    projects: list[TreeNode] = field(default_factory=list)


class DefaultPlan:
    """What goes on in a quarter. It only reads.

    A portfolio has a plan once one is published, or base grants are set for at least half of the projects that it
    funded last quarter. Grants by hand are no plan. A project that a plan left out stays out, unless it lies in a
    share that nobody divided. New earmarked time takes the place of as much ordinary time.
    """

    def __init__(self, quarter: Quarter) -> None:
        self.quarter = quarter
        self._planned = planned_by_node(quarter)
        self._last = shares_to_continue(quarter.plus(-1))
        self._earmarked, self._last_earmarked = earmarked_shares(quarter), earmarked_shares(quarter.plus(-1))
        holders = TreeNode.objects.filter(pk__in=InList(self._earmarked), kind=Kind.PORTFOLIO)
        self._portfolios_with_earmarks = list(holders) if self._earmarked else []
        self._serving = serving_by_project(quarter)
        published = Draft.objects.filter(period=str(quarter)).exclude(published_s=None)
        self._published = set(published.values_list("portfolio", flat=True))
        # What an archived project left to its portfolio is no share.
        given = Line.objects.filter(entry__period=str(quarter), node__kind=Kind.PORTFOLIO, gpu_seconds__gt=0).planned()
        archived = Line.objects.filter(entry__period=str(quarter), node__archived_s__isnull=False).values("entry")
        self._with_a_share = set(given.exclude(entry__in=archived).values_list("node_id", flat=True))
        base = Line.objects.filter(entry__period=str(quarter), entry__kind=Entry.Kind.BASE, node__isnull=False)
        # A plan funds a serving cap even in a share that it leaves undivided.
        self._set = {
            key for key in base.values_list("node_id", flat=True) if not 0 < self._planned[key] <= self._serving[key]
        }
        self._continued: dict[int, Counter[Earmark]] = {}  # Each project's stopgaps for certain models.
        self._pools: list[_Pool] = []
        self.left_out: list[TreeNode] = []  # By a file, which unlike a published plan has told nobody.
        for balance in balances(quarter).values():
            if balance.parent is None:
                self._visit(balance, None, is_published=False, is_planned=False)
        self.movements = {pool.node: found for pool in self._pools if (found := list(self._movements(pool)))}

    def last_share(self, node: TreeNode) -> int:
        """Its ordinary time, less what new earmarked time replaces."""
        now = self._earmarked[node.pk] + self._continued.get(node.pk, Counter())
        return share_beside(self._last[node.pk], self._last_earmarked[node.pk], now)

    def _visit(self, balance: Balance, pool: _Pool | None, *, is_published: bool, is_planned: bool) -> None:
        node, own = balance.node, min(self._planned[balance.node.pk], balance.ordinary_held)
        if node.archived_s:
            return
        projects = [below.node.pk for below in projects_below(balance, but_not_under=self._published)]
        if node.pk in self._published:
            pool, is_published, is_planned = None, True, True
        elif node.kind == Kind.PORTFOLIO and covers_half(self._set, [key for key in projects if self._last[key]]):
            pool, is_planned = None, True
        elif node.pk in self._with_a_share and own > 0 and not (is_planned and self._set.intersection(projects)):
            self._pools.append(pool := _Pool(node, own))
        elif balance.parent is None:
            self._pools.append(pool := _Pool(node, None))
        if node.kind == Kind.PROJECT and node.pk not in self._set and self._planned[node.pk] <= self._serving[node.pk]:
            if pool:
                pool.projects.append(node)
            elif self._last[node.pk] and not is_published:
                self.left_out.append(node)
        for child in balance.children:
            self._visit(child, pool, is_published=is_published, is_planned=is_planned)

    def _movements(self, pool: _Pool) -> Iterator[Movement]:
        if pool.held is None:
            for project in pool.projects:
                self._continued[project.pk] = self._for_models(project)
                for earmark, amount in self._continued[project.pk].items():
                    yield shift(Entry.Kind.MODEL_BASE, self.quarter, None, project, amount, earmark)
        if not any(self._last[project.pk] for project in pool.projects):
            return
        shares = {p: self.last_share(p) + max(0, self._serving[p.pk] - self._planned[p.pk]) for p in pool.projects}
        whole, node = sum(shares.values()), pool.node
        if pool.held is None and node.kind == Kind.PORTFOLIO and (in_hand := self._last[node.pk]):
            yield shift(Entry.Kind.BASE, self.quarter, None, node, in_hand)
        for project, share in shares.items():
            if amount := share if pool.held is None else share * min(pool.held, whole) // max(1, whole):
                yield shift(Entry.Kind.BASE, self.quarter, None if pool.held is None else node, project, amount)

    def _for_models(self, project: TreeNode) -> Counter[Earmark]:
        """Its time for certain models goes on unless it has been granted any such time."""
        last, now = self._last_earmarked[project.pk], self._earmarked[project.pk]
        shares = lapsing(last, now) if all(earmark.award for earmark in now) else Counter()
        for above in self._portfolios_with_earmarks:
            if above.is_above(project):  # What it holds is for its owner to divide.
                shares = lapsing(shares, +self._earmarked[above.pk])
        return shares


def projects_below(balance: Balance, but_not_under: Collection[int] = ()) -> Iterator[Balance]:
    if balance.node.kind == Kind.PROJECT and not balance.node.archived_s:
        yield balance
    for child in balance.children:
        if child.node.pk not in but_not_under:
            yield from projects_below(child, but_not_under)
