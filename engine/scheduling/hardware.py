"""Who holds which card, indexed so that "does it fit?" costs a few integer operations.

A machine's bit follows the order of node ids, so every search gives the same answer whatever the history of the state.
"""

from collections.abc import Iterator

from engine.policy import Policy
from engine.scheduling.machines import PROTECTED, UNFUNDED, UNPROTECTED, Machine, Zone
from engine.scheduling.shapes import Shape
from engine.snapshot import Snapshot, weight_of
from engine.tree import UNIT_WEIGHT
from engine.units import CARD


class CardIndex:
    def __init__(self, snapshot: Snapshot, policy: Policy, unusable: dict[str, set[int]]) -> None:
        zones: dict[tuple[str, str, str], Zone] = {}
        self.machines: list[Machine] = []
        for index, node in enumerate(sorted(snapshot.nodes, key=lambda node: node.id)):
            zone = zones.setdefault((node.cluster, node.pool, node.model), Zone())
            weight = weight_of(node, snapshot.weights)
            self.machines.append(Machine(node, index, zone, weight, unusable.get(node.id, set())))
        self.zones = list(zones.values())
        self.by_id = {machine.node.id: machine for machine in self.machines}
        self.everything = (1 << len(self.machines)) - 1
        self.largest = max((node.cards for node in snapshot.nodes), default=0)
        # at_least[level][k]: the machines on which a search at that level could get k cards or more.
        self.at_least = [[self.everything] + [0] * (self.largest + 1) for _ in range(PROTECTED)]
        self.changed = 0  # Machines that placement has yet to look at again.
        self.sliced = 0  # Machines with a shared card.
        self.of_size = [0] * (self.largest + 1)
        self.supply = 0  # Healthy weighted parts.
        for machine in self.machines:
            healthy = machine.usable.bit_count()
            machine.zone.mask |= machine.bit
            machine.zone.protected += healthy  # `reindex` takes off what is within reach.
            machine.zone.protected_limit += healthy
            self.of_size[machine.node.cards] |= machine.bit
            self.supply += healthy * CARD * machine.weight // UNIT_WEIGHT
            self.reindex(machine)
        for zone in self.zones:
            zone.protected_limit -= policy.lane_cards(zone.protected_limit)

    def each(self, mask: int) -> Iterator[Machine]:
        machines = self.machines
        while mask:
            lowest = mask & -mask
            yield machines[lowest.bit_length() - 1]
            mask ^= lowest

    def roomiest_first(self, level: int, cards: int, mask: int) -> Iterator[Machine]:
        """The machines of the mask, by how many of these cards a search at that level could get."""
        for count in range(cards, -1, -1):
            if found := mask & self.at_least[level][count]:
                mask ^= found
                yield from self.each(found)

    def reindex(self, machine: Machine) -> None:
        held = funded = protected = sliced = 0
        for holder, cards in machine.holders.items():
            held |= cards
            sliced |= holder.slice_parts
            if holder.level != UNFUNDED:
                funded |= cards
                if holder.level == PROTECTED:
                    protected |= cards
        usable, bit, before = machine.usable, machine.bit, machine.room
        machine.free = usable & ~held
        room = [machine.free.bit_count(), (usable & ~funded).bit_count(), (usable & ~protected).bit_count()]
        for level, masks in enumerate(self.at_least):
            old, new = before[level], room[level]
            if old != new:
                for count in range(old + 1, new + 1) if old < new else range(new + 1, old + 1):
                    masks[count] ^= bit
        machine.zone.protected += before[UNPROTECTED] - room[UNPROTECTED]
        machine.room = room
        self.changed |= bit
        if sliced:
            self.sliced |= bit
        elif self.sliced:
            self.sliced &= ~bit

    def may_fit(self, shape: Shape, level: int, allowed: int) -> bool:
        """A quick test on card counts alone. False is final."""
        at_least = self.at_least[level]
        for layout in shape.layouts:
            for mask, cards, _, nodes in layout:
                if (at_least[cards] & mask & allowed).bit_count() < nodes:
                    break
            else:
                return True
        return bool(shape.slice_parts and self.sliced & shape.mask & allowed)

    def outside_reserve(self, shape: Shape) -> int:
        """The machines whose zone can protect such a job and still keep the lane's reserve."""
        cards = shape.cards
        mask = self.sliced if shape.slice_parts else 0  # Joining a shared card takes no further one.
        for zone in self.zones:
            if zone.protected + cards <= zone.protected_limit or not zone.protected:
                mask |= zone.mask
        return mask
