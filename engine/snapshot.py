"""The input of a decision."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from engine.actions import ActionKind
from engine.cluster import Node
from engine.forecasting.forecasts import Forecasts
from engine.jobs import Job, Run
from engine.memory import Memory
from engine.placement.demand import Mix
from engine.tree import UNIT_WEIGHT, Exemption, TreeNode


@dataclass(frozen=True, slots=True, kw_only=True)
class Snapshot:
    """One or several clusters, and the budget tree, at one moment. The order inside each tuple does not matter."""

    now_s: int
    nodes: tuple[Node, ...]
    tree: tuple[TreeNode, ...] = ()
    waiting: tuple[Job, ...] = ()
    running: tuple[Run, ...] = ()
    weights: Mapping[str, int] = field(default_factory=dict)  # See `weight_of`.
    exemptions: tuple[Exemption, ...] = ()
    mix: Mix = ()  # The shapes that the site asks for, which placement keeps room for.
    memory: Memory = field(default_factory=Memory)
    forecasts: Forecasts = field(default_factory=Forecasts)  # For the `planner` policy.
    supported_actions: frozenset[ActionKind] = frozenset(ActionKind)  # Starts are always decided.
    cordons_single_cards: bool = True  # If not, one sick card takes its node out.
    # The healthy weighted parts of the site's other clusters, by `Node.model_key`. See `engine.earmarks.spread`.
    supply_elsewhere: Mapping[str, float] = field(default_factory=dict)


def weight_of(node: Node, weights: Mapping[str, int]) -> int:
    """In thousandths. Weights are by model, or for one cluster by `cluster/model`. A model with none weighs 1,000."""
    return weights.get(f"{node.cluster}/{node.model}", weights.get(node.model, UNIT_WEIGHT))
