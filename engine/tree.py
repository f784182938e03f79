"""The budget tree as the scheduler sees it.

Amounts are weighted part-seconds: one card of weight 1 held for an hour is `GPU_HOUR`.
Rates are weighted parts: one card of weight 1 is `CARD`.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from engine.units import CARD, HOUR_S

GPU_HOUR = CARD * HOUR_S
UNIT_WEIGHT = 1_000  # Weights of GPU models are in thousandths.

Models = tuple[str, ...]  # Sorted, each as `Node.model_key` has it.
ANY_MODEL: Models = ()
OTHER_MODELS = ""  # Stands for all the models that no grant names.


class WhenSpent(StrEnum):
    BORROW = "borrow"
    STOP = "stop"


@dataclass(frozen=True, slots=True, kw_only=True)
class Earmark:
    """The part of a node's amounts that is good for certain models only."""

    models: Models
    entitlement: float = 0
    budget: int = 0
    balance: int = 0


class ModelTotals(NamedTuple):
    """The part of a project's totals that was counted on one model. `owed` is as `owed_by_model` divides it."""

    recent_usage: int = 0
    owed: int = 0
    delivered: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class TreeNode:
    """A portfolio or, if nothing names it as parent, a project.

    A portfolio needs only `id` and `parent_id`: its usage is summed from its projects, and its entitlement
    is never less than the sum of its children's.
    """

    id: str
    parent_id: str | None = None
    entitlement: float = 0  # A rate. `engine.grants.tree_at` gives it, the budget and the balance.
    budget: int = 0  # Granted for this period.
    balance: int = 0  # What may be spent now, with running jobs charged up to now. May be below zero.
    recent_usage: int = 0  # Funded usage over `Policy.usage_window_s`, summed over clusters.
    owed: int = 0  # So far this period; see `engine.shares.advance_shares`.
    delivered: int = 0
    when_spent: WhenSpent = WhenSpent.BORROW
    allowed_pools: tuple[str, ...] = ()  # Empty: all.
    max_cards: int | None = None  # Held at once.
    earmarks: tuple[Earmark, ...] = ()
    by_model: Mapping[str, ModelTotals] = field(default_factory=dict, hash=False)  # Once any node has an earmark.
    member_balances: Mapping[str, int] = field(default_factory=dict, hash=False)  # Left of their caps, by `Job.user`.

    def balance_on(self, model: str) -> int:
        own = sum(earmark.balance for earmark in self.earmarks if model in earmark.models)
        return spendable(own, self.balance - sum(earmark.balance for earmark in self.earmarks))

    @property
    def is_spent(self) -> bool:
        """On every model."""
        return self.balance <= 0 and all(earmark.balance <= 0 for earmark in self.earmarks)


def spendable(earmarked: int, ordinary: int) -> int:
    """Earmarked time pays off no overdraft, so it can be spent beside one."""
    return earmarked + max(0, ordinary) if earmarked > 0 else ordinary


def bottom_up(tree: Sequence[TreeNode]) -> list[tuple[str, str]]:
    """Each node that has a parent, with that parent. Children come before their parents."""
    children = defaultdict(list)
    for node in tree:
        children[node.parent_id].append(node.id)
    links = [(child, root) for root in children[None] for child in children[root]]
    for node_id, _ in links:  # Children are appended on the way, so this walks the whole tree.
        links += [(child, node_id) for child in children[node_id]]
    return links[::-1]


def owed_rate(
    demand: Any, demand_parts: Any, share: Any, cap_parts: Any, least: Callable[[Any, Any], Any] = min
) -> Any:
    """A project is owed the least of what it runs and waits for, its share, and what caps let it hold.

    Caps count cards, so they are weighed as its demand is. `demand_parts` must be above zero.
    Arrays work too, with `numpy.minimum` for `least`.
    """
    return least(least(demand, share), cap_parts * demand / demand_parts)


class Demand(NamedTuple):
    """What a project's jobs run on and wait for. Either may be an array."""

    rate: Any
    parts: Any


def owed_by_model(
    whole: Demand,
    by_model: Sequence[Demand],
    shares: Sequence[Any],
    cap_parts: Any,
    least: Callable[[Any, Any], Any] = min,
) -> list[Any]:
    """Of each model that a grant names, a project is owed the least of its demand there and what it was promised.

    The last of `by_model` is that on `OTHER_MODELS`. The last share, and the last rate returned, are those of its time
    for any model, which is owed for the rest of its demand, wherever that is.
    """
    most_parts = least(whole.parts, cap_parts)
    rates = [least(demand.rate, share) for demand, share in zip(by_model[:-1], shares[:-1], strict=True)]
    parts = sum(rate * _ratio(demand.parts, demand.rate) for rate, demand in zip(rates, by_model, strict=False))
    # A waiting job counts on every model that suits it, and a cap holds for all models together.
    scale = least(1, _ratio(most_parts, parts))
    rates, parts = [rate * scale for rate in rates], parts * scale
    # The whole counts a waiting job at its lightest model, so a promise of a heavier one takes off too much.
    rest = whole.rate - least(sum(rates), parts * _ratio(whole.rate, whole.parts))
    rest = least(rest, sum(demand.rate for demand in by_model) - sum(rates))
    return [*rates, least(shares[-1], rest * _ratio(most_parts - parts, whole.parts - parts))]


def _ratio(dividend: Any, divisor: Any) -> Any:
    """Less than one part is nothing, and no divisor. Adding the test works in arrays too."""
    return dividend / (divisor + (divisor < 1))


class ExemptionKind(StrEnum):
    SERVING = "serving"  # Serving jobs may hold up to `cards`, go first and are never preempted.
    PROTECTION = "protection"  # Runs may be protected for up to `protection_s`.
    RESERVATION = "reservation"  # The job goes first, and gets a reservation if it cannot start.


@dataclass(frozen=True, slots=True, kw_only=True)
class Exemption:
    """An approved, dated exception to the contract. What runs under one is charged even when the budget is spent."""

    kind: ExemptionKind
    project_id: str
    starts_at_s: int
    ends_at_s: int
    job_id: str = ""  # Empty: every job of the project.
    cards: int = 0
    protection_s: int = 0
