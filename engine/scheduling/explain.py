"""Why each job still waits after a cycle. Physical reasons are tested by lifting one constraint at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from engine.actions import Action, ActionKind, Start
from engine.policy import PolicyName
from engine.reasons import Reason, ReasonCode
from engine.scheduling import wording
from engine.scheduling.accounts import Account
from engine.scheduling.baselines import over_quota
from engine.scheduling.entries import Entry
from engine.scheduling.express import lane_is_open
from engine.scheduling.facts import Census, Facts, ahead_of_each
from engine.scheduling.machines import FREE, UNPROTECTED, Machine
from engine.scheduling.order import is_funded
from engine.scheduling.placement import find_free
from engine.scheduling.shapes import Shape
from engine.scheduling.state import State
from engine.scheduling.unpaid import why_unpaid
from engine.units import CARD


class Explainer:
    def __init__(self, state: State, line: Sequence[Entry], actions: Sequence[Action] = ()) -> None:
        self.state = state
        self.census = Census(state, {action.job_id for action in actions if isinstance(action, Start)})
        self.ahead = ahead_of_each(state, line)
        self._protects = state.policy.keeps_contract and ActionKind.PREEMPT in state.supported
        self._physical: dict[Shape, tuple[Reason, ...] | None] = {}
        self._shortages: dict[Shape, tuple[str, Facts, bool]] = {}
        self._standings: dict[Account, tuple[str, Facts]] = {}
        self._worded: dict[tuple[Shape, ReasonCode], Reason] = {}
        self._unheld = {
            machine: _unheld_cards(machine)
            for machine in state.hardware.machines
            if machine.usable.bit_count() < machine.node.cards
        }

    def reasons(self, entry: Entry) -> tuple[Reason, ...]:
        return self.obstacles(entry) or (self._kept_from_free_cards(entry),)

    def obstacles(self, entry: Entry) -> tuple[Reason, ...]:
        """Empty if the job fits on free cards, and nothing forbids it."""
        job, shape = entry.job, entry.shape
        if job.id in self.state.promises:
            start_s = self.state.promises[job.id].started_at_s
            return (_reason(ReasonCode.RESERVATION, "Cards are being cleared for it.", expected_start_s=start_s),)
        found = [] if shape.layouts else [self._unfit(entry)]
        if job.held:
            found.append(_reason(ReasonCode.HELD, "It is on hold."))
        if job.awaits_dependency:
            found.append(_reason(ReasonCode.DEPENDENCY, "It waits for another job."))
        if job.scheduler_reason:
            found.append(_reason(ReasonCode.SCHEDULER, "The scheduler says: {reason}", reason=job.scheduler_reason))
        if not shape.layouts:
            return tuple(found)
        found += self._quota(entry)
        # Where a budget only decides whether or where it is funded, that is told after what keeps it waiting.
        besides = [unpaid] if (unpaid := why_unpaid(self.state, entry)) and unpaid not in found else []
        if besides and not entry.account.borrows:  # It waits for the cards that it can pay for, whatever else is free.
            entry = entry.best_option(self.state.now_s)
            shape = entry.shape
        if shape not in self._physical:
            self._physical[shape] = self._physical_reasons(entry)
        physical = self._physical[shape]
        if physical:
            found += physical
        elif physical is not None:
            found.append(self._outranked(entry))
        return (*found, *besides) if found else ()

    def _outranked(self, entry: Entry) -> Reason:
        """Too few cards are free. It says who holds the rest, why the job cannot take them, and who is ahead."""
        state, ahead = self.state, self.ahead[entry.whole or entry]
        shortage, facts, within_reach = self._shortage(entry.shape)
        standing, share = self._standing(entry.best_option(state.now_s).account if entry.options else entry.account)
        sentences = [shortage]
        if entry.lane and not lane_is_open(state, entry):
            sentences.append("Another job has its owner's turn in the fast lane.")
        if state.policy.keeps_contract and not is_funded(state, entry):
            sentences.append("It would run unfunded, so it gets only the cards that funded work leaves.")
        elif share.get("percent_of_share", 0) > 100:
            sentences.append(standing)
        elif within_reach and share:
            sentences += [standing, "Too few of the runs past their protection have a weaker claim."]
        if entry.ready:
            sentences.append(wording.rivals(ahead))
        counts = {"jobs_ahead": ahead.jobs, "rivals_ahead": ahead.rivals, "own_rivals_ahead": ahead.own_rivals}
        return Reason(code=ReasonCode.HIGHER_PRIORITY, text=" ".join(sentences), facts={**facts, **share, **counts})

    def _shortage(self, shape: Shape) -> tuple[str, Facts, bool]:
        """With the words and their facts, whether a good enough claim could get the cards now."""
        if shape not in self._shortages:
            facts = self.census.facts(shape, ReasonCode.HIGHER_PRIORITY)
            within_reach = self._protects and self.state.hardware.may_fit(shape, UNPROTECTED, shape.mask)
            if not self._protects:
                facts |= {"protected_cards": 0, "protection_ends_s": 0}
            text = f"{wording.too_few(facts)} {wording.holders(facts, protects=self._protects)}".strip()
            self._shortages[shape] = text, facts, within_reach
        return self._shortages[shape]

    def _standing(self, account: Account) -> tuple[str, Facts]:
        if not (account.share and self.state.policy.keeps_contract):
            return "", {}
        if account not in self._standings:
            percent = round(100 * account.load())
            self._standings[account] = wording.standing(percent), {"percent_of_share": percent}
        return self._standings[account]

    def _of_shape(self, shape: Shape, code: ReasonCode, words: Callable[[Facts], str]) -> Reason:
        if (shape, code) not in self._worded:
            facts = self.census.facts(shape, code)
            self._worded[shape, code] = Reason(code=code, text=words(facts), facts=facts)
        return self._worded[shape, code]

    def _unfit(self, entry: Entry) -> Reason:
        state, shape = self.state, entry.shape
        if state.shapes.get(shape.request, (), shape.slice_parts, shape.takes_turns, shape.unfunded).layouts:
            pools = ", ".join(entry.account.node.allowed_pools)
            return _reason(ReasonCode.QUOTA, "It fits no pool that its project may use: {pools}.", pools=pools)
        return self._of_shape(shape, ReasonCode.NO_MATCHING_SPEC, wording.unfit)

    def _quota(self, entry: Entry) -> list[Reason]:
        account, shape, name = entry.account, entry.shape, self.state.policy.name
        found = []
        for capped, cap in account.capped:
            if capped.held_parts + shape.parts > cap:
                text = "It would exceed a cap of {cap_cards} cards held at once."
                found.append(_reason(ReasonCode.QUOTA, text, cap_cards=cap // CARD, cards=shape.cards))
        if entry.serving_cap and account.serving_parts + shape.parts > entry.serving_cap:
            text = "It would exceed its project's cap of {cap_cards} cards for serving."
            found.append(_reason(ReasonCode.QUOTA, text, cap_cards=entry.serving_cap // CARD, cards=shape.cards))
        if name == PolicyName.QUOTA and over_quota(entry):
            text = "It would take its project over its share of {share_cards} cards."
            found.append(_reason(ReasonCode.QUOTA, text, share_cards=-int(-account.share // CARD), cards=shape.cards))
        if self.state.policy.keeps_contract and not (account.borrows or shape.unfunded or is_funded(self.state, entry)):
            text = "Its project's budget is spent or committed to running jobs, and the project does not borrow."
            found.append(why_unpaid(self.state, entry) or _reason(ReasonCode.QUOTA, text, balance=account.balance))
        return found

    def _physical_reasons(self, entry: Entry) -> tuple[Reason, ...] | None:
        """None if it fits on free cards; empty if too few are free."""
        state, shape = self.state, entry.shape
        if self._fits(shape):
            return None
        found = []
        if self._fits_but_for_health(shape):
            found.append(self._of_shape(shape, ReasonCode.HEALTH, wording.sick))
        if shape.request.same_domain:
            anywhere = replace(shape.request, same_domain=False)
            if self._fits(
                state.shapes.get(anywhere, entry.account.node.allowed_pools, shape.slice_parts, False, False)
            ):
                return (*found, self._of_shape(shape, ReasonCode.TOPOLOGY, wording.split_domains))
        if self.census.room(FREE, shape.mask) >= shape.cards:
            found.append(self._of_shape(shape, ReasonCode.FRAGMENTATION, wording.scattered))
        return tuple(found)

    def _kept_from_free_cards(self, entry: Entry) -> Reason:
        state = self.state
        if not state.policy.keeps_contract:
            facts, jobs = self.census.facts(entry.shape, ReasonCode.HEAD_OF_LINE), self.ahead[entry].jobs
            text = wording.behind_the_head(facts, jobs)
            return Reason(code=ReasonCode.HEAD_OF_LINE, text=text, facts={**facts, "jobs_ahead": jobs})
        by_plan = bool(state.headroom and state.headroom.pools)
        return self._of_shape(entry.shape, ReasonCode.RESERVATION, lambda facts: wording.kept(facts, by_plan=by_plan))

    def _fits(self, shape: Shape) -> bool:
        return find_free(self.state.hardware, self.state.placer, shape, shape.mask) is not None

    def _fits_but_for_health(self, shape: Shape) -> bool:
        hardware, request = self.state.hardware, shape.request
        if not any(machine.bit & shape.mask for machine in self._unheld):
            return False
        for layout in shape.layouts:
            for mask, cards, _, nodes in layout:
                roomy = hardware.at_least[FREE][cards]
                roomy |= sum(machine.bit for machine, unheld in self._unheld.items() if unheld >= cards)
                if nodes > sum(
                    machine.cpus >= request.cpus_per_node and machine.memory_gib >= request.memory_gib_per_node
                    for machine in hardware.each(roomy & mask)
                ):
                    break
            else:
                return True
        return False


def _unheld_cards(machine: Machine) -> int:
    held = 0
    for cards in machine.holders.values():
        held |= cards
    return machine.node.cards - held.bit_count()


def _reason(code: ReasonCode, text: str, **facts: int | str) -> Reason:
    return Reason(code=code, text=text.format_map(facts), facts=facts)
