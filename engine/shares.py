"""What each project is owed, and what it has been delivered."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from engine.policy import Policy
from engine.scheduling.accounts import Account
from engine.scheduling.loading import load
from engine.snapshot import Snapshot
from engine.units import CARD


class ShareTotals(NamedTuple):
    owed: int
    delivered: int


def advance_shares(snapshots: Sequence[Snapshot], policy: Policy, seconds: int) -> dict[str, ShareTotals]:
    """Return each project's new totals, had the snapshots held for `seconds`. Store them for the next snapshot.

    Pass one snapshot for each cluster that shares the tree; the tree is read from the first. Start each period at zero.
    """
    states = [load(snapshot, policy) for snapshot in snapshots]
    delivering: Counter[str] = Counter()
    for state in states:
        for holder in state.running.values():
            if not holder.entry.shape.unfunded:
                delivering[holder.entry.account.id] += holder.rate
    totals = {}
    for account in states[0].accounts.projects if states else ():
        if account is not states[0].accounts.unassigned:
            views = [state.accounts.of(account.id) for state in states]
            owed = owed_after(account, account.owed, sum(v.demand for v in views), sum(v.share for v in views), seconds)
            totals[account.id] = ShareTotals(owed, account.delivered + delivering[account.id] * seconds)
    return totals


def owed_after(account: Account, owed: int, demand: int, share: float, seconds: int) -> int:
    """A project is owed the smaller of what it asks for and its share, up to its budget in all."""
    rate = min(demand, share)
    if account.node.max_cards is not None and account.demand_parts:  # It cannot be owed what its own cap forbids.
        rate = min(rate, account.node.max_cards * CARD * account.demand / account.demand_parts)
    return min(owed + int(rate * seconds), account.node.budget)
