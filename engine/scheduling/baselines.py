"""The policies that `fairshare` is compared with. They have no lane, reservations or exemptions."""

from heapq import heapify, heappop, heappush
from math import ceil

from engine.actions import Cause
from engine.policy import PolicyName
from engine.scheduling.entries import Entry, Holder
from engine.scheduling.eviction import carry_out, find_eviction, harm, unfunded_only
from engine.scheduling.hardware import FREE, UNFUNDED
from engine.scheduling.placement import find_free
from engine.scheduling.state import State
from engine.units import CARD


def schedule_baseline(state: State, review: bool) -> None:
    """Offer cards to the first job of each project and shape, in one order for the whole site."""
    hardware, name = state.hardware, state.policy.name
    level = UNFUNDED if name == PolicyName.PRIORITY else FREE
    shapes, accounts = state.queue.that_may_fit(hardware, level, hardware.everything)
    if not shapes:
        return
    if name == PolicyName.FIFO:  # A job that does not fit matters too: it blocks the rest.
        shapes, accounts = set(state.queue.accounts_by_shape), state.queue.accounts
    line = [(q[0].key, q[0]) for account in accounts for shape, q in account.queues.items() if shape in shapes]
    heapify(line)
    preemptible: dict[int, int] = {}  # Machines, by the priority of the preemptible runs on them.
    if name == PolicyName.PRIORITY and (review or state.arrivals):
        for holder in state.running.values():
            if holder.level == UNFUNDED:
                preemptible[holder.entry.key[0]] = preemptible.get(holder.entry.key[0], 0) | holder.mask
    allowed = hardware.everything
    while line and (hardware.at_least[level][1] | hardware.sliced) & allowed:
        entry = heappop(line)[1]
        if not entry.account.within_cap(entry.shape.parts) or (name == PolicyName.QUOTA and over_quota(entry)):
            continue
        if _start(state, entry, allowed, review, preemptible):
            if queue := entry.account.queues.get(entry.shape):
                heappush(line, (queue[0].key, queue[0]))
        elif name == PolicyName.FIFO:
            allowed &= ~entry.shape.mask


def over_quota(entry: Entry) -> bool:
    return entry.account.held + entry.shape.rate > ceil(entry.account.share / CARD) * CARD


def would_fund(state: State, entry: Entry) -> bool:
    """Any project with a budget is charged in full. Under `priority`, funded means not preemptible."""
    account = entry.account
    if entry.shape.unfunded or not account.entitlement:
        return False
    if state.policy.name == PolicyName.PRIORITY:
        return account.held_funded + entry.shape.rate <= account.share * state.policy.guaranteed_share
    return True


def _start(state: State, entry: Entry, allowed: int, review: bool, preemptible: dict[int, int]) -> bool:
    shape, funded = entry.shape, would_fund(state, entry)
    if shape.may_fit(state.hardware, FREE, allowed) and (
        places := find_free(state.hardware, state.placer, shape, allowed)
    ):
        state.start(entry, places, funded, Cause.IN_ORDER)
        return True
    if state.policy.name != PolicyName.PRIORITY or not (review or entry.job.submit_s == state.now_s):
        return False

    def outranked(holder: Holder) -> float | None:
        return harm(holder) if holder.entry.key[0] > entry.key[0] else None

    if not funded:
        outranked_on = 0
        for level, mask in preemptible.items():
            if level > entry.key[0]:
                outranked_on |= mask
        if not outranked_on:
            return False
        allowed &= outranked_on | state.hardware.at_least[FREE][1]
    eviction = find_eviction(state, shape, UNFUNDED, allowed, unfunded_only if funded else outranked)
    if eviction:
        carry_out(state, entry, eviction, funded, Cause.LOWER_PRIORITY, state.policy.grace_s)
    return eviction is not None
