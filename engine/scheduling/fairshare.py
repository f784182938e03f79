"""The contract: funded work in the order of the tree, then unfunded work on what is left."""

from engine.actions import Cause
from engine.scheduling.accounts import Account
from engine.scheduling.claims import weaker_claims
from engine.scheduling.entries import Entry, Holder, by_key, by_line
from engine.scheduling.eviction import carry_out, find_eviction, harm, unfunded_only
from engine.scheduling.express import serve_express
from engine.scheduling.hardware import UNFUNDED, UNPROTECTED
from engine.scheduling.leftovers import fill_leftovers
from engine.scheduling.placement import find_free
from engine.scheduling.reservations import honour_reservations, reserve
from engine.scheduling.shapes import Shape
from engine.scheduling.state import State
from engine.scheduling.upkeep import end_lane_runs, update_funding


def schedule_fairshare(state: State, review: bool) -> None:
    if state.lane_runs:
        end_lane_runs(state)
    if state.reservations:
        honour_reservations(state)
    update_funding(state)
    if state.queue.express:
        serve_express(state, review)
    _FundedPass(state, review).run()
    fill_leftovers(state)


class _FundedPass:
    def __init__(self, state: State, review: bool) -> None:
        self.state = state
        self.review = review
        self.stuck: set[Account] = set()
        self.no_room: set[tuple[Shape, int]] = set()
        self.outranked = 0  # The machines that a job further up the line could use.

    def run(self) -> None:
        state, now_s = self.state, self.state.now_s
        while True:
            shapes, accounts = state.queue.that_may_fit(state.hardware, UNFUNDED, state.unreserved(now_s))
            if self.review:
                accounts = state.queue.accounts
            elif state.arrivals:
                accounts.update(entry.account for entry in state.arrivals if entry.account.held < entry.account.share)
            for account in sorted(accounts - self.stuck, key=by_line):
                if account.can_fund(now_s) and self._serve(account, shapes):
                    break  # That changed the order.
                self.stuck.add(account)
            else:
                return

    def _serve(self, account: Account, shapes: set[Shape]) -> bool:
        """Find cards for one job of the project. Only its first job may take them from funded runs."""
        heads = [q[0] for shape, q in account.queues.items() if not shape.unfunded and account.within_cap(shape.parts)]
        heads.sort(key=by_key)
        for entry in heads:
            if entry.shape in shapes and self._take_spare(entry):
                return True
            if entry is heads[0] and (self.review or entry.job.submit_s == self.state.now_s) and self._claim(entry):
                return True
        return False

    def _allowed(self, entry: Entry) -> int:
        state, shape = self.state, entry.shape
        allowed = state.unreserved(state.now_s + entry.hold_s, entry.job.id)
        # A multi-node job may dip into the lane's reserve: a few cards must not keep it waiting.
        if shape.cards <= state.hardware.largest:
            allowed &= state.hardware.outside_reserve(shape.cards)
        return allowed

    def _take_spare(self, entry: Entry) -> bool:
        """Start on free cards, or on those of unfunded runs."""
        state, shape, allowed = self.state, entry.shape, self._allowed(entry)
        if (shape, allowed) in self.no_room or not shape.may_fit(state.hardware, UNFUNDED, allowed):
            return False
        if places := find_free(state.hardware, state.placer, shape, allowed):
            state.start(entry, places, True, Cause.IN_ORDER)
        elif eviction := find_eviction(state, shape, UNFUNDED, allowed, unfunded_only):
            carry_out(state, entry, eviction, True, Cause.UNFUNDED, state.policy.grace_s)
        else:
            self.no_room.add((shape, allowed))
            return False
        return True

    def _claim(self, entry: Entry) -> bool:
        """Preempt runs past their protection; failing that, the first job in line reserves."""
        state, shape = self.state, entry.shape
        allowed = self._allowed(entry)
        if state.preemptions_left > 0 and shape.may_fit(state.hardware, UNPROTECTED, allowed):
            prices = weaker_claims(entry.account, state.with_unprotected_runs, state.policy)
            if prices and self._preempt(entry, allowed, prices):
                return True
        if self.review and shape.mask & ~self.outranked:
            self.outranked |= shape.mask
            if shape.cards > 1 and entry.job.id not in state.reservations:
                reserve(state, entry, weaker_claims(entry.account, state.accounts.projects, state.policy))
        return False

    def _preempt(self, entry: Entry, allowed: int, prices: dict[Account, float]) -> bool:
        state = self.state
        yielding = firm = 0
        for account in state.with_unprotected_runs:
            if account in prices:
                yielding |= account.unprotected_mask()
            else:
                firm |= account.unprotected_mask()
        allowed &= yielding | state.hardware.at_least[UNFUNDED][1]

        def price(holder: Holder) -> float | None:
            if holder.level == UNFUNDED:
                return harm(holder) / 4
            factor = prices.get(holder.entry.account)
            return None if factor is None else harm(holder) * factor

        eviction = find_eviction(state, entry.shape, UNPROTECTED, allowed, price, likely=~firm)
        if eviction:
            carry_out(state, entry, eviction, True, Cause.OVER_SHARE, state.policy.grace_s)
        return eviction is not None
