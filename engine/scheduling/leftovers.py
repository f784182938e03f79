"""Fills the cards that funded work left: unfunded jobs, and backfill around reservations and the lane's reserve."""

from itertools import islice

from engine.actions import Cause
from engine.scheduling.accounts import Account
from engine.scheduling.entries import Entry, by_key
from engine.scheduling.machines import FREE
from engine.scheduling.placement import find_free
from engine.scheduling.shapes import Shape
from engine.scheduling.state import State
from engine.units import CARD


def fill_leftovers(state: State) -> None:
    hardware = state.hardware
    shapes, accounts = state.queue.that_may_fit(hardware, FREE, hardware.everything)
    if not shapes:
        return
    while state.reservations and _backfill_funded(state, shapes, accounts):
        pass
    fundable = {account for account in accounts if account.can_fund(state.now_s)}
    asked_for_free = {shape for shape in shapes if shape.unfunded}
    with_caps = {account for account in fundable if account.members and account.borrows}
    line = sorted(accounts if asked_for_free else accounts - fundable | with_caps, key=_spare_order)
    while line and shapes:
        account = line[0]
        willing = shapes if account.borrows and account not in fundable else asked_for_free
        queues = state.queue.of(account)
        if account in with_caps:
            willing = willing | {shape for shape, queue in queues.items() if not queue[0].can_fund(state.now_s)}
        heads = sorted([queue[0] for shape, queue in queues.items() if shape in willing], key=by_key)
        if any(_start_unfunded(state, entry, shapes, Cause.SPARE_CARDS) for entry in heads):
            line.sort(key=_spare_order)
        else:
            del line[0]
    # Jobs that could be funded come last, since here they may be cut short. The largest first, so that few are.
    while shapes and hardware.at_least[FREE][1] | hardware.sliced:
        shapes = {shape for shape in shapes if hardware.may_fit(shape, FREE, hardware.everything)}
        waiting = state.queue.accounts_by_shape
        heads = [state.queue.of(a)[shape][0] for shape in shapes if shape in waiting for a in waiting[shape] & fundable]
        heads = [entry for entry in heads if not entry.member or entry.can_fund(state.now_s)]
        heads.sort(key=lambda entry: (-entry.shape.parts, entry.account.line, entry.key))
        if not any(e.job.requeueable and _start_unfunded(state, e, shapes, Cause.BACKFILL) for e in heads):
            return


def _spare_order(account: Account) -> tuple[object, ...]:
    # Funded usage says nothing about who got the free cards, so they are shared by what is held now.
    return (account.held - account.held_funded) / max(account.share, CARD), account.line


def _start_unfunded(state: State, entry: Entry, shapes: set[Shape], cause: Cause) -> bool:
    """A shape that finds no room is taken out of `shapes`."""
    shape, hardware = entry.shape, state.hardware
    if shape not in shapes or not entry.account.within_cap(shape.parts):
        return False
    if places := find_free(hardware, state.placer, shape, hardware.everything):
        state.start(entry, places, False, cause)
    else:
        shapes.remove(shape)
    return places is not None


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
        for shape, queue in state.queue.of(account).items()
        if shape in shapes and not shape.unfunded and account.within_cap(shape.parts)
        for entry in islice(queue, state.policy.backfill_depth)
        if entry.hold_s <= window_s and (not entry.member or entry.can_fund(now_s))
    ]
    for entry in sorted(short, key=lambda entry: (entry.account.line, entry.key)):
        allowed = state.unreserved(now_s + entry.hold_s) & state.protectable(entry)
        if places := find_free(hardware, state.placer, entry.shape, allowed):
            state.start(entry, places, True, Cause.BACKFILL)
            return True
    return False
