"""How far a plan has come, and whether the rest of it still holds."""

from collections.abc import Collection
from dataclasses import replace
from enum import StrEnum

from engine.actions import Cause
from engine.cluster import Spot
from engine.jobs import Job
from engine.policy import Policy
from engine.repacking.costs import lost_s
from engine.repacking.plan import Places, Plan
from engine.scheduling.entries import Entry
from engine.scheduling.loading import load
from engine.scheduling.machines import lowest_bits
from engine.scheduling.order import is_funded
from engine.scheduling.placement import find_free
from engine.scheduling.state import State
from engine.snapshot import Snapshot
from engine.units import CARD, HOUR_S

# A job that does not checkpoint loses more by the minute. A plan is stale once both of these are passed.
COST_GROWTH = 1.5
COST_GROWTH_S = HOUR_S


class Stage(StrEnum):
    UNMOVED = "not moved"
    STOPPING = "stopping"
    STOPPED = "stopped"
    MOVED = "running again"
    GONE = "ended"


def stages(plan: Plan, snapshot: Snapshot, told: Collection[str]) -> dict[str, Stage]:
    """By job. `told` lists those that this repack has told to stop."""
    started = {run.job.id: run.started_at_s for run in snapshot.running}
    waiting = {job.id for job in snapshot.waiting}
    found = {}
    for move in plan.moves:
        if started.get(move.job_id) == move.started_at_s:
            found[move.job_id] = Stage.STOPPING if move.job_id in told else Stage.UNMOVED
        elif move.job_id in started:
            found[move.job_id] = Stage.MOVED
        else:
            found[move.job_id] = Stage.STOPPED if move.job_id in waiting else Stage.GONE
    return found


def objection(plan: Plan, snapshot: Snapshot, policy: Policy, told: Collection[str] = ()) -> str:
    """Why the rest of the plan should not be carried out; or nothing. It names no job, as all involved may read it."""
    stage = stages(plan, snapshot, told)
    noticed = {notice.job_id for notice in snapshot.memory.notices}
    runs = {run.job.id: run for run in snapshot.running}
    target = next((job for job in snapshot.waiting if job.id == plan.job_id), None)
    if plan.job_id and target is None:
        return "The job that it is for no longer waits."
    if target and target.request != plan.request:
        return "The job that it is for now asks for something else."
    for move in plan.moves:
        if move.job_id in told or stage[move.job_id] == Stage.GONE:
            continue
        if stage[move.job_id] != Stage.UNMOVED or move.job_id in noticed:
            return "A job that it would move has been stopped for another reason."
        run = runs[move.job_id]
        if not run.job.requeueable or run.job.unstoppable:
            return "A job that it would move can no longer be requeued."
        losing_s = lost_s(run.job, snapshot.now_s - run.started_at_s)
        if not told and losing_s > max(move.lost_s * COST_GROWTH, move.lost_s + COST_GROWTH_S):
            return "A job that it would move would now lose far more work than was proposed."
    if target and (why := obstacle(target, snapshot, policy)):
        return why
    return "" if _fits(plan, snapshot, policy, stage) else "The cards that it needs are no longer free and healthy."


def obstacle(job: Job, snapshot: Snapshot, policy: Policy) -> str:
    """Why the waiting job could not start even on a cleared block; or nothing. A repack overrides no budget."""
    bearing = {job.id, *(promise.job_id for promise in snapshot.memory.promises)}  # The rest of the queue has no say.
    state = load(replace(snapshot, waiting=tuple(other for other in snapshot.waiting if other.id in bearing)), policy)
    entry = state.waiting[job.id]
    if not entry.shape.layouts:
        return "The job would not fit even on an empty cluster."
    if not entry.ready:
        return "The job is held, or waits for something other than cards."
    if job.id in state.promises:
        return "Cards are being cleared for the job already."
    over_cap = entry.serving_cap and entry.account.serving_parts + entry.shape.parts > entry.serving_cap
    if over_cap or not entry.account.within_cap(entry.shape.parts):
        return "The job would take its project over a cap."
    if not (is_funded(state, entry) or entry.account.borrows or entry.shape.unfunded):
        return "The job's project has no budget for it."
    return ""


def place(state: State, entry: Entry, where: Places, funded: bool) -> bool:
    """Start the job on exactly these nodes, if they have room."""
    hardware, request = state.hardware, entry.shape.request
    if not entry.ready or any(name not in hardware.by_id for name in where):
        return False
    machines = {hardware.by_id[name]: -(-parts // CARD) for name, parts in where.items()}
    if len(machines) == 1:
        places = find_free(hardware, state.placer, entry.shape, next(iter(machines)).bit)
    elif all(
        machine.free.bit_count() >= cards
        and machine.cpus >= request.cpus_per_node
        and machine.memory_gib >= request.memory_gib_per_node
        for machine, cards in machines.items()
    ):
        places = [(machine, lowest_bits(machine.free, cards)) for machine, cards in machines.items()]
    else:
        places = None
    if places:
        state.start(entry, places, funded, Cause.REPACK)
    return bool(places)


def after(plan: Plan, snapshot: Snapshot) -> Snapshot:
    """The cluster once the moves are made, with the block still empty."""
    moved = {move.job_id: tuple(Spot(*item) for item in move.destination.items()) for move in plan.moves}
    return replace(snapshot, running=tuple(replace(r, spots=moved.get(r.job.id, r.spots)) for r in snapshot.running))


def _fits(plan: Plan, snapshot: Snapshot, policy: Policy, stage: dict[str, Stage]) -> bool:
    leaving = {job_id for job_id, now in stage.items() if now in (Stage.UNMOVED, Stage.STOPPING)}
    stand_in = () if plan.job_id else (Job(id="", project_id="", request=plan.request, submit_s=0),)
    state = load(
        replace(
            snapshot,
            running=tuple(run for run in snapshot.running if run.job.id not in leaving),
            waiting=(*snapshot.waiting, *stand_in, *(run.job for run in snapshot.running if run.job.id in leaving)),
        ),
        policy,
    )
    places = [(move.job_id, move.destination) for move in plan.moves if move.job_id in state.waiting]
    return all(
        place(state, state.waiting[job_id], where, False) for job_id, where in [(plan.job_id, plan.block), *places]
    )
