"""Draws nodes that fit. The draws follow from the state, so the same snapshot gives the same decision."""

from engine.placement.board import Board
from engine.placement.demand import Demand

_MULTIPLIER, _WORD = 6364136223846793005, (1 << 64) - 1


class Sampler:
    """Hands out each node at most once."""

    def __init__(self, board: Board, demand: Demand, allowed: int) -> None:
        self._board, self._demand = board, demand
        self.left = allowed & board.may_fit(demand)
        self._state = hash((board.free, board.free_squares, demand.cards, demand.parts, int(demand.cpu)))

    def roll(self, sides: int) -> int:
        self._state = (self._state * _MULTIPLIER + 1) & _WORD
        return (self._state >> 32) % sides

    def draw(self, among: int = -1) -> int | None:
        """The next node that fits, going round from a random place."""
        rooms = self._board.room_of
        while mask := self.left & among:
            start = self.roll(len(rooms))
            onward = mask >> start
            index = start + (onward & -onward).bit_length() - 1 if onward else (mask & -mask).bit_length() - 1
            if rooms[index].fits(self._demand):
                self.left ^= 1 << index
                return index
            self.left &= ~rooms[index].mask
        return None
