"""What kubectl prints when someone submits GPU work: its cost, what is left, and what may go wrong."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from budgets.rates import charge_ahead
from common.templatetags.figures import hours
from engine.units import CARD, HOUR_S
from scheduler_bridge.backends.kubernetes.names import Json
from scheduler_bridge.backends.kubernetes.price_board import PriceBoard
from scheduler_bridge.backends.kubernetes.reading.manifests import Ask, NotUnderstood, asks_of
from scheduler_bridge.state.price_list import RUNS_UNFUNDED, Payer


class Price(NamedTuple):
    gpu_seconds: float
    cost_milli: int
    has_price: bool
    due: float  # The GPU-seconds that this quarter's budget must pay.
    model: str


def warnings_for(request: Json, board: PriceBoard, resources: Collection[str], now_s: int) -> Iterator[str]:
    """Nothing for what a controller makes, since only its log would show it."""
    item, namespace, prices = request["object"], request["namespace"], board.prices
    if now_s > prices.rates_until_s or any(o.get("controller") for o in item["metadata"].get("ownerReferences") or ()):
        return
    try:
        asks = asks_of(item, resources)
    except NotUnderstood:
        return
    has_limit = all(ask.time_limit_s for ask in asks)
    parts = [price for ask in asks if (price := _dearest(ask, board, now_s, has_limit))]
    if not asks or len(parts) < len(asks):
        return
    cost = f"{hours(sum(part.gpu_seconds for part in parts))} GPU-hours"
    if all(part.has_price for part in parts):
        cost += f" ({sum(part.cost_milli for part in parts) / 1000:,.2f} {prices.currency})"
    is_unfunded = prices.is_enforced and asks[0].wants_unfunded
    if is_unfunded:
        line = "gpufolio: this job takes nothing from the budget, and can be preempted at once."
    else:
        line = f"gpufolio: this job takes {f'up to {cost}' if has_limit else f'{cost} an hour, with no time limit'}."
    # Whoever may make pods in the namespace may spend its accounts, and sees no other's balance.
    account = asks[0].account if asks[0].account in board.accounts.get(namespace, ()) else namespace
    if now_s > prices.balances_until_s:
        yield f"{line} The balance is unknown just now."
    elif payer := prices.payers.get(account):
        committed = f", with {hours(payer.committed)} committed" if payer.committed else ""
        yield f"{line} {payer.project} has {hours(payer.left)} GPU-hours left{committed}."
        if not is_unfunded and (short := _shortfall(payer, request["userInfo"]["username"], parts, prices.is_enforced)):
            yield f"gpufolio: {short}"
    else:
        yield f"{line} The account {account} belongs to no project."
        if prices.is_enforced and not is_unfunded:
            yield f"gpufolio: it {RUNS_UNFUNDED}."
    if prices.is_enforced and asks[0].warning:
        yield f"gpufolio: i{asks[0].warning[1:]}"


def _dearest(ask: Ask, board: PriceBoard, now_s: int, has_limit: bool) -> Price | None:
    """Without a time limit, of one hour."""
    jobs, end_s = (ask.jobs, now_s + (ask.time_limit_s or 0)) if has_limit else (ask.at_once, now_s + HOUR_S)
    models, found = {name.casefold() for name in ask.models}, []
    for unit in board.units:
        is_chosen = unit.model in (models or [unit.model]) and unit.pool in (ask.pools or [unit.pool])
        if is_chosen and ask.resource in ("", unit.resource):
            steps, parts = (
                board.prices.rates[unit.model],
                round(jobs * ask.units * (unit.parts if ask.resource else CARD)),
            )
            gpu_ms, cost_milli = charge_ahead(steps, parts, now_s, end_s)
            due_ms = charge_ahead(steps, parts, now_s, min(end_s, board.prices.counts_until_s))[0]
            found.append(Price(gpu_ms / 1000, cost_milli or 0, cost_milli is not None, due_ms / 1000, unit.model))
    return max(found, default=None)


def _shortfall(payer: Payer, user: str, parts: list[Price], is_enforced: bool) -> str:
    left, free, whose = payer.left, payer.left - payer.committed, "the budget"
    if (model := max(parts).model) in payer.by_model:
        (left, free), whose = payer.by_model[model], f"the budget for {model}"
    if (own := payer.by_user.get(user)) is not None and (own < free or own <= 0 < left):
        left, free, whose = min(own, left), own, "your share of the budget"
    if left <= 0:
        return f"{whose} is spent{f', so this job {payer.when_spent}' if is_enforced else ''}."
    if (over := sum(part.due for part in parts) - max(0, free)) > 0:
        then = f" Once that is spent, a job {payer.when_spent}." if is_enforced else ""
        return f"this is {hours(over)} GPU-hours more than {whose} can cover.{then}"
    return ""
