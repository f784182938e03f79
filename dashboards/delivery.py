"""Who got what was promised, and whether a budget went unused for lack of jobs or for lack of cards."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from budgets.balances import Balance, balances
from budgets.models import TreeNode
from budgets.periods import Days, quarters_between
from budgets.quarters import Quarter
from budgets.usage import charged_ms_by_project
from engine.units import CARD, DAY_S
from people.models import User
from scheduler_bridge.state.ledger import grants_in

if TYPE_CHECKING:
    from dashboards.summaries.owed import RecordedDelivery

FAR_BEHIND = 0.75  # Of what it was owed.
BEHIND = 0.95
LITTLE_DEMAND = 0.75  # Of its budget for the time that the records cover.


class Verdict(StrEnum):
    STARVED = "asked and did not get"
    LITTLE_DEMAND = "asked for little"
    BEHIND = "somewhat behind"
    SERVED = "served"
    NO_BUDGET = "no budget"
    UNKNOWN = "unknown"


@dataclass(slots=True, kw_only=True)
class NodeDelivery:
    """Weighted GPU-seconds over the node's subtree. None is unknown: no record of nodes and jobs covers the period."""

    node: TreeNode
    path: str
    budget: int
    used: int
    covered: tuple[int, int] | None  # The part of the period that the records tell of.
    asked: int | None = None  # What its jobs ran on and waited for.
    owed: int | None = None
    delivered: int | None = None
    met: int | None = None  # Delivered, with no project counted above what it was owed.
    starved_projects: int = 0
    verdict: Verdict = Verdict.UNKNOWN

    @property
    def is_project(self) -> bool:
        return self.node.kind == TreeNode.Kind.PROJECT

    @property
    def ratio(self) -> float | None:
        return (self.met or 0) / self.owed if self.owed else None

    @property
    def shortfall(self) -> int | None:
        return None if self.owed is None else self.owed - (self.met or 0)

    @property
    def is_starved(self) -> bool:
        return self.verdict == Verdict.STARVED

    @property
    def asked_little(self) -> bool:
        return self.verdict == Verdict.LITTLE_DEMAND


def is_far_behind(*, owed: float, delivered: float, behind_s: float, patience_s: float) -> bool:
    """A lag shorter than `patience_s` is an ordinary wait for cards to come free."""
    return delivered < FAR_BEHIND * owed and behind_s >= patience_s


def deliveries(period: Quarter | Days, user: User | None = None) -> dict[int, NodeDelivery]:
    """By node id, parents first. With a user, only what they may see. Unassigned is owed nothing, and is left out."""
    from dashboards.summaries.owed import recorded_delivery  # It loads pandas, which most commands do without.

    tree: dict[int, Balance] = {}
    for quarter in quarters_between(period.start_s, period.end_s):
        tree |= balances(quarter)
    found = _of_tree(tree, period, recorded_delivery(period.start_s, period.end_s))
    if user is None or user.sees_everything:
        return found
    visible = set(TreeNode.objects.visible_to(user).order_by().values_list("pk", flat=True))
    return {key: delivery for key, delivery in found.items() if key in visible}


def summed_deliveries(roots: Iterable[Balance], quarter: Quarter) -> dict[int, NodeDelivery]:
    """For these branches, as of the last summary. It is quick enough for pages that refresh themselves."""
    from dashboards.summaries.owed import summed_delivery  # It loads pandas, which most commands do without.

    tree = {balance.node.pk: balance for root in roots for balance in root.walk()}
    return _of_tree(tree, quarter, summed_delivery(quarter))


def ratio_over(projects: Collection[NodeDelivery]) -> float | None:
    """Delivered ÷ owed for these together. A surplus to one makes up for no other."""
    owed = sum(project.owed or 0 for project in projects)
    return sum(project.met or 0 for project in projects) / owed if owed else None


class _Sums(NamedTuple):
    asked: int = 0
    owed: int = 0
    delivered: int = 0
    met: int = 0
    starved: int = 0
    budget: int = 0  # These two only for a period that is not a quarter.
    used: int = 0


def _of_tree(tree: dict[int, Balance], period: Quarter | Days, recorded: "RecordedDelivery") -> dict[int, NodeDelivery]:
    sums, covered = _subtree_sums(tree, _own_sums(period, recorded)), recorded.covered
    period_s = ((period.last_day - period.first_day).days + 1) * DAY_S
    found = {}
    for key, balance in tree.items():
        if balance.node.kind == TreeNode.Kind.UNASSIGNED:
            continue
        own = sums.get(key, _Sums())
        budget, used = (balance.budget, balance.used) if isinstance(period, Quarter) else (own.budget, own.used)
        found[key] = node = NodeDelivery(
            node=balance.node, path=balance.path, budget=budget, used=used, covered=covered
        )
        if covered:
            node.asked, node.owed, node.delivered, node.met, node.starved_projects = own[:5]
            node.verdict = _verdict(own, budget * (covered[1] - covered[0]) / period_s)
    return found


def _own_sums(period: Quarter | Days, recorded: "RecordedDelivery") -> dict[int, _Sums]:
    since_s, until_s = recorded.covered or (0, 0)
    patience_s = min(DAY_S, (until_s - since_s) / 2)
    found = {}
    for key, (asked, owed, delivered, behind_s) in recorded.projects.items():
        is_starved = is_far_behind(owed=owed, delivered=delivered, behind_s=behind_s, patience_s=patience_s)
        found[key] = _Sums(asked, owed, delivered, min(owed, delivered), int(is_starved))
    if not isinstance(period, Quarter):
        budgets, used = _budgets(period), _used(period)
        for key in budgets.keys() | used.keys():
            found[key] = found.get(key, _Sums())._replace(budget=budgets.get(key, 0), used=used.get(key, 0))
    return found


def _budgets(days: Days) -> dict[int, int]:
    """Each grant counts for the part of its window that falls in the days."""
    found: Counter[int] = Counter()
    start_s, end_s = days.start_s, days.end_s
    for grant in (grant for quarter in quarters_between(start_s, end_s) for grant in grants_in(quarter)):
        inside_s = max(0, min(grant.ends_at_s, end_s) - max(grant.starts_at_s, start_s))
        found[int(grant.project_id)] += round(grant.amount / CARD * inside_s / (grant.ends_at_s - grant.starts_at_s))
    return found


def _used(days: Days) -> dict[int, int]:
    usage = charged_ms_by_project(days.first_day, days.last_day)
    return {key: round(charged_ms / 1000) for key, charged_ms in usage.items()}


def _subtree_sums(tree: dict[int, Balance], own: dict[int, _Sums]) -> dict[int, _Sums]:
    below = defaultdict(list)
    for key, sums in own.items():
        balance = tree.get(key)
        while balance and (above := balance.node.pk) in tree:
            below[above].append(sums)
            balance = balance.parent
    return {key: _Sums(*map(sum, zip(*each, strict=True))) if each[1:] else each[0] for key, each in below.items()}


def _verdict(sums: _Sums, covered_budget: float) -> Verdict:
    if sums.starved and sums.met < FAR_BEHIND * sums.owed:
        return Verdict.STARVED
    if sums.asked < LITTLE_DEMAND * covered_budget:
        return Verdict.LITTLE_DEMAND
    if sums.met < BEHIND * sums.owed:
        return Verdict.BEHIND
    return Verdict.SERVED if covered_budget > 0 or sums.owed else Verdict.NO_BUDGET
