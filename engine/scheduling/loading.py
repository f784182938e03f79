"""Turns a snapshot into a working state."""

from collections import defaultdict
from operator import attrgetter

from engine.cluster import Spot
from engine.jobs import Run
from engine.memory import Notice
from engine.policy import Policy
from engine.scheduling.machines import Holder, Machine, Places, bits, lowest_bits
from engine.scheduling.placement import sharers
from engine.scheduling.state import State
from engine.snapshot import Snapshot
from engine.units import CARD

_cards = attrgetter("cards")


def load(snapshot: Snapshot, policy: Policy) -> State:
    state = State(snapshot, policy)
    memory, by_id = snapshot.memory, state.hardware.by_id
    notices = {n.job_id: n for n in memory.notices if snapshot.now_s <= n.deadline_s + policy.promise_timeout_s}
    promised: dict[str, int] = defaultdict(int)
    for promise in memory.promises:
        for spot in promise.spots:
            promised[spot.node_id] |= _mask(spot)

    # Runs whose cards are known go first, then those that stay, so that guesses collide with neither.
    groups: dict[tuple[bool, bool], list[Run]] = defaultdict(list)
    for run in sorted(snapshot.running, key=attrgetter("job.id")):
        leaves = run.job.id in notices and run.started_at_s <= notices[run.job.id].noticed_at_s
        groups[not all(map(_cards, run.spots)), leaves].append(run)
    for (_, leaves), runs in sorted(groups.items()):
        for run in runs:
            _add_run(state, run, notices[run.job.id] if leaves else None, promised)
    for job in snapshot.waiting:
        if job.id not in state.running and job.id not in state.waiting:
            state.load_job(job)
    state.finish_loading()
    for promise in memory.promises:
        entry = state.waiting.get(promise.job_id)
        if entry and entry.ready and all(spot.node_id in by_id for spot in promise.spots):
            places = [(by_id[spot.node_id], _mask(spot)) for spot in promise.spots]
            unchanged = sum(spot.parts for spot in promise.spots) == entry.shape.parts
            if unchanged and all(machine.bit & entry.shape.mask for machine, _ in places):
                state.promise(entry, places, promise.funded, promise.expected_start_s)
    for reservation in memory.reservations:
        entry = state.waiting.get(reservation.job_id)
        if (
            entry
            and entry.ready
            and all(node_id in by_id and by_id[node_id].usable for node_id in reservation.node_ids)
        ):
            mask = sum(by_id[node_id].bit for node_id in reservation.node_ids)
            state.reservations[reservation.job_id] = (mask, reservation.expected_start_s)
    return state


def _add_run(state: State, run: Run, notice: Notice | None, promised: dict[str, int]) -> None:
    entry = state.entry_factory.of_running(run)
    found: dict[Machine, int] = {}
    for spot in run.spots:
        if machine := state.hardware.by_id.get(spot.node_id):
            taken = found.get(machine, 0)
            liked = promised[spot.node_id] if notice else ~promised[spot.node_id]
            found[machine] = taken | (_mask(spot) or _guess_cards(machine, spot, entry.shape.slice_parts, liked, taken))
    places: Places = list(found.items())
    holder = Holder(entry, places, run.started_at_s, run.funded)
    holder.idle_since_s = run.idle_since_s
    if run.funded_at_s is not None:
        holder.funded_at_s = run.funded_at_s
    if notice:
        holder.noticed_at_s, holder.deadline_s = notice.noticed_at_s, notice.deadline_s
    state.load_run(holder)


def _mask(spot: Spot) -> int:
    mask = 0
    for card in spot.cards:
        mask |= 1 << card
    return mask


def _guess_cards(machine: Machine, spot: Spot, slice_parts: int, liked: int, taken: int) -> int:
    """Choose cards for a run whose scheduler tells only how many.

    Healthy cards are chosen first, so that the room left on the machine is never overstated.
    """
    for cards in machine.holders.values():
        taken |= cards
    if slice_parts:
        for card in bits(taken):
            if sum(holder.slice_parts or CARD for holder in sharers(machine, 1 << card)) + slice_parts <= CARD:
                return 1 << card
    installed, needed, chosen = (1 << machine.node.cards) - 1, -(-spot.parts // CARD), 0
    for among in (machine.usable & liked & ~taken, machine.usable & ~taken, installed & ~taken, installed):
        chosen |= lowest_bits(among & ~chosen, needed - chosen.bit_count())
        if chosen.bit_count() == needed:
            break
    return chosen
