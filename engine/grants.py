"""What grants of GPU time mean for the budget tree. The control loop, replays and reports all go by this."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from engine.earmarks import NEVER_S, ORDINARY, Fund, in_paying_order
from engine.tree import ANY_MODEL, Earmark, Models, TreeNode, bottom_up, spendable

Paid = Mapping[tuple[str, Fund], int]  # What each project's funds, other than its ordinary time, have paid.


@dataclass(frozen=True, slots=True, kw_only=True)
class Grant:
    """Time for a project or portfolio. It raises the share inside its window, and can be spent from the window's
    start to the end of the period in which the window closes.
    """

    project_id: str
    amount: int  # Weighted part-seconds; see `engine.tree.GPU_HOUR`. Below zero, it takes time away.
    starts_at_s: int
    ends_at_s: int
    made_at_s: int | None = None  # It counts for nothing before then. None: it was there from the start.
    is_refund: bool = False  # A refund can be spent, but raises no share.
    models: Models = ANY_MODEL  # It is spent only on these, and gives a share of their cards.
    lapses: bool = False  # It cannot be spent after its window, as with an award.

    @property
    def fund(self) -> Fund:
        return Fund(self.models, self.ends_at_s if self.lapses else NEVER_S) if self.models or self.lapses else ORDINARY


def tree_at(
    at_s: int,
    tree: Sequence[TreeNode],
    grants: Iterable[Grant],
    spent: Mapping[str, int] | None = None,
    paid: Paid | None = None,
) -> tuple[TreeNode, ...]:
    """The tree with its entitlements, budgets and balances, from one period's grants.

    `spent` has each project's charges to its ordinary time, and `paid` the rest of them.
    """
    grants = [grant for grant in grants if grant.made_at_s is None or grant.made_at_s <= at_s]
    active: Counter[tuple[Models, str, int]] = Counter()  # By length of window, so that what cancels out is zero.
    budgets: dict[Models, Counter[str]] = defaultdict(Counter)
    for grant in grants:
        budgets[grant.models][grant.project_id] += grant.amount
        if grant.starts_at_s <= at_s < grant.ends_at_s and not grant.is_refund:
            active[grant.models, grant.project_id, grant.ends_at_s - grant.starts_at_s] += grant.amount
    entitlements: dict[Models, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for (models, node_id, window_s), amount in sorted(active.items()):
        entitlements[models][node_id] += amount / window_s
    balances: dict[Models, Counter[str]] = defaultdict(Counter)
    for node_id, left in funds_left(at_s, grants, spent, paid).items():
        for models, balance in balances_of(left).items():
            balances[models][node_id] = balance
    earmarked = sorted(budgets.keys() - {ANY_MODEL})
    links = bottom_up(tree)
    for models in (ANY_MODEL, *earmarked):
        rates, granted, unspent = entitlements[models], budgets[models], balances[models]
        for node_id, parent_id in links:
            rates[parent_id] += rates[node_id]
            granted[parent_id] += granted[node_id]
            unspent[parent_id] += unspent[node_id]

    def with_amounts(node: TreeNode) -> TreeNode:
        entitlement = max(0, entitlements[ANY_MODEL][node.id])
        budget, balance = max(0, budgets[ANY_MODEL][node.id]), balances[ANY_MODEL][node.id]
        earmarks = []
        for models in earmarked:
            if (granted := budgets[models][node.id]) > 0:
                rate, unspent = max(0, entitlements[models][node.id]), balances[models][node.id]
                earmarks.append(Earmark(models=models, entitlement=rate, budget=granted, balance=unspent))
                entitlement, budget, balance = entitlement + rate, budget + granted, balance + unspent
        return replace(node, entitlement=entitlement, budget=budget, balance=balance, earmarks=tuple(earmarks))

    return tuple(map(with_amounts, tree))


def funds_left(
    at_s: int, grants: Iterable[Grant], spent: Mapping[str, int] | None = None, paid: Paid | None = None
) -> dict[str, dict[Fund, int]]:
    """What each node can spend now, in paying order. Only ordinary time can be overdrawn."""
    left: dict[str, dict[Fund, int]] = defaultdict(lambda: {ORDINARY: 0})
    for node_id, amount in (spent or {}).items():
        left[node_id][ORDINARY] -= amount
    for grant in grants:
        if max(grant.starts_at_s, grant.made_at_s or grant.starts_at_s) <= at_s < (fund := grant.fund).lapses_at_s:
            funds = left[grant.project_id]
            funds[fund] = funds.get(fund, 0) + grant.amount
    for node_id, funds in left.items():
        for fund in in_paying_order(funds) if len(funds) > 1 else ():
            amount = funds.pop(fund)
            funds[fund] = amount if fund == ORDINARY else max(0, amount - (paid or {}).get((node_id, fund), 0))
    return dict(left)


def balances_of(left: Mapping[Fund, int]) -> dict[Models, int]:
    """By the models that they are good for."""
    balances: dict[Models, int] = {ANY_MODEL: 0}
    for fund, amount in left.items():
        if fund != ORDINARY:
            balances[fund.models] = balances.get(fund.models, 0) + amount
    balances[ANY_MODEL] = spendable(balances[ANY_MODEL], left.get(ORDINARY, 0))
    return balances


def turning_points(grants: Iterable[Grant]) -> set[int]:
    """The moments at which these grants change the tree."""
    times_s = {time_s for grant in grants for time_s in (grant.starts_at_s, grant.ends_at_s, grant.made_at_s)}
    return {time_s for time_s in times_s if time_s is not None}
