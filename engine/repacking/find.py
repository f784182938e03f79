"""Finds the cheapest repack for a waiting job or a spec."""

from collections import defaultdict
from dataclasses import replace

from engine.cluster import Request
from engine.jobs import Job, JobClass
from engine.policy import Policy
from engine.repacking.board import Board, Room, Unit
from engine.repacking.costs import lost_s
from engine.repacking.plan import Move, Plan
from engine.repacking.search import Search
from engine.scheduling.loading import load
from engine.scheduling.machines import PROTECTED, Holder
from engine.snapshot import Snapshot
from engine.units import CARD

Destinations = dict[Unit, dict[int, int]]  # Cards by machine index.


def find_repack(
    snapshot: Snapshot, policy: Policy, target: Job | Request, *, move_serving: bool = False
) -> Plan | None:
    """None if no moves make room. A plan with no moves means that there is room already."""
    job = target if isinstance(target, Job) else Job(id="", project_id="", request=target, submit_s=0)
    keepers = {item.job_id for item in snapshot.memory.promises} | {r.job_id for r in snapshot.memory.reservations}
    waiting = (job, *(other for other in snapshot.waiting if other.id in keepers))
    state = load(replace(snapshot, waiting=waiting), policy)
    board = Board(state, state.waiting[job.id].shape, move_serving)
    search = Search(board)
    if (found := search.run()) is None:
        return None
    destinations: Destinations = defaultdict(dict)
    for unit, index, cards in sorted(found.placed, key=lambda placed: (placed[0].bit, placed[1])):
        destinations[unit][index] = cards
    taken = sum({1 << index for _, index, _ in found.placed})
    block = destinations.pop(board.target)

    def places(cards_by_index: dict[int, int], slice_parts: int) -> dict[str, int]:
        return {board.machines[i].node.id: slice_parts or cards * CARD for i, cards in cards_by_index.items()}

    return Plan(
        request=job.request,
        job_id=job.id,
        block=places(block, state.waiting[job.id].shape.slice_parts),
        moves=tuple(
            _move(holder, places(destinations[unit], holder.slice_parts), step, snapshot.now_s)
            for step, units in enumerate(_steps(board, destinations), 1)
            for unit in units
            for holder in unit.holders
        ),
        cost=found.cost,
        proven_cheapest=search.proven,
        delays_reservation=any(mask & taken for owner, (mask, _) in state.reservations.items() if owner != job.id),
    )


def _steps(board: Board, destinations: Destinations) -> list[list[Unit]]:
    """One unit at a time, each when its destination has room. Units that wait on each other go together."""
    room, left, steps = list(board.room), list(destinations), []

    def after(units: list[Unit]) -> list[Room] | None:
        changed = list(room)
        for unit in units:
            for index, freed in unit.frees.items():
                changed[index] = changed[index].plus(freed)
        for unit in units:
            for index, cards in destinations[unit].items():
                need = unit.layouts[0][0].need._replace(cards=cards)
                if not changed[index].covers(need):
                    return None
                changed[index] = changed[index].minus(need)
        return changed

    while left:
        step = next(([unit] for unit in left if after([unit])), left)
        room = after(step) or room
        steps.append(step)
        left = [unit for unit in left if unit not in step]
    return steps


def _move(holder: Holder, destination: dict[str, int], step: int, now_s: int) -> Move:
    job = holder.entry.job
    serving = job.job_class == JobClass.SERVING
    return Move(
        job_id=job.id,
        started_at_s=holder.started_at_s,
        source={spot.node_id: spot.parts for spot in holder.spots},
        destination=destination,
        step=step,
        lost_s=lost_s(job, now_s - holder.started_at_s),
        funded=holder.funded,
        protected_until_s=holder.funded_at_s + holder.entry.hold_s
        if holder.level == PROTECTED and not serving
        else None,
        checkpoints=job.checkpoints,
        serving=serving,
    )
