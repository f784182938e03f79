"""Time that is good for certain models only: what it pays for, and the share of those cards that it gives.

Such time is a promise of a part of that model's cards. Time for any model gives a share of all the cards that are not
promised, which a project may take on whichever model it likes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from engine.tree import ANY_MODEL, OTHER_MODELS, Models, TreeNode, bottom_up

NEVER_S = 1 << 62
SPREADING_ROUNDS = 50  # One is enough unless two grants share some of their models and not all.
ROUNDING = 1e-9  # Less than this part of an entitlement is what floating point leaves of nothing.


class Fund(NamedTuple):
    """Grants that pay for the same runs."""

    models: Models = ANY_MODEL
    lapses_at_s: int = NEVER_S

    def is_good_for(self, model: str) -> bool:
        return not self.models or model in self.models


ORDINARY = Fund()


def in_paying_order(funds: Iterable[Fund]) -> list[Fund]:
    """The fewest models first, then the soonest to lapse, as in the ledger."""
    return sorted(funds, key=lambda fund: (not fund.models, len(fund.models), fund.lapses_at_s, fund.models))


def pay(left: dict[Fund, int], model: str, amount: int) -> int:
    """Take the amount from what is `left`, which is in paying order. Return the rest, which ordinary time pays."""
    for fund, there in left.items():
        if there > 0 and fund.is_good_for(model):
            left[fund] = max(0, there - amount)
            amount = max(0, amount - there)
    return amount


def named_models(tree: Iterable[TreeNode]) -> list[str]:
    return sorted({model for node in tree for earmark in node.earmarks for model in earmark.models})


def supply_by_model(tree: Iterable[TreeNode], supplies: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Sum the supplies for each model that a grant names, and for the other models together."""
    totals = dict.fromkeys([*named_models(tree), OTHER_MODELS], 0.0)
    for model, supply in supplies:
        totals[model if model in totals else OTHER_MODELS] += supply
    return totals


def trees_by_model(tree: Sequence[TreeNode], supply: Mapping[str, float]) -> dict[str, list[TreeNode]]:
    """For each model of the whole site's `supply`, the tree that would divide its cards were everyone to want them."""
    entitlements = {node.id: entitlements_of(node) for node in tree}
    parts = spread(_site_totals(tree, entitlements), supply)
    return {
        model: [
            replace(
                node,
                entitlement=sum(rate * parts[models].get(model, 0) for models, rate in entitlements[node.id].items()),
                budget=max(0, node.budget - sum(e.budget for e in node.earmarks if model not in e.models)),
                earmarks=tuple(
                    replace(earmark, entitlement=earmark.entitlement * parts[earmark.models].get(model, 0))
                    for earmark in node.earmarks
                    if model in earmark.models
                ),
            )
            for node in tree
        ]
        for model in supply
    }


def entitlements_of(node: TreeNode) -> dict[Models, float]:
    """By the models that they are good for."""
    rates = {earmark.models: earmark.entitlement for earmark in node.earmarks}
    rest = node.entitlement - sum(rates.values())
    return rates | {ANY_MODEL: rest if rest > ROUNDING * node.entitlement else 0.0}


def split_share(node: TreeNode, share: float) -> tuple[dict[Models, float], float]:
    """Of a project's share in a model's tree, what each earmark promises, and what time for any model gives."""
    shares = {models: rate and share * rate / node.entitlement for models, rate in entitlements_of(node).items()}
    unpromised = shares.pop(ANY_MODEL)
    return shares, unpromised


def most_owed(node: TreeNode, model: str) -> int:
    """The budget that bounds the model's amount in `engine.tree.owed_by_model`. The node is of that model's tree."""
    return node.budget if model == OTHER_MODELS else sum(earmark.budget for earmark in node.earmarks)


def spread(entitlements: Mapping[Models, float], supply: Mapping[str, float]) -> dict[Models, dict[str, float]]:
    """The part of each entitlement that counts on each model.

    It goes to those of its models on which the least is claimed for each card. So time for any model leaves the cards
    that others were promised, and an hour gives the same share on every model that is not promised many times over.
    """
    placed: dict[Models, dict[str, float]] = {models: {} for models in entitlements}
    order = [fund.models for fund in in_paying_order(map(Fund, entitlements))]
    for _ in range(SPREADING_ROUNDS):
        moved = False
        for models in order:
            room = {model: cards for model, cards in supply.items() if cards and Fund(models).is_good_for(model)}
            claimed = {m: sum(placed[other].get(m, 0) for other in order if other != models) for m in room}
            before, placed[models] = placed[models], _poured(entitlements[models], room, claimed)
            least = ROUNDING * entitlements[models]
            moved |= any(abs(rate - before.get(model, 0)) > least for model, rate in placed[models].items())
        if not moved:
            break
    return {
        models: {
            model: rate / entitlements[models]
            for model, rate in rates.items()
            if rate > ROUNDING * entitlements[models]
        }
        for models, rates in placed.items()
    }


def _poured(amount: float, supply: Mapping[str, float], claimed: Mapping[str, float]) -> dict[str, float]:
    """Add the amount so that the claims for each card become as level as they can."""
    level, total, cards = 0.0, amount, 0.0
    for model in sorted(supply, key=lambda model: claimed[model] / supply[model]):
        if cards and claimed[model] / supply[model] >= level:
            break
        total, cards = total + claimed[model], cards + supply[model]
        level = total / cards
    return {model: max(0.0, level * supply[model] - claimed[model]) if amount else 0.0 for model in supply}


def _site_totals(tree: Sequence[TreeNode], entitlements: Mapping[str, Mapping[Models, float]]) -> dict[Models, float]:
    """A portfolio counts for no less than its children together."""
    below: dict[str | None, Counter[Models]] = defaultdict(Counter)
    roots = [(node.id, None) for node in tree if node.parent_id not in entitlements]
    for node_id, parent_id in (*bottom_up(tree), *roots):
        below[parent_id].update(below[node_id] | Counter(entitlements[node_id]))
    return {models: below[None][models] for rates in entitlements.values() for models in rates}
