"""Gradient-boosted trees that tell from a cluster's state whether jobs are about to find no room.

Training needs scikit-learn. The trees are then plain numbers, so placing jobs does not.
"""

from collections.abc import Sequence
from math import log
from typing import Any, NamedTuple, Self

from engine.placement.board import Board

TREES, DEPTH, LEARNING_RATE = 20, 3, 0.3
Features = tuple[float, float, float, float]
Tree = float | tuple[int, float, "Tree", "Tree"]  # A leaf, or a feature, its threshold, and the two sides.


def features(board: Board) -> Features:
    return board.load(), board.spread(), board.whole / (board.cards or 1), board.idle_nodes / (len(board.hosts) or 1)


class Predictor(NamedTuple):
    trees: tuple[Tree, ...]  # Their leaves add up to the log-odds.

    def expects_misfits(self, state: Features) -> bool:
        odds = 0.0
        for tree in self.trees:
            while isinstance(tree, tuple):
                tree = tree[2] if state[tree[0]] <= tree[1] else tree[3]
            odds += tree
        return odds > 0

    def to_json(self) -> list[Any]:
        return list(self.trees)

    @classmethod
    def from_json(cls, data: Sequence[Any]) -> Self:
        return cls(tuple(map(_tree_from, data)))


def train(states: Sequence[Features], misfits: Sequence[bool], seed: int) -> Predictor | None:
    """None if there is nothing to learn, since jobs always fitted or never did."""
    from sklearn.ensemble import GradientBoostingClassifier

    positives = sum(misfits)
    if positives in (0, len(misfits)):
        return None
    model = GradientBoostingClassifier(
        n_estimators=TREES, max_depth=DEPTH, learning_rate=LEARNING_RATE, random_state=seed % 2**32
    ).fit(states, misfits)
    prior = log(positives / (len(misfits) - positives))
    return Predictor((prior, *(_exported(stage.tree_, 0) for stage in model.estimators_[:, 0])))


def _exported(tree: Any, node: int) -> Tree:
    left, right = tree.children_left[node], tree.children_right[node]
    if left < 0:
        return LEARNING_RATE * float(tree.value[node][0][0])
    return int(tree.feature[node]), float(tree.threshold[node]), _exported(tree, left), _exported(tree, right)


def _tree_from(data: Any, depth: int = 0) -> Tree:
    if isinstance(data, int | float):
        return float(data)
    feature, threshold, left, right = data
    if feature not in range(4) or depth >= DEPTH:
        raise ValueError("the predictor has a tree that no search makes")
    return int(feature), float(threshold), _tree_from(left, depth + 1), _tree_from(right, depth + 1)
