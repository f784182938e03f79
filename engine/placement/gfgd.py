"""Failure-aware placement: the score of GFGD, with fixed weights on every node or evolved ones on a few."""

from collections.abc import Iterable
from functools import cached_property, lru_cache

from engine.placement.board import Board, Cards, Choice, Room, after
from engine.placement.demand import Demand, Mix
from engine.placement.fgd import Fgd
from engine.placement.least_waste import LeastWaste
from engine.placement.physics import Physics
from engine.placement.placer import Placer
from engine.placement.predictor import features
from engine.placement.sampling import Sampler
from engine.placement.tuning import EQUAL, Tuning, Weights, regime_of
from engine.units import CARD

CANDIDATES = 8


@lru_cache(maxsize=100_000)
def _exposure(sensitivity: float, cards: Cards, count: int = 0, parts: int = 0, hole: int = 0) -> float:
    """Load times stress, summed over a node's cards: what hot cards put at risk, once `count` more are taken."""
    loads = [1 - free / CARD for free in after(cards, count, parts, hole)]
    stress = Physics(sensitivity=sensitivity).stress(loads)
    return sum(load * times for load, times in zip(loads, stress, strict=True))


class FixedWeights(Placer):
    """Scores every node, with equal weights."""

    def __init__(self, board: Board, mix: Mix, tuning: Tuning) -> None:
        super().__init__(board, mix, tuning)
        # Power and risk are relative to the cluster's average card, so that weights mean the same everywhere.
        models = {model: tuning.physics.of(model) for model in sorted(board.installed)}
        shares = {model: board.installed[model] / (board.installed.total() or 1) for model in models}
        mean_w = sum(shares[model] * card.load_w for model, card in models.items()) or 1
        mean_rate = sum(shares[model] / card.mtbf_h for model, card in models.items()) or 1
        self._power = {model: card.load_w / mean_w / CARD for model, card in models.items()}
        self._rate = {model: 1 / card.mtbf_h / mean_rate for model, card in models.items()}
        asked = sum(count * demand.cards * demand.parts for demand, count in self.mix) or 1
        self._large_share = {
            size: sum(count * d.cards * d.parts for d, count in self.mix if max(1, size // 2) < d.cards <= size) / asked
            for size in {host.size for host in board.hosts}
        }

    def choose(self, demand: Demand, allowed: int) -> Choice | None:
        board = self.board
        allowed &= board.may_fit(demand)
        rooms = (room for room in board.rooms.values() if room.mask & allowed and room.fits(demand))
        return self._best(demand, allowed, rooms, EQUAL)

    def _best(self, demand: Demand, allowed: int, rooms: Iterable[Room], weights: Weights) -> Choice | None:
        board, sensitivity = self.board, self.tuning.physics.sensitivity
        count, parts = demand.cards, demand.parts
        spread, scored = board.spread(), {}
        for room in rooms:
            rest = weights.power * self._power[room.model] * count * parts
            if room.idle:  # Outside the weights: whatever they are, whole nodes are kept for large jobs.
                rest += self._large_share[room.size] * (room.size - count * parts / CARD) / room.size
            exposure, rate, options = _exposure(sensitivity, room.cards), self._rate[room.model], []
            for hole in room.holes(demand):
                frag = board.cards * (board.spread(count * parts, count * parts * (2 * hole - parts)) - spread)
                risk = rate * (_exposure(sensitivity, room.cards, count, parts, hole) - exposure)
                options.append((round(weights.frag * frag + weights.risk * risk + rest, 6), room.free, hole))
            scored[room] = min(options)
        if not scored:
            return None
        best = min(scored.values())
        return board.first(allowed & sum(room.mask for room, score in scored.items() if score == best)), best[2]


class Gfgd(FixedWeights):
    """Scores `CANDIDATES` nodes, however large the cluster, with the weights of the present load."""

    def choose(self, demand: Demand, allowed: int) -> Choice | None:
        board, predictor = self.board, self.tuning.predictor
        if predictor and predictor.expects_misfits(features(board)):
            return self._packer.choose(demand, allowed)
        weights = self.tuning.weights[regime_of(board.load())]
        if weights is None:
            return self._reference.choose(demand, allowed)
        return self._best(demand, allowed, self._candidates(demand, allowed), weights)

    def _candidates(self, demand: Demand, allowed: int) -> set[Room]:
        """Three anchors, which are the emptiest node, the safest and the fullest, and the rest at random."""
        board, sampler = self.board, Sampler(self.board, demand, allowed)
        safest = next((nodes for nodes in self._safest_first if nodes & sampler.left), 0) & sampler.left
        anchors = (board.roomiest(sampler.left), board.roomiest(safest), board.tightest(sampler.left))
        drawn = [index for anchor in anchors if (index := sampler.draw(anchor)) is not None]
        while len(drawn) < CANDIDATES and (index := sampler.draw()) is not None:
            drawn.append(index)
        return {board.room_of[index] for index in drawn}

    @cached_property
    def _safest_first(self) -> list[int]:
        return [self.board.of_model[model] for model in sorted(self._rate, key=self._rate.__getitem__)]

    @cached_property
    def _reference(self) -> Placer:
        return Fgd(self.board, self.mix, self.tuning)

    @cached_property
    def _packer(self) -> Placer:
        return LeastWaste(self.board, self.mix, self.tuning)
