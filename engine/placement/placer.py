"""The interface of a placement policy, and the index that lets one rescore only what changed."""

from abc import ABC, abstractmethod
from bisect import insort
from typing import Any

from engine.placement.board import Board, Choice, Room
from engine.placement.demand import Demand, Mix, per_node
from engine.placement.tuning import Tuning

MAX_RANKINGS = 2_000


class Placer(ABC):
    def __init__(self, board: Board, mix: Mix, tuning: Tuning) -> None:
        self.board = board
        self.mix = per_node(mix, board.largest)
        self.tuning = tuning

    @abstractmethod
    def choose(self, demand: Demand, allowed: int) -> Choice | None:
        """A node of the mask `allowed`. None only if the demand fits on none of them."""


class _Ranking:
    """The rooms that fit one demand, by cost. Rooms that no node is in any longer are dropped when they are met."""

    __slots__ = ("by_cost", "costs", "seen", "size")

    def __init__(self) -> None:
        self.costs: list[Any] = []
        self.by_cost: dict[Any, dict[Room, int]] = {}
        self.seen = self.size = 0

    def sweep(self) -> None:
        kept = ((cost, {room: hole for room, hole in self.by_cost[cost].items() if room.mask}) for cost in self.costs)
        self.by_cost = {cost: rooms for cost, rooms in kept if rooms}
        self.costs = list(self.by_cost)
        self.size = sum(map(len, self.by_cost.values()))


class RankingPlacer(Placer):
    """For a cost that depends on one node alone. It gives the answer that scoring every node would."""

    def __init__(self, board: Board, mix: Mix, tuning: Tuning) -> None:
        super().__init__(board, mix, tuning)
        self._rankings: dict[Demand, _Ranking] = {}

    @abstractmethod
    def score(self, room: Room, demand: Demand) -> tuple[Any, int]:
        """The cost, of which less is better, and the hole to take. The demand fits."""

    def choose(self, demand: Demand, allowed: int) -> Choice | None:
        ranking = self._up_to_date(demand)
        costs, by_cost, position = ranking.costs, ranking.by_cost, 0
        while position < len(costs):
            rooms, mask = by_cost[costs[position]], 0
            for room in list(rooms):
                if room.mask:
                    mask |= room.mask
                else:
                    del rooms[room]
                    ranking.size -= 1
            if mask & allowed:
                index = self.board.first(mask & allowed)
                return index, rooms[self.board.room_of[index]]
            if mask:
                position += 1
            else:
                del by_cost[costs.pop(position)]
        return None

    def _up_to_date(self, demand: Demand) -> _Ranking:
        ranking, board = self._rankings.get(demand), self.board
        if ranking is None:
            if len(self._rankings) >= MAX_RANKINGS:
                self._rankings.clear()
            ranking = self._rankings[demand] = _Ranking()
        elif ranking.size > 4 * len(board.rooms) + 64:
            ranking.sweep()
        by_cost, score, may_fit = ranking.by_cost, self.score, board.may_fit(demand)
        for room in board.newer_than(ranking.seen):
            if room.mask & may_fit and room.fits(demand):
                cost, hole = score(room, demand)
                if cost in by_cost:
                    by_cost[cost][room] = hole
                else:
                    by_cost[cost] = {room: hole}
                    insort(ranking.costs, cost)
                ranking.size += 1
        ranking.seen = board.serial
        return ranking
