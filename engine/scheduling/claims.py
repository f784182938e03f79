"""When one project has a better claim than another to cards whose protection has ended."""

from collections.abc import Iterable
from operator import itemgetter

from engine.policy import Policy
from engine.scheduling.accounts import NOT_BEHIND, Account
from engine.scheduling.entries import by_line


class Claims:
    """Compares claimants with a set of projects that hold cards. Valid until holdings change."""

    def __init__(self, holders: Iterable[Account], policy: Policy) -> None:
        self._policy = policy
        self._by_load = sorted([(account.load(), account) for account in holders], key=itemgetter(0), reverse=True)

    def weaker_than(self, claimant: Account) -> dict[Account, float]:
        """The projects that must yield to the claimant, each with a price from 1 (furthest over its share) to 2."""
        # Past usage changes slowly, so without this test of present holdings a claimant would take all the cards.
        least_load = claimant.load() * (1 + self._policy.preemption_margin)
        by_promise = claimant.whole is not None and _claims_promise(claimant.promise, self._policy)
        weaker = []
        for load, holder in self._by_load:
            if load <= least_load and not by_promise:
                break
            if holder.whole and _keeps_promise(holder, claimant):
                continue
            must_give_back = by_promise and holder.promise.line[0] == NOT_BEHIND
            if must_give_back or (load > least_load and _yields(holder, claimant, self._policy)):
                weaker.append(holder)
        weaker.sort(key=by_line, reverse=True)
        return {account: 1 + index / len(weaker) for index, account in enumerate(weaker)}


def _claims_promise(promise: Account, policy: Policy) -> bool:
    return promise.held < promise.share and promise.is_behind_by(policy.catch_up_margin)


def _keeps_promise(holder: Account, claimant: Account) -> bool:
    """Whether it holds no more of the model than it was promised, or is further behind on that than the claimant."""
    return bool(holder.promise.held <= holder.promise.share or holder.promise.line[0] < claimant.promise.line[0])


def _yields(holder: Account, claimant: Account, policy: Policy) -> bool:
    if policy.catch_up and holder.measure.has_had_less_than(claimant.measure):
        return False
    caught_up = claimant.measure.line[0] + policy.catch_up_margin
    if caught_up < NOT_BEHIND and holder.held > holder.share and holder.measure.standing() > caught_up:
        return True
    if holder.line[0] < claimant.line[0]:
        return False
    for theirs, ours in zip(holder.path, claimant.path, strict=False):
        if theirs is not ours:  # The first level of the tree at which they differ.
            return bool(theirs.rank[0] > ours.rank[0] * (1 + policy.preemption_margin))
    return False
