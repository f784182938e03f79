"""Placement as far as Slurm allows: of the nodes that fit a job, it tries those of least weight first."""

from collections.abc import Iterator

from engine.placement.node_order import node_ranks
from engine.placement.policies import PLACERS
from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.slurm.kinds import Kind, Rule
from scheduler_bridge.backends.slurm.planning.context import Context
from scheduler_bridge.backends.slurm.programs import is_plain

# Above Slurm's default of 1, so that jobs without GPUs still try the other nodes first.
STEP = 10
NOT_ASKED = "Slurm chooses each job's nodes. Connect with --node-weights to have gpufolio set the order it tries."
LIMITS = "Only as an order of node kinds. Slurm chooses each job's nodes and cards."


def weight_changes(context: Context) -> Iterator[Change]:
    if not context.connection.node_weights:
        yield from restoring_changes(context.notes.found_weights, "Node weights are turned off.")
        return
    snapshot, policy = context.snapshot, context.policy
    weights = {node.name: node.weight for node in context.site.nodes if is_plain(node.name)}
    nodes = [node for node in snapshot.nodes if node.id in weights]
    context.remarks[Rule.PLACEMENT] = LIMITS
    for name, rank in node_ranks(nodes, PLACERS[policy.placement], snapshot.mix, policy.tuning).items():
        if weights[name] != STEP * rank:
            yield Change(
                kind=Kind.NODE_WEIGHT,
                text=f"Set the weight of node {name} to {STEP * rank}",
                reason=f"Its kind is number {rank} in the order of {policy.placement}.",
                rule=Rule.PLACEMENT,
                data={"node_id": name, "weight": STEP * rank},
            )


def restoring_changes(found: dict[str, int], reason: str) -> Iterator[Change]:
    for name, weight in found.items():
        data = {"node_id": name, "weight": weight, "restores": True}
        yield Change(
            kind=Kind.NODE_WEIGHT, text=f"Put the weight of node {name} back to {weight}", reason=reason, data=data
        )
