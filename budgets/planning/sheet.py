"""A portfolio's subtree with all that a plan for it is weighed against. Amounts are weighted GPU-seconds."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from django.db.models import QuerySet, Sum

from budgets.access import is_site_leadership
from budgets.balances import balances
from budgets.commitments import committed_in
from budgets.models import Earmark, Line, TreeNode
from budgets.planning.earmarked import earmarked_shares
from budgets.planning.exemptions import serving_by_project
from budgets.planning.models import Cell, Draft, Proposal
from budgets.planning.reviews import Score, for_scoring, score_of
from budgets.quarters import Quarter
from budgets.supply import funded_from_supply, price_of_a_gpu_hour, supply_of
from common.templatetags.figures import hours
from engine.units import HOUR_S
from people.models import User

AS_FUNDED = "As in the ledger."


@dataclass(eq=False)
class Row:
    node: TreeNode
    depth: int
    children: list["Row"] = field(default_factory=list)
    cell: Cell | None = None
    proposal: Proposal | None = None
    score: Score | None = None
    is_delegated: bool = False  # It lies in a lower portfolio whose owner has published a plan.
    # The node's own.
    planned: int = 0  # In the ledger now.
    floor: int = 0  # Used, passed on or reserved already, so no plan can take it back.
    serving: int = 0  # Funded on top of the cell.
    earmarked: Counter[Earmark] = field(default_factory=Counter)  # It stands beside the plan.
    last_earmarked: Counter[Earmark] = field(default_factory=Counter)
    # Its subtree's.
    last_planned: int = 0
    last_budget: int = 0
    last_used: int = 0
    minimum: int = 0
    full: int = 0
    below: int = 0
    total: int = 0

    @property
    def is_project(self) -> bool:
        return self.node.kind == TreeNode.Kind.PROJECT

    @property
    def amount(self) -> int | None:
        return self.cell.gpu_seconds if self.cell else None

    @property
    def undivided(self) -> int:
        return self.total - self.below

    @property
    def as_funded(self) -> int | None:
        """The amount that leaves what the node itself holds as it is."""
        if self.is_project:
            return max(0, self.planned - self.serving)
        return None if self.planned == self.floor else max(0, self.below + self.planned)

    @property
    def problem(self) -> str:
        # A portfolio's planned time is below zero once it has handed down time that it got by transfer.
        if self.undivided >= min(self.floor, self.planned):
            return ""
        if self.undivided < 0:
            return f"What lies below adds up to {hours(self.below)}, which is more than this share."
        return f"Give it at least {hours(self.below + self.floor)}, which it has already used, passed on or reserved."

    def walk(self) -> Iterator["Row"]:
        yield self
        for child in self.children:
            yield from child.walk()


def planned_by_node(quarter: Quarter) -> Counter[int]:
    lines = Line.objects.filter(entry__period=str(quarter), node__isnull=False).planned().order_by()
    return Counter({key: int(total) for key, total in lines.values_list("node_id").annotate(Sum("gpu_seconds"))})


def shares_to_continue(quarter: Quarter) -> Counter[int]:
    """What the quarter planned for each project apart from serving. A merged project's goes to its successor."""
    planned = planned_by_node(quarter) - serving_by_project(quarter)
    for merged in TreeNode.objects.filter(merged_into__isnull=False).select_related("merged_into"):
        planned[merged.successor.pk] += planned.pop(merged.pk, 0)
    return planned


def covers_half(funded: Collection[int], funded_before: Collection[int]) -> bool:
    """Whether funding these projects is a plan for a portfolio, and not just an addition or a correction."""
    return 0 < len(funded_before) <= 2 * sum(key in funded for key in funded_before)


def published_plans(draft: Draft) -> QuerySet[Draft]:
    """For the draft's quarter, in its portfolio or below. The latest last."""
    plans = Draft.objects.filter(period=draft.period, portfolio__in=TreeNode.objects.under(draft.portfolio))
    return plans.exclude(published_s=None).order_by("published_s", "id")


def current_cells(draft: Draft) -> dict[int, Cell]:
    """By node id, as the sheet shows them."""
    if draft.follows_ledger or published_plans(draft).exists():
        return {row.node.pk: row.cell for row in Sheet(draft, None).rows if row.cell}
    return {cell.node_id: cell for cell in draft.cells.select_related("editor")}


def nearest_proposals(proposals: Iterable[Proposal]) -> dict[int, Proposal]:
    """By project. Of proposals to two rounds, the one to the nearer portfolio counts."""
    return {p.project_id: p for p in sorted(proposals, key=lambda p: len(p.round.portfolio.key))}


class Sheet:
    """Reads a fixed number of queries. Only site leadership draws on the supply; others divide what they hold."""

    def __init__(self, draft: Draft, user: User | None) -> None:
        self.draft, self.quarter = draft, draft.quarter
        self._plans = {plan.portfolio_id: plan for plan in published_plans(draft)}
        self.revised = self._plans.get(draft.portfolio_id)
        self.root = self._read_rows()
        self.rows = list(self.root.walk())[1:]
        self.projects = [row for row in self.rows if row.is_project]
        self.serving = sum(row.serving for row in self.projects)
        self.held = sum(row.planned for row in self.root.walk())
        if draft.follows_ledger:
            self.held -= min(0, self.root.planned)
        self.price = price_of_a_gpu_hour(self.quarter)
        self.from_supply = draft.portfolio.parent_id is None and is_site_leadership(user)
        self.supply = supply_of(self.quarter) if self.from_supply else None
        self.elsewhere = 0
        self.gross = None if self.from_supply else self.held
        if self.supply:
            self.elsewhere = max(0, funded_from_supply(self.quarter) - self.held)
            self.gross = max(0, self.supply.healthy - self.supply.maintenance - self.elsewhere)
        self.fill(draft.cells.all() if draft.pk else ())

    def fill(self, cells: Iterable[Cell]) -> None:
        by_node = {cell.node_id: cell for cell in cells}
        for row in reversed([self.root, *self.rows]):
            row.cell = by_node.get(row.node.pk)
            row.below = sum(child.total for child in row.children)
            if row is not self.root and self._follows_ledger(row):
                amount = row.as_funded
                row.cell = (
                    None if amount is None else Cell(draft=self.draft, node=row.node, gpu_seconds=amount, why=AS_FUNDED)
                )
            row.total = row.amount if row.amount is not None else 0 if row.is_project else row.below + row.floor

    @property
    def allotted(self) -> int:
        return self.root.below

    @property
    def reserve(self) -> int:
        base = self.allotted if self.gross is None else self.gross
        wanted = base * self.draft.reserve_percent // 100
        if self._keeps_reserve:  # What has been handed out of the reserve is not set aside a second time.
            wanted = min(wanted, self.root.planned)
        return max(self.root.floor, wanted)

    @property
    def to_divide(self) -> int | None:
        """What there is to divide, in whole hours. None if the supply is unknown."""
        return None if self.gross is None else max(0, self.gross - self.serving - self.reserve) // HOUR_S * HOUR_S

    @property
    def left(self) -> int | None:
        return None if self.to_divide is None else self.to_divide - self.allotted

    @property
    def excess(self) -> int:
        return 0 if self.gross is None else max(0, self.allotted + self.serving + self.reserve - self._ceiling)

    def drawn(self, *, is_whole_site: bool) -> int:
        """What publishing takes from the supply. A portfolio that is the whole site keeps what is not divided."""
        handed_out = self.allotted + self.serving
        kept = self._ceiling if is_whole_site else 0
        if self._keeps_reserve and not is_whole_site:
            kept = handed_out + max(0, self.root.planned)
            kept = kept if self.gross is None else min(kept, self._ceiling)
        return max(handed_out + self.reserve, kept) - self.held

    @property
    def _ceiling(self) -> int:
        """A revision may keep what is funded above the supply."""
        return max(self.gross or 0, self.held if self.draft.follows_ledger and self.revised else 0)

    @property
    def _keeps_reserve(self) -> bool:
        revised = self.revised if self.draft.follows_ledger else None
        return revised is not None and revised.reserve_percent == self.draft.reserve_percent

    def _follows_ledger(self, row: Row) -> bool:
        if self.draft.published_s:
            return False
        if row.cell is None:
            return self.draft.follows_ledger or row.is_delegated
        return self.draft.follows_ledger and bool(row.cell.why)  # An edit clears the reason.

    def _read_rows(self) -> Row:
        nodes = TreeNode.objects.under(self.draft.portfolio).filter(archived_s=None)
        last = self.quarter.plus(-1)
        now, before = balances(self.quarter), balances(last)
        planned, last_planned = planned_by_node(self.quarter), shares_to_continue(last)
        serving, committed = serving_by_project(self.quarter), committed_in(self.quarter)
        earmarked, last_earmarked = earmarked_shares(self.quarter), earmarked_shares(last)
        offered = Proposal.objects.filter(round__period=str(self.quarter), project__in=nodes)
        proposals = nearest_proposals(for_scoring(offered))
        rows: dict[int | None, Row] = {}
        for node in sorted(nodes, key=lambda node: node.key.split("/")):
            key, parent = node.pk, rows.get(node.parent_id)
            row = rows[key] = Row(node, parent.depth + 1 if parent else -1, planned=planned[key], serving=serving[key])
            if parent:
                parent.children.append(row)
                row.is_delegated = parent.is_delegated or key in self._plans
            spare = now[key].spare if key in now else 0
            row.floor = max(0, row.planned - max(0, spare - committed[key]) - row.serving)
            if row.is_project and key in before:
                row.last_budget, row.last_used = before[key].budget, before[key].used
            if row.is_project:
                row.last_planned = last_planned[key]
                row.earmarked, row.last_earmarked = earmarked[key], last_earmarked[key]
            if proposal := proposals.get(key):
                row.proposal, row.score = proposal, score_of(proposal)
                row.minimum, row.full = proposal.minimum_gpu_seconds, proposal.full_gpu_seconds
        for row in reversed(rows.values()):
            for name in ("last_planned", "last_budget", "last_used", "minimum", "full") if row.children else ():
                setattr(row, name, sum(getattr(child, name) for child in row.children))
        return rows[self.draft.portfolio_id]
