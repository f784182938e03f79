"""The baselines: random, best-fit and Min-Power."""

from engine.placement.board import Choice, Room
from engine.placement.demand import Demand
from engine.placement.placer import Placer, RankingPlacer
from engine.placement.sampling import Sampler


class AtRandom(Placer):
    def choose(self, demand: Demand, allowed: int) -> Choice | None:
        sampler = Sampler(self.board, demand, allowed)
        if (index := sampler.draw()) is None:
            return None
        holes = self.board.room_of[index].holes(demand)
        return index, holes[sampler.roll(len(holes))]


class BestFit(RankingPlacer):
    """The node with the least GPU free, then with the least CPU, and its fullest card."""

    def score(self, room: Room, demand: Demand) -> tuple[object, int]:
        return (room.free, room.cpu), room.holes(demand)[0]


class MinPower(BestFit):
    """The model that adds the fewest watts, and best-fit among those."""

    def score(self, room: Room, demand: Demand) -> tuple[object, int]:
        fit, hole = super().score(room, demand)
        return (self.tuning.physics.of(room.model).load_w if demand.cards else 0, fit), hole
