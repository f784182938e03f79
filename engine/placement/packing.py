"""Fills a cluster with pods that arrive one by one and never leave, as the FGD paper does."""

from collections.abc import Sequence
from typing import NamedTuple

from engine.placement.board import Board, Choice, Host
from engine.placement.demand import Demand, Mix
from engine.placement.placer import Placer
from engine.placement.tuning import Tuning
from engine.units import CARD


class Server(NamedTuple):
    name: str
    model: str
    cards: int
    cpu: int
    memory: int


class Packer:
    def __init__(self, servers: Sequence[Server], placer: type[Placer], mix: Mix, tuning: Tuning) -> None:
        self.board = Board([Host(server.model, server.cards) for server in servers])
        self._free = [[CARD] * server.cards for server in servers]
        for index, server in enumerate(servers):
            self.board.put(index, server.cpu, server.memory, tuple(self._free[index]))
        self.placer = placer(self.board, mix, tuning)

    def place(self, demand: Demand) -> tuple[int, list[int]] | None:
        """The server's index and the cards taken there, or None if the pod fits nowhere."""
        choice = self.placer.choose(demand, self.board.everything)
        return None if choice is None else (choice[0], self._take(demand, choice))

    def _take(self, demand: Demand, choice: Choice) -> list[int]:
        index, hole = choice
        free, room = self._free[index], self.board.room_of[index]
        cards = [card for card, parts in enumerate(free) if parts == hole][: demand.cards]
        for card in cards:
            free[card] -= demand.parts
        self.board.put(index, room.cpu - demand.cpu, room.memory - demand.memory, tuple(sorted(free)))
        return cards
