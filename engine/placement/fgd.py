"""Fragmentation gradient descent (Weng et al., USENIX ATC 2023), exact and incremental.

A node's fragmentation is the free GPU that a job drawn from the mix could not use. It is kept in whole numbers,
as parts times jobs, so that this gives the very choices of the plain method.
"""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate
from math import exp

from engine.placement.board import Board, Room
from engine.placement.demand import Demand, Mix
from engine.placement.placer import RankingPlacer
from engine.placement.tuning import Tuning
from engine.units import CARD

_Users = tuple[list[int], list[int]]


def points(growth_in_cards: float) -> int:
    """The published score. Its rounding sends near-ties to the first node, which packs better than exact scores."""
    return int(100 / (1 + exp(min(growth_in_cards, 50))))


class _Workload:
    def __init__(self, mix: Mix, largest: int) -> None:
        self.jobs = sum(count for _, count in mix) or 1
        self._mix = [(demand, count) for demand, count in mix if 0 < demand.cards <= largest]
        self._largest = largest
        self._cpus = sorted({demand.cpu for demand, _ in self._mix})
        self._memories = sorted({demand.memory for demand, _ in self._mix})
        self.slices = sorted({demand.parts for demand, _ in self._mix if demand.parts < CARD})
        self._users: dict[tuple[str, int, int], _Users] = {}

    def users(self, model: str, cpu: float, memory: float) -> _Users:
        """How many jobs could run on such a node: slices by the rank of their size, and the rest by whole cards."""
        key = (model, bisect_right(self._cpus, cpu), bisect_right(self._memories, memory))
        if key not in self._users:
            slices, whole = [0] * (len(self.slices) + 1), [0] * (self._largest + 1)
            for demand, count in self._mix:
                if demand.cpu <= cpu and demand.memory <= memory and (not demand.models or model in demand.models):
                    if demand.parts < CARD:
                        slices[bisect_right(self.slices, demand.parts)] += count
                    else:
                        whole[demand.cards] += count
            self._users[key] = list(accumulate(slices)), list(accumulate(whole))
        return self._users[key]


_workload = lru_cache(maxsize=4)(_Workload)


class Fgd(RankingPlacer):
    def __init__(self, board: Board, mix: Mix, tuning: Tuning) -> None:
        super().__init__(board, mix, tuning)
        self._workload = _workload(self.mix, board.largest)
        self._usable_now = lru_cache(maxsize=2 * len(board.hosts))(self._usable_in)

    def score(self, room: Room, demand: Demand) -> tuple[int, int]:
        workload, (cards, parts, cpu, memory, _, _) = self._workload, demand
        sizes = workload.slices
        users = slices, whole = workload.users(room.model, room.cpu - cpu, room.memory - memory)
        # What the CPU and memory alone take away, less what is no longer free. Each hole adds its own loss.
        growth = self._usable_now(room) - self._usable(room, users) - cards * parts * workload.jobs
        best, best_hole = -1, CARD
        for hole in room.holes(demand):
            left = hole - parts
            lost = cards * (hole * slices[bisect_right(sizes, hole)] - left * slices[bisect_right(sizes, left)])
            if hole == CARD:
                lost += CARD * (room.whole * whole[room.whole] - (room.whole - cards) * whole[room.whole - cards])
            if (score := points((growth + lost) / (workload.jobs * CARD))) > best:
                best, best_hole = score, hole
        return -best, best_hole

    def _usable_in(self, room: Room) -> int:
        return self._usable(room, self._workload.users(room.model, room.cpu, room.memory))

    def _usable(self, room: Room, users: _Users) -> int:
        (slices, whole), sizes = users, self._workload.slices
        usable = room.whole * CARD * whole[room.whole]
        for free in room.cards:
            if free:
                usable += free * slices[bisect_right(sizes, free)]
        return usable
