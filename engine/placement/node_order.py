"""A policy as a fixed order of nodes, for a scheduler that takes nothing finer."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from math import inf

from engine.cluster import Node
from engine.placement.board import Board, Host
from engine.placement.demand import Demand, Mix
from engine.placement.placer import Placer
from engine.placement.tuning import Tuning
from engine.units import CARD


def node_ranks(nodes: Iterable[Node], placer: type[Placer], mix: Mix, tuning: Tuning) -> dict[str, int]:
    """From 1 up: the order in which the commonest one-card job would open each kind of node on an empty cluster.

    Like nodes share a rank, so that the scheduler still packs among them. Load plays no part, so ranks seldom change.
    """
    kinds: dict[tuple[str, int, float, float], list[str]] = defaultdict(list)
    for node in nodes:
        kinds[node.model, node.cards, node.cpus or inf, node.memory_gib or inf].append(node.id)
    rows = [kind for kind in sorted(kinds) for _ in kinds[kind]]
    board = Board([Host(model, cards) for model, cards, *_ in rows])
    left = {kind: 1 << index for index, kind in enumerate(rows)}  # One node of each kind.
    for index, kind in enumerate(rows):
        board.put(index, kind[2], kind[3], (CARD,) * kind[1])
    # A cluster fills through the middle regime, and its weights are what an order can best stand for.
    policy = placer(board, mix, replace(tuning, weights=(tuning.weights[1],) * len(tuning.weights), predictor=None))
    usual = next((demand._replace(models=()) for demand, _ in mix if demand.cards == 1), Demand(1, CARD))
    order = []
    for demand in (usual, Demand(0, 0)):  # The second fits the nodes that the first does not.
        while choice := policy.choose(demand, sum(left.values())):
            order.append(rows[choice[0]])
            del left[order[-1]]
    return {name: rank for rank, kind in enumerate(order, 1) for name in kinds[kind]}
