"""Changes to one cluster's hardware, and the scenario that they make of a replay."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache

from engine.cluster import Node, Request
from engine.simulation.scenario import Rental, Scenario, TraceJob
from engine.snapshot import weight_of
from engine.tree import ANY_MODEL, Models, TreeNode


class Action(StrEnum):
    BUY = "buy"
    RENT = "rent"
    RETIRE = "retire"


class Named(StrEnum):
    """Which new models are open to a job that its model or partition ties to some of today's."""

    FASTER = "faster"  # Those at least as fast as the slowest that it can use today.
    ANY = "any"
    SAME = "same"  # None.


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    action: Action
    cards: int  # For a rental, the most at once.
    model: str
    node_cards: int | None = None  # Of each new node. None: as the cluster's nodes commonly have.
    after_s: int = 0  # For a rental, how long a job waits before it may use one.


def changed(scenario: Scenario, changes: Sequence[Change], named: Named) -> Scenario:
    """At most one change is a rental. Budgets grow and shrink with the supply that they can be spent on."""
    today = scenario.nodes
    kept, bought, rented, after_s = list(today), list[Node](), list[Node](), 0
    for number, change in enumerate(changes):
        if change.action == Action.RETIRE:
            kept = _without(kept, change)
        elif change.action == Action.BUY:
            bought += _new_nodes(today, change, number)
        else:
            rented, after_s = _new_nodes(today, change, number), change.after_s
    nodes = (*kept, *bought, *rented)
    at_first: dict[Request, Request] = {}
    when_overdue: dict[Request, Request] = {}
    for request in {trace.job.request for trace in scenario.jobs}:
        models = _open_models(request, today, scenario.speeds, named)
        own = usable_by(request, kept) + [node for node in bought if node.model in models]
        at_first[request] = _confined(request, own, nodes)
        if rented and rented[0].model in models:
            when_overdue[at_first[request]] = _confined(request, own + rented, nodes)

    @cache
    def growth(models: Models) -> float:
        before, after = (_supply(each, models, scenario.weights) for each in (today, nodes))
        return after / before if before else 1

    rental = Rental(node_ids=frozenset(node.id for node in rented), after_s=after_s, requests=when_overdue)
    return replace(
        scenario,
        nodes=nodes,
        jobs=tuple(_asking(trace, at_first[trace.job.request]) for trace in scenario.jobs),
        grants=tuple(replace(grant, amount=round(grant.amount * growth(grant.models))) for grant in scenario.grants),
        tree=tuple(_with_caps_grown(node, growth(ANY_MODEL)) for node in scenario.tree),
        rental=rental if rented else None,
    )


def usable_by(request: Request, nodes: Iterable[Node]) -> list[Node]:
    """By model and pool, which is all that a recorded job asks of one cluster's nodes."""
    models, pools = request.models, request.pools
    return [node for node in nodes if (not models or node.model in models) and (not pools or node.pool in pools)]


def _without(nodes: list[Node], change: Change) -> list[Node]:
    """The last nodes of the model go first, and the last to be touched may keep some cards."""
    left, kept = change.cards, []
    for node in sorted(nodes, key=lambda node: node.id, reverse=True):
        gone = min(left, node.cards) if node.model == change.model else 0
        left -= gone
        if gone < node.cards:
            kept.append(replace(node, cards=node.cards - gone))
    return kept[::-1]


def _new_nodes(today: Sequence[Node], change: Change, number: int) -> list[Node]:
    """Bought nodes join the largest pool of their like, so that one run can span old and new. Rented ones lie apart."""
    like = [node for node in today if node.model == change.model] or today
    sizes: Counter[int] = Counter()
    pools: Counter[str] = Counter()
    for node in like:
        sizes[node.cards] += node.cards
        pools[node.pool] += node.cards
    size, cluster = change.node_cards or sizes.most_common(1)[0][0], today[0].cluster
    pool = "~rented" if change.action == Action.RENT else pools.most_common(1)[0][0]
    return [
        Node(
            id=f"{cluster}/~{change.action}-{number}-{first:06}",
            cards=min(size, change.cards - first),
            model=change.model,
            cluster=cluster,
            pool=pool,
        )
        for first in range(0, change.cards, size)
    ]


def _open_models(request: Request, today: Sequence[Node], speeds: Mapping[str, float], named: Named) -> set[str]:
    """The models whose new nodes the job may use."""
    usable = usable_by(request, today)
    if named == Named.ANY or (not request.models and len(usable) == len(today)):
        return set(speeds)
    own = {node.model for node in usable}
    slowest = min(speeds[model] for model in own)
    faster = {model for model, speed in speeds.items() if speed >= slowest and named == Named.FASTER}
    return {*request.models, *own, *faster}


def _confined(request: Request, allowed: Sequence[Node], nodes: Sequence[Node]) -> Request:
    """The request that suits just these nodes. Opening a new model to a job must not open its old nodes too."""
    wider = replace(
        request,
        models=request.models and tuple(dict.fromkeys([*request.models, *(node.model for node in allowed)])),
        pools=request.pools and tuple(dict.fromkeys([*request.pools, *(node.pool for node in allowed)])),
    )
    ids = {node.id for node in allowed}
    return replace(wider, barred_nodes=tuple(node.id for node in usable_by(wider, nodes) if node.id not in ids))


def _asking(trace: TraceJob, request: Request) -> TraceJob:
    return trace if request == trace.job.request else replace(trace, job=replace(trace.job, request=request))


def _with_caps_grown(node: TreeNode, growth: float) -> TreeNode:
    """A member's cap is a part of the project's budget."""
    return replace(node, member_balances={user: round(left * growth) for user, left in node.member_balances.items()})


def _supply(nodes: Iterable[Node], models: Models, weights: Mapping[str, int]) -> int:
    return sum(node.cards * weight_of(node, weights) for node in nodes if not models or node.model_key in models)
