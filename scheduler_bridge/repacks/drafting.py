"""Works a repack out without storing it, so that a preview or an answer changes nothing."""

from dataclasses import replace
from math import ceil
from typing import Any

from common.errors import Conflict, Refused
from engine.advice.trial import Case, Trial
from engine.cluster import Request
from engine.fragmentation import Room
from engine.jobs import Job as EngineJob
from engine.policy import Policy
from engine.repacking.find import find_repack
from engine.repacking.plan import Plan
from engine.repacking.progress import after, obstacle
from engine.snapshot import Snapshot
from engine.units import CARD
from scheduler_bridge.backends import backend_for
from scheduler_bridge.models import Cluster, Job
from scheduler_bridge.repacks.models import Repack
from scheduler_bridge.state.fragmentation import offers_of
from scheduler_bridge.state.policy import policy_of
from scheduler_bridge.state.snapshots import build_snapshot
from scheduler_bridge.state.starts import starts_of
from scheduler_bridge.state.turns import in_turn


class NoRepack(Conflict):
    code = "no_repack"


def snapshot_of(cluster: Cluster) -> Snapshot:
    """As the control loop would see it."""
    snapshot = build_snapshot(cluster)
    if not cluster.backend:
        return replace(snapshot, supported_actions=frozenset())
    backend = backend_for(cluster)
    return replace(
        snapshot, supported_actions=backend.supported_actions, cordons_single_cards=backend.cordons_single_cards
    )


def draft_for_job(job: Job, trial: Trial | None = None) -> Repack:
    with in_turn(job.cluster):
        return _draft_for_job(job, trial)


def _draft_for_job(job: Job, trial: Trial | None) -> Repack:
    cluster = job.cluster
    case = trial.case if trial else Case(snapshot_of(cluster), policy_of(cluster), job.job_id)
    if job.state != "waiting" or all(waiting.id != job.job_id for waiting in case.snapshot.waiting):
        raise NoRepack(f"{job} is not waiting.")
    if why := obstacle(case.job, case.snapshot, case.policy):
        raise NoRepack(why)
    trial = trial or Trial(case)
    if trial.placed:
        raise NoRepack(f"{job} gets its cards without a repack.")
    repack = _draft(cluster, case.snapshot, case.policy, case.job)
    estimate = starts_of([job]).get(job.pk)
    repack.job, repack.place_in_line = job, job.place
    repack.likely_start_s = estimate.likely_s if estimate else None
    return repack


def draft_for_spec(cluster: Cluster, name: str, snapshot: Snapshot | None = None) -> Repack:
    offers = offers_of(cluster)
    offer = next((offer for offer in offers if offer.name.casefold() == name.strip().casefold()), None)
    if offer is None:
        known = ", ".join(offer.name for offer in offers) or "none"
        raise Refused(f'{cluster} has no spec "{name[:100]}". Its specs: {known}.', field="spec")
    with in_turn(cluster):
        repack = _draft(cluster, snapshot or snapshot_of(cluster), policy_of(cluster), offer.request)
    repack.spec = offer.name
    return repack


def _draft(cluster: Cluster, snapshot: Snapshot, policy: Policy, target: EngineJob | Request) -> Repack:
    request = target if isinstance(target, Request) else target.request
    room = Room(snapshot)
    before = room.fit(request)
    if before.free_parts < request.parts:
        raise NoRepack(
            f"A repack only gathers free cards: {before.free_parts // CARD} are free, of {request.cards} needed."
        )
    plan = find_repack(snapshot, policy, target) or find_repack(snapshot, policy, target, move_serving=True)
    if plan is None:
        raise NoRepack(
            "No set of moves was found that makes room: the jobs in the way cannot be requeued, or fit nowhere else."
        )
    if not plan.moves:
        raise NoRepack("There is room for it already, so no job needs to move.")
    return Repack(
        cluster=cluster,
        proposed_s=snapshot.now_s,
        plan_json=plan.to_json(),
        node_map=_node_map(plan, snapshot, room),
        free_parts=before.free_parts,
        deployable_before=before.deployable_parts,
        deployable_predicted=Room(after(plan, snapshot)).fit(request).deployable_parts,
    )


def _node_map(plan: Plan, snapshot: Snapshot, room: Room) -> list[dict[str, Any]]:
    """Each card is a word, or the number of the move that holds it. So the map names no job."""
    free, rows = room.free_cards(), []
    for node in sorted((node for node in snapshot.nodes if node.id in plan.node_ids), key=lambda node: node.id):
        sick = ["sick"] * len({*node.sick_cards, *node.cordoned_cards})
        leaving = _cards([move.source.get(node.id, 0) for move in plan.moves])
        arriving = _cards([move.destination.get(node.id, 0) for move in plan.moves])
        staying = ["occupied"] * (node.cards - free[node.id] - len(leaving) - len(sick))
        block = ["block"] * ceil(plan.block.get(node.id, 0) / CARD)
        sides = {"before": staying + leaving, "after": staying + arriving + block}
        padded = {
            side: [*held, *["free"] * (node.cards - len(held) - len(sick)), *sick] for side, held in sides.items()
        }
        rows.append({"node": node.id, "model": node.model} | {side: row[: node.cards] for side, row in padded.items()})
    return rows


def _cards(parts_by_move: list[int]) -> list[str]:
    """A shared card shows the first move on it."""
    cards, shared = [], 0
    for number, parts in enumerate(parts_by_move, 1):
        before, shared = shared, shared + parts % CARD
        cards += [str(number)] * (parts // CARD + ceil(shared / CARD) - ceil(before / CARD))
    return cards
