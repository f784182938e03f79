"""For each reason, the same cluster without it."""

from collections.abc import Callable, Collection
from dataclasses import replace
from enum import StrEnum

from engine.actions import ActionKind
from engine.advice.trial import Case
from engine.cluster import NodeStatus
from engine.memory import Memory
from engine.policy import PolicyName
from engine.scheduling.loading import load
from engine.scheduling.machines import card_indexes
from engine.tree import ExemptionKind, TreeNode

PLENTY = 1 << 60
IMAGINED = "\0"  # In the id of a node or a project that does not exist.


class Lift(StrEnum):
    """They are applied in this order, since the later ones look at what the earlier ones left."""

    HOLD = "hold"
    DEPENDENCY = "dependency"
    SCHEDULER = "scheduler"
    QUOTA = "quota"
    HEALTH = "health"
    TOPOLOGY = "topology"
    RESERVATIONS = "reservations"
    QUEUE = "queue"
    RUNS = "runs"
    SHAPES = "shapes"


def without(case: Case, lifts: Collection[Lift]) -> Case:
    for lift in Lift:
        if lift in lifts:
            case = _LIFTS[lift](case)
    return case


def _no_quota(case: Case) -> Case:
    if case.policy.name == PolicyName.QUOTA and all(node.id != case.job.project_id for node in case.snapshot.tree):
        case = case.with_job(replace(case.job, project_id=IMAGINED))  # Unassigned has no share to raise.
        case = case.on(replace(case.snapshot, tree=(*case.snapshot.tree, TreeNode(id=IMAGINED))))
    snapshot, project_id = case.snapshot, case.job.project_id
    parents = {node.id: node.parent_id for node in snapshot.tree}
    path, step = set(), project_id if project_id in parents else None
    while step is not None and step not in path:
        path.add(step)
        step = parents.get(step)
    tree = []
    for node in snapshot.tree:
        if node.id in path:
            node = replace(node, balance=PLENTY, max_cards=None, allowed_pools=(), member_balances={})
            if case.policy.name == PolicyName.QUOTA:
                node = replace(node, entitlement=PLENTY)
        tree.append(node)
    exemptions = tuple(
        replace(e, cards=PLENTY) if e.kind == ExemptionKind.SERVING and e.project_id == project_id else e
        for e in snapshot.exemptions
    )
    return case.on(replace(snapshot, tree=tuple(tree), exemptions=exemptions))


def _all_healthy(case: Case) -> Case:
    nodes = tuple(replace(n, status=NodeStatus.UP, sick_cards=(), cordoned_cards=()) for n in case.snapshot.nodes)
    return case.on(replace(case.snapshot, nodes=nodes))


def _nothing_reserved(case: Case) -> Case:
    snapshot = case.snapshot
    # Jobs under an exception reserve whatever the policy says, so they lose it.
    exemptions = tuple(e for e in snapshot.exemptions if e.project_id == case.job.project_id)
    snapshot = replace(snapshot, memory=replace(snapshot.memory, reservations=()), exemptions=exemptions)
    return Case(snapshot, replace(case.policy, reservations=0, lane_reserve=0), case.job_id)


def _alone_in_line(case: Case) -> Case:
    return case.on(replace(case.snapshot, waiting=(case.job,), memory=Memory(notices=case.snapshot.memory.notices)))


def _free_cards_gathered(case: Case) -> Case:
    """The same number of free cards, on nodes of the job's own shape."""
    snapshot = case.snapshot
    state = load(replace(snapshot, waiting=(case.job,)), case.policy)
    shape, hardware = state.waiting[case.job_id].shape, state.hardware
    free = {machine.node.id: card_indexes(machine.free) for machine in hardware.each(shape.mask) if machine.free}
    spare = sum(map(len, free.values())) - shape.cards
    if spare < 0 or not shape.layouts:
        return case
    layout = shape.layouts[0]
    model = next(hardware.each(layout[0].mask)).node
    whole = replace(model, status=NodeStatus.UP, sick_cards=(), cordoned_cards=(), cpus=None, memory_gib=None)
    gathered = [
        replace(whole, id=f"{IMAGINED}{index}.{copy}", cards=max(piece.cards, layout[0].cards))
        for index, piece in enumerate(layout)
        for copy in range(piece.nodes)
    ]
    sizes = [piece.cards for piece in layout for _ in range(piece.nodes)]
    gathered = [replace(n, sick_cards=tuple(range(size, n.cards))) for n, size in zip(gathered, sizes, strict=True)]
    nodes, owed = [], shape.cards
    for node in snapshot.nodes:
        taken = free.get(node.id, ())[:owed]
        owed -= len(taken)
        sick = range(node.cards) if node.sick_cards and not snapshot.cordons_single_cards else node.sick_cards
        nodes.append(replace(node, sick_cards=(*sick, *taken)))
    return case.on(
        replace(
            snapshot,
            nodes=(*nodes, *gathered),
            cordons_single_cards=True,
            supported_actions=snapshot.supported_actions - {ActionKind.CORDON},
        )
    )


def _cards_not_held(case: Case) -> Case:
    """An empty twin takes each node's place. Ending the runs instead would lift caps and commitments as well."""
    twins = (replace(node, id=f"{IMAGINED}{IMAGINED}{node.id}") for node in case.snapshot.nodes)
    aside = (replace(node, cluster=IMAGINED, status=NodeStatus.DOWN) for node in case.snapshot.nodes)
    return case.on(replace(case.snapshot, nodes=(*aside, *twins)))


_LIFTS: dict[Lift, Callable[[Case], Case]] = {
    Lift.HOLD: lambda case: case.with_job(replace(case.job, held=False)),
    Lift.DEPENDENCY: lambda case: case.with_job(replace(case.job, awaits_dependency=False)),
    Lift.SCHEDULER: lambda case: case.with_job(replace(case.job, scheduler_reason="")),
    Lift.QUOTA: _no_quota,
    Lift.HEALTH: _all_healthy,
    Lift.TOPOLOGY: lambda case: case.with_job(replace(case.job, request=replace(case.job.request, same_domain=False))),
    Lift.RESERVATIONS: _nothing_reserved,
    Lift.QUEUE: _alone_in_line,
    Lift.SHAPES: _free_cards_gathered,
    Lift.RUNS: _cards_not_held,
}
