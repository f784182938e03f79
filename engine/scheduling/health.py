"""Which cards may take new work, and which cordons to set or lift."""

from collections import Counter
from dataclasses import dataclass, field

from engine.actions import Action, ActionKind, Cordon, Uncordon
from engine.cluster import NodeStatus
from engine.policy import Policy
from engine.snapshot import Snapshot

# One node of a small cluster is more than the usual cap, and the scheduler would go on using its sick cards.
FIRST_CORDON_CAP = 0.25


@dataclass(slots=True)
class HealthPlan:
    actions: list[Action] = field(default_factory=list)
    unusable: dict[str, set[int]] = field(default_factory=dict)  # Cards by node, once the actions are applied.
    emptying: list[str] = field(default_factory=list)
    over_cap: list[str] = field(default_factory=list)


def plan_health(snapshot: Snapshot, policy: Policy) -> HealthPlan:
    plan = HealthPlan()
    installed: Counter[str] = Counter()
    for node in snapshot.nodes:
        installed[node.cluster] += node.cards
    affected = sorted((n for n in snapshot.nodes if n.sick_cards or n.cordoned_cards), key=lambda node: node.id)
    wanted: dict[str, set[int]] = {}
    standing: dict[str, set[int]] = {}
    cordoned: Counter[str] = Counter()
    for node in affected:
        whole = node.sick_cards and not snapshot.cordons_single_cards
        wanted[node.id] = set(range(node.cards) if whole else node.sick_cards)
        standing[node.id] = set(node.cordoned_cards)
        recovered = standing[node.id] - wanted[node.id]
        if recovered and ActionKind.UNCORDON in snapshot.supported_actions:
            plan.actions.append(Uncordon(node_id=node.id, cards=tuple(sorted(recovered))))
            standing[node.id] -= recovered
        cordoned[node.cluster] += len(standing[node.id])
    for node in affected:
        new = wanted[node.id] - standing[node.id]
        if new and node.status != NodeStatus.DOWN and ActionKind.CORDON in snapshot.supported_actions:
            cap = policy.cordon_cap
            if cap and not cordoned[node.cluster]:
                cap = max(cap, FIRST_CORDON_CAP)
            if cordoned[node.cluster] + len(new) > cap * installed[node.cluster]:
                plan.over_cap.append(node.id)
            else:
                cordoned[node.cluster] += len(new)
                standing[node.id] |= new
                whole_node = len(standing[node.id]) >= node.cards
                plan.actions.append(Cordon(node_id=node.id, cards=tuple(sorted(new)), whole_node=whole_node))
        plan.unusable[node.id] = standing[node.id] | set(node.sick_cards)
        if len(standing[node.id]) >= node.cards:
            plan.emptying.append(node.id)
    return plan
