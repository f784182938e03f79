"""Machines, and the runs and promises that hold their cards. Sets of cards and of machines are bit masks."""

from collections.abc import Iterator
from functools import cache

from engine.cluster import Node, NodeStatus, Spot
from engine.scheduling.entries import Entry
from engine.tree import UNIT_WEIGHT
from engine.units import CARD

# How firmly a holder keeps its cards. A search at one level may take cards from that level and those below.
FREE, UNFUNDED, UNPROTECTED, PROTECTED = range(4)


def bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


@cache
def card_indexes(mask: int) -> tuple[int, ...]:
    return tuple(bits(mask))


def lowest_bits(mask: int, count: int) -> int:
    rest = mask
    for _ in range(count):
        rest &= rest - 1
    return mask ^ rest


class Zone:
    """Machines of one cluster, pool and model. A run stays inside one, and each has its own lane reserve."""

    __slots__ = ("mask", "protected", "protected_limit")

    def __init__(self) -> None:
        self.mask = 0
        self.protected = 0  # Usable cards that nothing can take.
        self.protected_limit = 0


class Machine:
    __slots__ = ("bit", "cpus", "free", "holders", "memory_gib", "node", "room", "usable", "weight", "zone")

    def __init__(self, node: Node, index: int, zone: Zone, weight: int, unusable: set[int]) -> None:
        self.node = node
        self.bit = 1 << index
        self.zone = zone
        self.weight = weight
        self.usable = 0
        if node.status == NodeStatus.UP:
            self.usable = (1 << node.cards) - 1
            for card in unusable:
                self.usable &= ~(1 << card)
        self.holders: dict[Holder, int] = {}  # To the cards that each holds here.
        self.free = 0
        self.room = [0, 0, 0]  # How many cards a search could get, by level.
        self.cpus = float("inf") if node.cpus is None else node.cpus  # What is left.
        self.memory_gib = float("inf") if node.memory_gib is None else node.memory_gib


Places = list[tuple[Machine, int]]  # Each machine with a mask of its cards.


class Holder:
    """A run, or a promise, on its cards."""

    __slots__ = (
        "deadline_s",
        "entry",
        "funded",
        "funded_at_s",
        "idle_since_s",
        "level",
        "mask",
        "noticed_at_s",
        "places",
        "promised",
        "rate",
        "slice_parts",
        "started_at_s",
    )

    def __init__(self, entry: Entry, places: Places, started_at_s: int, funded: bool) -> None:
        self.entry = entry
        self.places = places
        self.started_at_s = self.funded_at_s = started_at_s  # For a promise, when it is expected to start.
        self.funded = funded
        self.promised = False
        self.slice_parts = entry.shape.slice_parts
        self.level = UNFUNDED
        self.deadline_s: int | None = None  # Set once it is told to stop.
        self.noticed_at_s = 0
        self.idle_since_s: int | None = None
        self.mask = weighted = 0
        for machine, cards in places:
            self.mask |= machine.bit
            weighted += (self.slice_parts or cards.bit_count() * CARD) * machine.weight
        self.rate = weighted // UNIT_WEIGHT

    def occupy(self) -> None:
        """Take the cards, CPUs and memory. The machines must then be reindexed."""
        request = self.entry.job.request
        for machine, cards in self.places:
            machine.holders[self] = cards
            machine.cpus -= request.cpus_per_node
            machine.memory_gib -= request.memory_gib_per_node

    def vacate(self) -> None:
        request = self.entry.job.request
        for machine, _ in self.places:
            del machine.holders[self]
            machine.cpus += request.cpus_per_node
            machine.memory_gib += request.memory_gib_per_node

    @property
    def spots(self) -> tuple[Spot, ...]:
        spots = [
            Spot(machine.node.id, self.slice_parts or cards.bit_count() * CARD, card_indexes(cards))
            for machine, cards in self.places
        ]
        return tuple(spots)

    @property
    def protected_until_s(self) -> int:
        return self.funded_at_s + self.entry.protection_s
