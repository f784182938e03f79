"""The contract: funded work in the order of the tree, then unfunded work on what is left."""

from engine.actions import ActionKind, Cause
from engine.scheduling.accounts import Account
from engine.scheduling.claims import Claims
from engine.scheduling.entries import FOREVER_S, Entry, by_key
from engine.scheduling.eviction import FUNDED, carry_out, find_eviction, harm
from engine.scheduling.express import serve_express
from engine.scheduling.leftovers import fill_leftovers
from engine.scheduling.line import Line
from engine.scheduling.machines import FREE, UNFUNDED, UNPROTECTED, Holder
from engine.scheduling.placement import find_free
from engine.scheduling.reservations import drop_distant_reservations, honour_reservations, horizon_s, reserve
from engine.scheduling.shapes import Shape
from engine.scheduling.state import State
from engine.scheduling.upkeep import end_lane_runs, update_funding


def schedule_fairshare(state: State, review: bool) -> None:
    serve_first(state, review)
    FundedPass(state, review).run()
    fill_leftovers(state)


def serve_first(state: State, review: bool) -> None:
    """All that comes before the line."""
    if state.lane_runs:
        end_lane_runs(state)
    if state.reservations:
        honour_reservations(state)
    update_funding(state)
    if state.queue.express:
        serve_express(state, review)


class FundedPass:
    def __init__(self, state: State, review: bool) -> None:
        self.state = state
        self.review = review
        self.no_room: set[tuple[Shape, int]] = set()
        self.outranked = 0  # The machines that a job further up the line could use.
        self.first_in_line: list[Entry] = []  # The jobs of several cards that nothing outranks, and that must wait.
        self.claims: Claims | None = None
        self.shapes: set[Shape] = set()  # Those that may fit on free and unfunded cards.
        self.put_off: set[Account] | None = set()  # Those whose claims wait until every model's line has had its turn.

    def run(self) -> None:
        state = self.state
        if self.review:
            drop_distant_reservations(state)
        accounts = self._survey()
        if self.review:
            accounts = set(state.queue.by_account)
        elif state.arrivals:
            arrived = (option.account for entry in state.arrivals for option in entry.options or (entry,))
            accounts.update(account for account in arrived if account.is_under_share)
        if not accounts:
            return
        self._serve_line(accounts)
        if put_off := self.put_off:
            self.put_off = None
            self._serve_line(put_off)
        for entry in self.first_in_line:  # Distant reservations take only the nodes and the turns that are left.
            if self._may_reserve(entry):
                reserve(state, entry)

    def _serve_line(self, accounts: set[Account]) -> None:
        state, now_s, line = self.state, self.state.now_s, Line(accounts)
        while (account := line.first()) and (self.shapes or self.review or state.arrivals):
            preemptions_left = state.preemptions_left
            if account.can_fund(now_s) and self.serve(account):
                self.claims = None
                if state.preemptions_left == preemptions_left and not account.whole:
                    line.move_first()
                else:
                    line.sort()  # The victims' projects have moved too, or the project has in the other models' lines.
                if not (state.hardware.at_least[UNFUNDED][1] or state.hardware.sliced):
                    self.shapes.clear()
            else:
                line.drop_first()

    def _survey(self) -> set[Account]:
        """Note the shapes worth trying, and return the projects that wait with one."""
        state, hardware = self.state, self.state.hardware
        # Between reviews, reserved nodes are left to the backfill step.
        allowed = state.unreserved(state.now_s if self.review else FOREVER_S)
        self.shapes, accounts = state.queue.that_may_fit(hardware, UNFUNDED, allowed, keep_reserve=True)
        return accounts

    def heads(self, account: Account) -> list[Entry]:
        heads = [queue[0] for shape, queue in self.state.queue.of(account).items() if not shape.unfunded]
        if account.members:
            heads = [entry for entry in heads if entry.can_fund(self.state.now_s)]
        return [entry for entry in heads if account.within_cap(entry.shape.parts)] if account.capped else heads

    def serve_first_job(self, first: Entry) -> bool:
        if first.shape in self.shapes and self._take_spare(first):
            return True
        return (self.review or first.job.submit_s == self.state.now_s) and self._claim(first)

    def serve(self, account: Account) -> bool:
        """Find cards for one job of the project.

        Its first job may take them from funded runs. If the project is behind, so may smaller jobs after it.
        """
        heads = self.heads(account)
        if not heads:
            return False
        first, shapes = min(heads, key=by_key), self.shapes
        if self.serve_first_job(first):
            return True
        later = sorted([entry for entry in heads if entry.shape in shapes and entry is not first], key=by_key)
        if any(self._take_spare(entry) for entry in later):
            return True
        if self.review and account.is_under_share and account.is_behind_by(self.state.policy.catch_up_margin):
            smaller = [entry for entry in heads if entry.shape.parts < first.shape.parts]
            return any(self._claim(entry) for entry in sorted(smaller, key=by_key))
        return False

    def _take_spare(self, entry: Entry) -> bool:
        """Start on free cards, or on those of unfunded runs."""
        state, shape, hardware = self.state, entry.shape, self.state.hardware
        unreserved = state.unreserved(state.now_s + entry.hold_s, entry.job.id)
        if (shape, unreserved) in self.no_room:
            return False
        allowed = unreserved & state.protectable(entry) if hardware.may_fit(shape, UNFUNDED, unreserved) else 0
        fits_free = hardware.may_fit(shape, FREE, unreserved)
        if fits_free and (places := find_free(hardware, state.placer, shape, allowed)):
            state.start(entry, places, True, Cause.IN_ORDER)
            return True
        # On the lane's reserve or serving's headroom a job keeps its turn, but goes without protection for now.
        if fits_free and entry.job.requeueable and (places := find_free(hardware, state.placer, shape, unreserved)):
            state.start(entry, places, False, Cause.BACKFILL)
            return True
        if hardware.may_fit(shape, UNFUNDED, allowed) and (
            eviction := find_eviction(state, shape, UNFUNDED, allowed, self._price_of_unfunded)
        ):
            carry_out(state, entry, eviction, True, Cause.UNFUNDED, state.policy.grace_s)
            return True
        self.no_room.add((shape, unreserved))
        if not self.review or not state.reservations:
            self.shapes.discard(shape)
        return False

    def _price_of_unfunded(self, holder: Holder) -> float | None:
        """A run that is about to be funded is no worse a claim than the job that would replace it."""
        state, entry = self.state, holder.entry
        promotable = ActionKind.SET_FUNDING in state.supported and not (entry.shape.unfunded or entry.job.unfundable)
        return None if promotable and entry.can_fund(state.now_s) else harm(holder)

    def _claim(self, entry: Entry) -> bool:
        """Preempt runs past their protection; failing that, the first job in line reserves."""
        state = self.state
        if entry.whole and self.put_off is not None and self._may_find_spare_cards(entry.whole, besides=entry):
            self.put_off.add(entry.account)
            return False
        if state.preemptions_left > 0:
            self.claims = self.claims or Claims(state.unprotected_runs.accounts, state.policy)
            prices = self.claims.weaker_than(entry.account)
            if prices and self._preempt(entry, prices):
                self.no_room.clear()  # A large victim leaves more cards than were needed.
                self._survey()
                return True
        if self.review:
            self._reserve(entry)
        return False

    def _may_find_spare_cards(self, entry: Entry, besides: Entry) -> bool:
        """On another model, where it would be funded and nobody funded would have to leave."""
        return any(
            option is not besides
            and option.shape in self.shapes
            and self.state.hardware.may_fit(option.shape, UNFUNDED, option.shape.mask)
            and option.can_fund(self.state.now_s)
            for option in entry.options
        )

    def _reserve(self, entry: Entry) -> None:
        """The first job in line may reserve, and so may one job of each project that is falling behind."""
        state, account = self.state, entry.account
        is_first = bool(entry.shape.mask & ~self.outranked)
        self.outranked |= entry.shape.mask
        if not self._may_reserve(entry):
            return
        if is_first:
            self.first_in_line.append(entry)
        project = account.whole or account
        behind = account.is_behind_by(state.policy.catch_up_margin) and not any(
            state.waiting[job_id].account is project and state.reserving(job_id).account is account
            for job_id in state.reservations
        )
        if is_first or behind:
            reserve(state, entry, due_by_s=horizon_s(state), beyond_limit=behind and state.policy.reservations > 0)

    def _may_reserve(self, entry: Entry) -> bool:
        state, job_id = self.state, entry.job.id
        waits = job_id in state.waiting and job_id not in state.promises
        return entry.shape.cards > 1 and waits and job_id not in state.reservations

    def _preempt(self, entry: Entry, prices: dict[Account, float]) -> bool:
        state = self.state
        allowed = state.unreserved(state.now_s + entry.hold_s, entry.job.id)
        if not state.hardware.may_fit(entry.shape, UNPROTECTED, allowed):
            return False
        allowed &= state.protectable(entry)
        if not state.hardware.may_fit(entry.shape, UNPROTECTED, allowed):
            return False
        yielding = firm = 0
        for account in state.unprotected_runs.accounts:
            if account in prices:
                yielding |= state.unprotected_runs.machines_of(account)
            else:
                firm |= state.unprotected_runs.machines_of(account)
        allowed &= yielding | state.hardware.at_least[UNFUNDED][1]

        def price(holder: Holder) -> float | None:
            if holder.level == UNFUNDED:
                cost = self._price_of_unfunded(holder)
                if cost is not None:
                    return cost / FUNDED
            factor = prices.get(holder.entry.account)
            return None if factor is None else harm(holder) * factor

        eviction = find_eviction(state, entry.shape, UNPROTECTED, allowed, price, likely=~firm)
        if eviction:
            carry_out(state, entry, eviction, True, Cause.OVER_SHARE, state.policy.grace_s)
        return eviction is not None
