"""Fills the cards that funded work left: unfunded jobs, and backfill around reservations and the lane's reserve."""

from itertools import islice

from engine.actions import Cause
from engine.scheduling.accounts import Account
from engine.scheduling.entries import Entry, by_key
from engine.scheduling.hardware import FREE
from engine.scheduling.placement import find_free
from engine.scheduling.shapes import Shape
from engine.scheduling.state import State
from engine.units import CARD


def fill_leftovers(state: State) -> None:
    hardware, now_s = state.hardware, state.now_s
    no_room: set[Shape] = set()
    stuck: set[Account] = set()
    while True:
        shapes, accounts = state.queue.that_may_fit(hardware, FREE, hardware.everything)
        shapes -= no_room
        if not shapes:
            return
        if state.reservations and _backfill_funded(state, shapes, accounts):
            continue
        for account in sorted(accounts - stuck, key=lambda a: _spare_order(a, now_s)):
            if _start_unfunded(state, account, shapes, no_room):
                break
            stuck.add(account)
        else:
            return


def _spare_order(account: Account, now_s: int) -> tuple[object, ...]:
    # A job that could be funded starts unfunded only if nothing else wants the cards, since it may be cut short.
    if account.can_fund(now_s):
        return (1, account.line)
    # Funded usage says nothing about who got the free cards, so they are shared by what is held now.
    return (0, (account.held - account.held_funded) / max(account.share, CARD), account.line)


def _start_unfunded(state: State, account: Account, shapes: set[Shape], no_room: set[Shape]) -> bool:
    fundable = account.can_fund(state.now_s)
    for entry in sorted([queue[0] for shape, queue in account.queues.items() if shape in shapes], key=by_key):
        shape = entry.shape
        willing = shape.unfunded or (entry.job.requeueable if fundable else account.borrows)
        if willing and account.within_cap(shape.parts):
            if places := find_free(state.hardware, state.placer, shape, state.hardware.everything):
                state.start(
                    entry, places, False, Cause.BACKFILL if fundable and not shape.unfunded else Cause.SPARE_CARDS
                )
                return True
            no_room.add(shape)
    return False


def _backfill_funded(state: State, shapes: set[Shape], accounts: set[Account]) -> bool:
    """Start one funded job, from deeper in its queue, that is out of the way before a reservation is due."""
    now_s, hardware = state.now_s, state.hardware
    window_s = max(expected_start_s for _, expected_start_s in state.reservations.values()) - now_s
    if not state.queue.holds or window_s < min(state.queue.holds):
        return False
    short: list[Entry] = [
        entry
        for account in accounts
        if account.can_fund(now_s)
        for shape, queue in account.queues.items()
        if shape in shapes and not shape.unfunded and account.within_cap(shape.parts)
        for entry in islice(queue, state.policy.backfill_depth)
        if entry.hold_s <= window_s
    ]
    for entry in sorted(short, key=lambda entry: (entry.account.line, entry.key)):
        allowed = state.unreserved(now_s + entry.hold_s) & hardware.outside_reserve(entry.shape)
        if places := find_free(hardware, state.placer, entry.shape, allowed):
            state.start(entry, places, True, Cause.BACKFILL)
            return True
    return False
