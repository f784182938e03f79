"""Reservations: the soonest moment, and the nodes, at which a large job can be sure to start."""

from bisect import insort
from collections.abc import Container
from itertools import islice

from engine.actions import Cause
from engine.scheduling.accounts import Account
from engine.scheduling.claims import Claims
from engine.scheduling.entries import FOREVER_S, Entry
from engine.scheduling.eviction import Price, anyone, carry_out, find_eviction, harm
from engine.scheduling.machines import PROTECTED, UNFUNDED, UNPROTECTED, Holder, Machine
from engine.scheduling.placement import find_free
from engine.scheduling.state import State


def reserve(state: State, entry: Entry, *, due_by_s: int = FOREVER_S - 1, beyond_limit: bool = False) -> None:
    """Reserve nodes for the job if some can be cleared in time. `beyond_limit` lifts `Policy.reservations`."""
    allowed = state.unreserved(FOREVER_S)
    if not (entry.flagship or beyond_limit):
        for zone in state.hardware.zones:
            if sum(bool(mask & zone.mask) for mask, _ in state.reservations.values()) >= state.policy.reservations:
                allowed &= ~zone.mask
    if not allowed & entry.shape.mask:
        return
    accounts = state.accounts
    weaker: Container[Account]
    if entry.exempt:
        weaker = {project for line in accounts.lines for project in line.projects}
    else:
        rivals = accounts.by_model.get(entry.account.model, accounts).projects
        weaker = Claims(rivals, state.policy).weaker_than(entry.account)
    best = (FOREVER_S, 0.0, 0)
    for layout in entry.shape.layouts:
        start_s, cost, chosen = 0, 0.0, 0
        for mask, cards, nodes, _ in layout:
            likely = state.hardware.roomiest_first(UNPROTECTED, cards, mask & allowed & ~chosen)
            options: list[tuple[int, float, int]] = []
            by_s = due_by_s  # A machine that is clear only later would not be chosen.
            for machine in islice(likely, 4 * (state.policy.search_width + nodes)):
                insort(options, (*_clearing(state, entry, machine, cards, weaker, by_s), machine.bit))
                if len(options) >= nodes:
                    by_s = min(by_s, max(start_s, options[nodes - 1][0]))
            start_s = max(start_s, options[nodes - 1][0] if len(options) >= nodes else FOREVER_S)
            for _, price, bit in sorted((o for o in options if o[0] <= start_s), key=lambda o: o[1:])[:nodes]:
                cost += price
                chosen |= bit
        if start_s < FOREVER_S and not entry.exempt:
            zone = next(state.hardware.each(chosen)).zone
            cards = entry.shape.cards + state.reserved_in(zone, start_s, entry.job.id)
            start_s = max(start_s, state.protected_later.room_from_s(zone, cards))
        best = min(best, (start_s, cost, chosen))
    if state.now_s < best[0] <= due_by_s:
        state.reservations[entry.job.id] = (best[2], best[0])


def horizon_s(state: State) -> int:
    """A reservation that is due after this keeps no ordinary job off its nodes yet."""
    policy = state.policy
    return state.now_s + max(policy.max_min_runtime_s, policy.reservation_patience_s) + policy.grace_s


def drop_distant_reservations(state: State) -> None:
    """They wait for time limits, and would meanwhile stand in the way of reservations that could be kept sooner."""
    latest_s = horizon_s(state)
    for job_id, (_, due_s) in list(state.reservations.items()):
        if due_s > latest_s and not state.waiting[job_id].exempt:
            del state.reservations[job_id]


def honour_reservations(state: State) -> None:
    """Start the jobs whose time has come, and drop the reservations that no longer hold."""
    policy, now_s = state.policy, state.now_s
    for entry in sorted(map(state.reserving, state.reservations), key=_turn):
        job_id = entry.job.id
        mask, expected_start_s = state.reservations[job_id]
        funded = entry.always_charged or entry.can_fund(now_s)
        # A debug job may overrun the expected start; anything longer means that the plan has failed.
        overdue = now_s > expected_start_s + policy.debug_max_s + policy.grace_s
        over_cap = entry.serving_cap and entry.account.serving_parts + entry.shape.parts > entry.serving_cap
        if not funded or overdue or over_cap or not entry.account.within_cap(entry.shape.parts):
            del state.reservations[job_id]
            continue
        may_fit = state.hardware.may_fit(entry.shape, UNFUNDED, state.hardware.everything)
        placed = may_fit and _claim(state, entry, UNFUNDED, state.unreserved(FOREVER_S, job_id))
        if not placed and now_s >= expected_start_s:
            _claim(state, entry, UNPROTECTED, mask)


def _turn(entry: Entry) -> tuple[object, ...]:
    return not entry.serving_cap, not entry.flagship, entry.account.line, entry.key


def _claim(state: State, entry: Entry, level: int, allowed: int) -> bool:
    if not state.hardware.may_fit(entry.shape, level, allowed):
        return False
    clear = allowed if entry.flagship else allowed & state.clear_of_serving(entry)
    # A job that cannot be requeued is not started without protection, so when it is due it may take the reserve.
    must_be_protected = not entry.job.requeueable and state.now_s >= state.reservations[entry.job.id][1]
    if not (entry.exempt or must_be_protected):
        clear &= state.hardware.outside_reserve(entry.shape)
    if _take(state, entry, level, clear, True, anyone):
        return True

    # On the lane's reserve or serving's headroom it gets its turn, but no protection. It then displaces only smaller
    # runs, since two such jobs would otherwise displace each other for ever.
    def smaller(holder: Holder) -> float | None:
        return anyone(holder) if holder.entry.shape.parts < entry.shape.parts else None

    return clear != allowed and entry.job.requeueable and _take(state, entry, level, allowed, False, smaller)


def _take(state: State, entry: Entry, level: int, allowed: int, funded: bool, price: Price) -> bool:
    if places := find_free(state.hardware, state.placer, entry.shape, allowed):
        state.start(entry, places, funded, Cause.RESERVATION)
    elif eviction := find_eviction(state, entry.shape, level, allowed, price):
        carry_out(state, entry, eviction, funded, Cause.RESERVATION, state.policy.grace_s)
    else:
        return False
    return True


def _clearing(
    state: State, entry: Entry, machine: Machine, cards: int, weaker: Container[Account], by_s: int
) -> tuple[int, float]:
    """When the machine can have room for the job, and the harm done by then. After `by_s` it may say never."""
    request, staying, within_reach = entry.shape.request, [], machine.usable
    for holder, its_cards in machine.holders.items():
        gone_s = _gone_by(state, entry, holder, weaker)
        if gone_s > by_s:
            within_reach &= ~its_cards
            if within_reach.bit_count() < cards:
                return FOREVER_S, 0.0
        staying.append((gone_s, harm(holder), holder.entry.key, holder))
    staying.sort(reverse=True)
    time_s, cost, cpus, memory_gib = state.now_s, 0.0, machine.cpus, machine.memory_gib
    held = [0]  # held[k]: the cards of the k holders that stay longest.
    for _, _, _, holder in staying:
        held.append(held[-1] | machine.holders[holder])
    while (
        (machine.usable & ~held[len(staying)]).bit_count() < cards
        or cpus < request.cpus_per_node
        or memory_gib < request.memory_gib_per_node
    ):
        if not staying:
            return FOREVER_S, 0.0
        time_s, price, _, holder = staying.pop()
        cost += price
        cpus += holder.entry.job.request.cpus_per_node
        memory_gib += holder.entry.job.request.memory_gib_per_node
    return time_s, cost


def _gone_by(state: State, entry: Entry, holder: Holder, weaker: Container[Account]) -> int:
    now_s, other = state.now_s, holder.entry
    if holder.level == UNFUNDED:
        return now_s
    limit_s = other.lane_limit_s or other.job.time_limit_s
    ends_s = holder.started_at_s + limit_s if limit_s else FOREVER_S
    if ends_s <= now_s:  # It has overrun its limit, so its end is unknown.
        ends_s = FOREVER_S
    unprotected_s = holder.protected_until_s if holder.level == PROTECTED else now_s
    if other.account in weaker:
        return min(ends_s, unprotected_s)
    # Small runs scattered over every node would starve a large job for good, even with no weaker claim among them.
    ours = entry.on(holder.mask).account if entry.options else entry.account
    if other.shape.parts < entry.shape.parts and (ours.is_under_share or other.account.line >= ours.line):
        return min(ends_s, max(unprotected_s, now_s + state.policy.reservation_patience_s))
    return ends_s
