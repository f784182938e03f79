"""Why each job still waits after a cycle. Physical reasons are tested by lifting one constraint at a time."""

from dataclasses import replace

from engine.policy import PolicyName
from engine.reasons import Reason, ReasonCode
from engine.scheduling.baselines import over_quota
from engine.scheduling.entries import Entry
from engine.scheduling.machines import FREE, Machine
from engine.scheduling.order import is_funded
from engine.scheduling.placement import find_free
from engine.scheduling.shapes import Shape
from engine.scheduling.state import State
from engine.scheduling.unpaid import why_unpaid
from engine.units import CARD


class Explainer:
    def __init__(self, state: State) -> None:
        self.state = state
        self._physical: dict[Shape, tuple[Reason, ...] | None] = {}
        self._free: dict[int, tuple[int, int]] = {}
        self._unheld = {
            machine: _unheld_cards(machine)
            for machine in state.hardware.machines
            if machine.usable.bit_count() < machine.node.cards
        }

    def reasons(self, entry: Entry, jobs_ahead: int) -> tuple[Reason, ...]:
        return self.obstacles(entry, jobs_ahead) or (self._kept_from_free_cards(jobs_ahead),)

    def obstacles(self, entry: Entry, jobs_ahead: int) -> tuple[Reason, ...]:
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
            text = (
                "Its cards are held by protected runs or go to better claims: it needs {cards}, with {free_cards} free."
            )
            free = self._free_cards(shape.mask)[0]
            found.append(
                _reason(ReasonCode.HIGHER_PRIORITY, text, cards=shape.cards, free_cards=free, jobs_ahead=jobs_ahead)
            )
        return (*found, *besides) if found else ()

    def _unfit(self, entry: Entry) -> Reason:
        state, shape = self.state, entry.shape
        if state.shapes.get(shape.request, (), shape.slice_parts, shape.takes_turns, shape.unfunded).layouts:
            pools = ", ".join(entry.account.node.allowed_pools)
            return _reason(ReasonCode.QUOTA, "It fits no pool that its project may use: {pools}.", pools=pools)
        suitable = sum(machine.node.cards for machine in state.hardware.each(shape.mask))
        text = (
            "It would not fit even on an empty cluster: it needs {cards}, and {suitable_cards} cards are of its kind."
        )
        return _reason(ReasonCode.NO_MATCHING_SPEC, text, cards=shape.cards, suitable_cards=suitable)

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
        free, most = self._free_cards(shape.mask)
        found = []
        if self._fits_but_for_health(shape):
            sick = sum(
                unheld - machine.room[FREE] for machine, unheld in self._unheld.items() if machine.bit & shape.mask
            )
            text = "It would fit now but for sick or drained hardware; cards out of service: {sick_cards}."
            found.append(_reason(ReasonCode.HEALTH, text, sick_cards=sick, free_cards=free))
        if shape.request.same_domain:
            anywhere = replace(shape.request, same_domain=False)
            if self._fits(
                state.shapes.get(anywhere, entry.account.node.allowed_pools, shape.slice_parts, False, False)
            ):
                text = "{free_cards} cards are free, but not {cards} in one domain."
                return (*found, _reason(ReasonCode.TOPOLOGY, text, free_cards=free, cards=shape.cards))
        if free >= shape.cards:
            text = "{free_cards} cards are free, but in the wrong shapes: no node has more than {most_on_one_node}."
            if most == state.hardware.largest:
                text = "{free_cards} cards are free, but in the wrong shapes: too few nodes have enough of them."
            if state.hardware.may_fit(shape, FREE, shape.mask):
                text = "{free_cards} cards are free, but their nodes lack the CPUs or memory."
            found.append(
                _reason(ReasonCode.FRAGMENTATION, text, free_cards=free, most_on_one_node=most, cards=shape.cards)
            )
        return tuple(found)

    def _kept_from_free_cards(self, jobs_ahead: int) -> Reason:
        if not self.state.policy.keeps_contract:
            text = "It fits on the free cards, but may not pass the jobs ahead of it in line: {jobs_ahead}."
            return _reason(ReasonCode.HEAD_OF_LINE, text, jobs_ahead=jobs_ahead)
        if self.state.headroom and self.state.headroom.pools:
            text = "The free cards are kept for a planned job, for serving, for a reservation or for the fast lane."
            return _reason(ReasonCode.RESERVATION, text)
        return _reason(ReasonCode.RESERVATION, "The free cards are kept for a reservation or for the fast lane.")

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

    def _free_cards(self, mask: int) -> tuple[int, int]:
        """In all, and on the emptiest machine."""
        if mask not in self._free:
            counts = [(machines & mask).bit_count() for machines in self.state.hardware.at_least[FREE][1:]]
            self._free[mask] = sum(counts), sum(map(bool, counts))
        return self._free[mask]


def _unheld_cards(machine: Machine) -> int:
    held = 0
    for cards in machine.holders.values():
        held |= cards
    return machine.node.cards - held.bit_count()


def _reason(code: ReasonCode, text: str, **facts: int | str) -> Reason:
    return Reason(code=code, text=text.format_map(facts), facts=facts)
