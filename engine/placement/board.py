"""What is free on each node. Nodes with the same free resources share one `Room`, which is scored once.

Sets of nodes are bit masks. Every answer depends on the state alone, never on how it came about.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import mul
from typing import NamedTuple

from engine.placement.demand import Demand
from engine.units import CARD

Cards = tuple[int, ...]  # The free parts of each healthy card, in rising order.
Choice = tuple[int, int]  # A node's index, and the free parts of the card or cards to take there.
_STEPS = 10  # The index tells holes apart to a tenth of a card.


class Host(NamedTuple):
    """What never changes about a node."""

    model: str
    size: int  # Installed cards.
    domain: object = None  # Nodes with none are in no domain.


class Room:
    __slots__ = (
        "cards",
        "cpu",
        "free",
        "idle",
        "mask",
        "memory",
        "model",
        "serial",
        "size",
        "squares",
        "step",
        "whole",
        "worth",
    )

    def __init__(self, serial: int, model: str, size: int, cpu: float, memory: float, cards: Cards) -> None:
        self.serial, self.model, self.size = serial, model, size
        self.cpu, self.memory, self.cards = cpu, memory, cards
        self.mask = 0  # The nodes in this state. Once the last has left, the object is not reused.
        self.free = sum(cards)
        self.squares = sum(map(mul, cards, cards))
        self.whole = cards.count(CARD)
        self.idle = self.whole == size > 0
        self.step = _step(self.whole, cards[-1]) if cards else 0
        self.worth: float | None = None  # Kept here by the policy that scores it.

    def fits(self, demand: Demand) -> bool:
        cards, parts, cpu, memory, models, joins = demand
        if cpu > self.cpu or memory > self.memory or (models and self.model not in models):
            return False
        if not cards or parts == CARD:
            return self.whole >= cards
        return bool(self.holes(demand)) if joins else bool(self.cards) and self.cards[-1] >= parts

    def holes(self, demand: Demand) -> list[int]:
        """The different cards that the demand could take, by their free parts, the fullest first."""
        if not demand.cards or demand.parts == CARD:
            return [CARD]
        return [free for free in dict.fromkeys(self.cards) if demand.parts <= free <= CARD - demand.joins]


def after(cards: Cards, count: int, parts: int, hole: int) -> Cards:
    """The cards once `count` of those with `hole` free have given up `parts`."""
    if not count:
        return cards
    first = cards.index(hole)
    return tuple(sorted((*cards[:first], *[hole - parts] * count, *cards[first + count :])))


class Board:
    """Starts with nothing free: `put` each node."""

    def __init__(self, hosts: Sequence[Host]) -> None:
        self.hosts = hosts
        self.everything = (1 << len(hosts)) - 1
        self.largest = max((host.size for host in hosts), default=0)
        self.rooms: dict[tuple[str, int, float, float, Cards], Room] = {}  # The newest last.
        self.serial = 0
        self.room_of = [Room(0, host.model, host.size, 0, 0, ()) for host in hosts]
        self.of_model: dict[str, int] = defaultdict(int)
        self.installed: Counter[str] = Counter()
        self.cards = self.free = self.free_squares = self.whole = self.idle_nodes = 0  # Of healthy cards.
        self._at_least = [self.everything] + [0] * (_STEPS + self.largest)
        self._domains: dict[object, int] = defaultdict(int)
        for index, host in enumerate(hosts):
            self.of_model[host.model] |= 1 << index
            self.installed[host.model] += host.size
            if host.domain:
                self._domains[host.domain] |= 1 << index
        self._idle_in: Counter[object] = Counter()
        # Nodes by how many nodes of their domain are idle.
        self._by_idle = [0] * (1 + max((mask.bit_count() for mask in self._domains.values()), default=0))
        self._by_idle[0] = self.everything

    def put(self, index: int, cpu: float, memory: float, cards: Cards) -> None:
        host, old, bit = self.hosts[index], self.room_of[index], 1 << index
        key = (host.model, host.size, cpu, memory, cards)
        new = self.rooms.get(key)
        if new is old:
            return
        if new is None:
            self.serial += 1
            new = self.rooms[key] = Room(self.serial, *key)
        new.mask |= bit
        self.room_of[index] = new
        if old.mask:
            old.mask ^= bit
            if not old.mask:
                del self.rooms[old.model, old.size, old.cpu, old.memory, old.cards]
        self.cards += len(cards) - len(old.cards)
        self.free += new.free - old.free
        self.free_squares += new.squares - old.squares
        self.whole += new.whole - old.whole
        for step in range(old.step + 1, new.step + 1) if old.step < new.step else range(new.step + 1, old.step + 1):
            self._at_least[step] ^= bit
        if change := new.idle - old.idle:
            self.idle_nodes += change
            if host.domain:
                self._by_idle[self._idle_in[host.domain]] ^= self._domains[host.domain]
                self._idle_in[host.domain] += change
                self._by_idle[self._idle_in[host.domain]] ^= self._domains[host.domain]

    def newer_than(self, serial: int) -> Iterator[Room]:
        for room in reversed(self.rooms.values()):
            if room.serial <= serial:
                return
            yield room

    def first(self, mask: int) -> int:
        """Among equals, a node of the domain with the fewest idle nodes, which keeps other domains whole."""
        for nodes in self._by_idle:
            if found := nodes & mask:
                return (found & -found).bit_length() - 1
        raise ValueError("There is no node to choose from.")

    def may_fit(self, demand: Demand) -> int:
        """A quick test on cards and models. It leaves out no node that fits."""
        if demand.cards > self.largest:
            return 0
        step = _step(demand.cards if demand.parts == CARD else 0, demand.parts) if demand.cards else 0
        if demand.models:
            return self._at_least[step] & sum(self.of_model.get(model, 0) for model in set(demand.models))
        return self._at_least[step]

    def roomiest(self, mask: int) -> int:
        """Those of the mask with the most whole cards free, or else with the largest holes."""
        for nodes in reversed(self._at_least):
            if found := nodes & mask:
                return found
        return 0

    def tightest(self, mask: int) -> int:
        for nodes in self._at_least:
            if found := mask & ~nodes:
                return found
        return 0

    def load(self) -> float:
        """The mean share of a healthy card that is held."""
        return 1 - self.free / (self.cards * CARD) if self.cards else 1

    def spread(self, taken: int = 0, squares: int = 0) -> float:
        """The standard deviation of load over cards, if free parts fell by `taken` and their squares by `squares`."""
        count = self.cards or 1
        return max(0, (self.free_squares - squares) * count - (self.free - taken) ** 2) ** 0.5 / (count * CARD)


def _step(whole: int, largest_hole: int) -> int:
    return _STEPS - 1 + whole if whole else largest_hole * _STEPS // CARD
