"""Jobs that go ahead of the line: approved exceptions, then the fast lane."""

from engine.actions import Cause
from engine.jobs import JobClass
from engine.scheduling.entries import Entry
from engine.scheduling.eviction import FUNDED, RESTART_FROM_SCRATCH, anyone, carry_out, find_eviction, unfunded_only
from engine.scheduling.machines import UNFUNDED, UNPROTECTED, Holder
from engine.scheduling.placement import find_free
from engine.scheduling.recall import least_valued
from engine.scheduling.reservations import reserve
from engine.scheduling.shapes import Shape
from engine.scheduling.state import State


def serve_express(state: State, review: bool) -> None:
    express = state.queue.express
    keys = list(express)
    hopeless: set[Shape] = set()  # Services for which no nodes can be cleared. Asking again would find the same.
    while keys:
        keys.sort(
            key=lambda key: (not express[key][0].serving_cap, not express[key][0].flagship, express[key][0].key[1:])
        )
        keys = [key for key in keys if _serve(state, express[key][0], review, hopeless) and key in express]


def lane_is_open(state: State, entry: Entry) -> bool:
    if entry.lane is None:
        return False
    return state.lane_turns[entry.lane] < (1 if entry.job.user else state.policy.lane_jobs_of_unknown_users)


def may_overdraw(state: State, entry: Entry) -> bool:
    """A project that borrows can still debug on a spent budget, or its people would park jobs instead."""
    if entry.options:
        return any(may_overdraw(state, option) for option in entry.options)
    account = entry.account
    overdraft = state.policy.lane_overdraft * account.node.budget
    balance = min(account.balance, entry.member.balance) if entry.member else account.balance
    return account.borrows and overdraft > 0 and balance > -overdraft and lane_is_open(state, entry)


def paid_machines(state: State, entry: Entry) -> int:
    """Where the job's project has time to pay with, or failing that may overdraw. All, if there is no choice."""
    paid = [option for option in entry.options if option.can_fund(state.now_s)]
    paid = paid or [option for option in entry.options if may_overdraw(state, option)]
    return sum(option.shape.mask for option in paid) or state.hardware.everything


def _serve(state: State, entry: Entry, review: bool, hopeless: set[Shape]) -> bool:
    account, shape, policy, now_s = entry.account, entry.shape, state.policy, state.now_s
    exempt = entry.exempt
    if not (exempt or lane_is_open(state, entry)) or not account.within_cap(shape.parts):
        return False
    if entry.serving_cap and account.serving_parts + shape.parts > entry.serving_cap:
        return False
    funded = entry.always_charged or entry.can_fund(now_s) or may_overdraw(state, entry)
    if not (funded or account.borrows):
        return False
    clear = state.hardware.everything if exempt or not funded else state.clear_of_serving(entry)
    level = UNPROTECTED if funded else UNFUNDED
    if not clear & shape.mask:  # On serving's headroom a lane job keeps its claim, but goes without protection.
        funded, clear = False, state.hardware.everything
    cause, grace_s = (Cause.EXEMPTION, policy.grace_s) if exempt else (Cause.LANE, policy.lane_grace_s)
    # A debug job delays a reservation by minutes at most, and an unfunded run not at all.
    harmless = (entry.job.job_class == JobClass.DEBUG and not exempt) or not (funded or entry.serving_cap)
    allowed = clear & state.unreserved(0 if harmless else now_s + entry.hold_s, entry.job.id)
    paid = paid_machines(state, entry) if funded and entry.options else allowed
    if _take(state, entry, allowed & paid, level, funded, cause, grace_s):
        return True
    if exempt and allowed & shape.mask & ~paid and _take(state, entry, allowed, level, funded, cause, grace_s):
        return True
    # Serving goes first, so with no other room it takes reserved nodes too.
    if entry.serving_cap and allowed != clear and _take(state, entry, clear, level, funded, cause, grace_s):
        return True
    if (
        review
        and exempt
        and funded
        and entry.job.id not in state.reservations
        and (entry.flagship or shape not in hopeless)
    ):
        reserve(state, entry)
        if not entry.flagship and entry.job.id not in state.reservations:
            hopeless.add(shape)
    return False


def _take(state: State, entry: Entry, allowed: int, level: int, funded: bool, cause: Cause, grace_s: int) -> bool:
    """`level` is that of the firmest runs that it may preempt."""
    shape = entry.shape
    if not state.hardware.may_fit(shape, level, allowed):
        return False
    if places := find_free(state.hardware, state.placer, shape, allowed):
        state.start(entry, places, funded, cause)
        return True
    eviction = find_eviction(state, shape, UNFUNDED, allowed, unfunded_only if funded else _unfunded_outside_lane)
    # A large unfunded run may lose more by a restart than a small funded one.
    if level == UNPROTECTED and (not eviction or eviction.cost > FUNDED * RESTART_FROM_SCRATCH * shape.cards):
        other = find_eviction(state, shape, UNPROTECTED, allowed, anyone if funded else _anyone_outside_lane)
        if other and (not eviction or other.cost < eviction.cost):
            eviction = other
    if eviction and entry.serving_cap and state.headroom:
        eviction = least_valued(state, shape, allowed, eviction)
    if eviction:
        carry_out(state, entry, eviction, funded, cause, grace_s)
    return eviction is not None


def _unfunded_outside_lane(holder: Holder) -> float | None:
    return None if holder.entry.lane else unfunded_only(holder)


def _anyone_outside_lane(holder: Holder) -> float | None:
    return None if holder.entry.lane else anyone(holder)
