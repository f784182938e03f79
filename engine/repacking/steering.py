"""Carries an approved plan out, one cycle at a time, beside the ordinary decision.

The plan's nodes are held by showing them to the scheduler as taken, in this cycle only. Nothing is cordoned, so when
the repack ends, for whatever reason, there is nothing to undo.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

from engine.actions import Cause, Preempt, Start
from engine.cluster import Request, Spot
from engine.decide import decide
from engine.decision import Decision, Waiting
from engine.jobs import Job, Run
from engine.memory import Notice
from engine.policy import Policy
from engine.reasons import Reason, ReasonCode
from engine.repacking.plan import Plan
from engine.repacking.progress import Stage, place, stages
from engine.scheduling.loading import load
from engine.scheduling.order import is_funded
from engine.snapshot import Snapshot
from engine.units import CARD

CLEARING = Reason(code=ReasonCode.RESERVATION, text="An approved repack is clearing cards for it.")
MOVING = Reason(code=ReasonCode.RESERVATION, text="An approved repack is moving it to other cards.")


@dataclass(frozen=True, slots=True, kw_only=True)
class Orders:
    """What a repack wants in this cycle."""

    held_nodes: tuple[str, ...]
    places: Mapping[str, tuple[str, ...]]  # The nodes that the plan gives each of its jobs.
    target_id: str  # The job for which the block is held, if any.
    moving: tuple[str, ...]  # Jobs told to stop, now or before, that do not yet run again.
    stops: tuple[Preempt, ...] = ()
    starts: tuple[Start, ...] = ()

    @property
    def job_ids(self) -> set[str]:
        return {self.target_id, *self.moving} - {""}


def next_orders(plan: Plan, snapshot: Snapshot, policy: Policy, told: Collection[str], *, giving_up: bool) -> Orders:
    """When giving up, no further job is stopped, and one that was stopped goes on wherever the plan leaves it room."""
    stage, state = stages(plan, snapshot, told), load(snapshot, policy)
    state.actions.clear()
    moving = [
        move for move in plan.moves if move.job_id in told and stage[move.job_id] in (Stage.STOPPING, Stage.STOPPED)
    ]
    for move in list(moving):
        if stage[move.job_id] == Stage.STOPPED:
            entry = state.waiting[move.job_id]
            choices = (move.destination, move.source) if giving_up else (move.destination,)
            if not any(place(state, entry, where, move.funded) for where in choices) and giving_up:
                moving.remove(move)  # It waits in the queue, with the place that its age gives it.
    unmoved = [move for move in plan.moves if stage[move.job_id] == Stage.UNMOVED]
    stops = []
    if unmoved and not giving_up and all(move.step == unmoved[0].step for move in moving):
        deadline_s = snapshot.now_s + policy.grace_s
        stops = [
            Preempt(
                job_id=move.job_id,
                for_job_id=plan.job_id or None,
                deadline_s=deadline_s,
                requeue=True,
                cause=Cause.REPACK,
            )
            for move in unmoved
            if move.step == unmoved[0].step
        ]
    if not (unmoved or moving or giving_up) and (target := state.waiting.get(plan.job_id)):
        block = sum(state.hardware.by_id[name].bit for name in plan.block if name in state.hardware.by_id)
        place(state, target, plan.block, is_funded(state, target.on(block)))
    return Orders(
        held_nodes=tuple(plan.node_ids),
        places={plan.job_id: tuple(plan.block)} | {move.job_id: tuple(move.destination) for move in plan.moves},
        target_id="" if giving_up else plan.job_id,
        moving=(*(move.job_id for move in moving), *(stop.job_id for stop in stops)),
        stops=tuple(stops),
        starts=tuple(action for action in state.actions if isinstance(action, Start)),
    )


def decide_around(
    orders: Orders, snapshot: Snapshot, policy: Policy, out_of_time: Callable[[], bool] | None = None
) -> Decision:
    """The decision for the rest of the cluster, with the repack's actions first."""
    holds = tuple(
        Run(
            job=Job(
                id=f"\0{node.id}", project_id="", request=Request(parts=node.cards * CARD), submit_s=snapshot.now_s
            ),
            spots=(Spot(node.id, node.cards * CARD, tuple(range(node.cards))),),
            started_at_s=snapshot.now_s,
            funded=True,
        )
        for node in snapshot.nodes
        if node.id in orders.held_nodes
    )
    ours = [job for job in snapshot.waiting if job.id in orders.job_ids]
    others = tuple(job for job in snapshot.waiting if job.id not in orders.job_ids)
    rest = decide(
        replace(snapshot, waiting=others, running=(*snapshot.running, *holds)), policy, out_of_time=out_of_time
    )
    starting, stopping = {start.job_id for start in orders.starts}, {stop.job_id for stop in orders.stops}
    waiting = (
        Waiting(
            job_id=job.id, funded=not job.wants_unfunded, reasons=(CLEARING if job.id == orders.target_id else MOVING,)
        )
        for job in ours
        if job.id not in starting
    )
    notices = (Notice(job_id=s.job_id, noticed_at_s=snapshot.now_s, deadline_s=s.deadline_s) for s in orders.stops)
    kept = (notice for notice in rest.memory.notices if notice.job_id not in stopping)
    return replace(
        rest,
        actions=(*orders.stops, *orders.starts, *rest.actions),
        queue=(*waiting, *rest.queue),
        memory=replace(rest.memory, notices=(*kept, *notices)),
    )
