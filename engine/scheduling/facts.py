"""The numbers behind a job's reasons. They count cards and jobs, and name nothing of another project."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from engine.reasons import ReasonCode
from engine.scheduling.accounts import Account
from engine.scheduling.entries import FOREVER_S, Entry
from engine.scheduling.machines import FREE, PROTECTED, UNPROTECTED, Holder
from engine.scheduling.shapes import Shape
from engine.scheduling.state import State

Facts = dict[str, Any]

_SHAPE = ("cards", "model", "free_cards")
_HELD = ("healthy_cards", "protected_cards", "promised_cards", "protection_ends_s")
BEARING_ON = {
    ReasonCode.NO_MATCHING_SPEC: (
        "cards",
        "model",
        "suitable_cards",
        "cards_of_model",
        "largest_node",
        "largest_domain",
    ),
    ReasonCode.HEALTH: (*_SHAPE, "sick_cards"),
    ReasonCode.TOPOLOGY: (*_SHAPE, "most_in_one_domain"),
    ReasonCode.FRAGMENTATION: (*_SHAPE, "most_on_one_node", "cards_per_node", "nodes", "roomy_nodes"),
    ReasonCode.HIGHER_PRIORITY: (*_SHAPE, *_HELD),
    ReasonCode.HEAD_OF_LINE: _SHAPE,
    ReasonCode.RESERVATION: (*_SHAPE, "reserved_from_s"),
}


class Ahead(NamedTuple):
    """The jobs that stand before one in line."""

    jobs: int
    rivals: int  # Those that could start, on cards that it could use.
    own_rivals: int  # Of its own project.


def ahead_of_each(state: State, line: Sequence[Entry]) -> dict[Entry, Ahead]:
    zones = [zone.mask for zone in state.hardware.zones]
    reach = {mask: sum(zone for zone in zones if zone & mask) for mask in {entry.shape.mask for entry in line}}
    kinds = list(set(reach.values()))  # Jobs that can use the same zones are of one kind.
    kind_of = {mask: kinds.index(reached) for mask, reached in reach.items()}
    contested = [[index for index, other in enumerate(kinds) if other & kind] for kind in kinds]
    rivals, found = [0] * len(kinds), {}
    own_rivals: dict[Account, list[int]] = defaultdict(lambda: [0] * len(kinds))
    for jobs, entry in enumerate(line):
        kind, own = kind_of[entry.shape.mask], own_rivals[entry.account]
        found[entry] = Ahead(jobs, rivals[kind], own[kind])
        for other in contested[kind] if entry.ready else ():
            rivals[other] += 1
            own[other] += 1
    return found


class Census:
    """Counts on the nodes that suit a shape. A time of 0 means that there is none."""

    def __init__(self, state: State, starting: Collection[str]) -> None:
        """`starting` has the jobs that this cycle gave cards. Like the promised, they are not runs yet."""
        self._state = state
        self._promised = [*state.promises.values(), *(state.running[job_id] for job_id in starting)]
        self._by_mask: dict[int, Facts] = {}
        self._by_model: Counter[str] = Counter()
        self._domains: dict[str, int] = defaultdict(int)
        self._with_healthy: dict[int, int] = defaultdict(int)  # The machines with each number of healthy cards.
        for machine in state.hardware.machines:
            self._by_model[machine.node.model] += machine.node.cards
            self._domains[machine.node.domain or machine.node.id] |= machine.bit
            self._with_healthy[machine.usable.bit_count()] |= machine.bit
        self._protections = sorted(
            (holder.funded_at_s + holder.entry.hold_s, holder.mask)
            for job_id, holder in state.running.items()
            if holder.level == PROTECTED and holder.entry.protection_s < FOREVER_S and job_id not in starting
        )

    def facts(self, shape: Shape, code: ReasonCode) -> Facts:
        """Those that bear on this reason."""
        hardware, mask = self._state.hardware, shape.mask
        if mask not in self._by_mask:
            self._by_mask[mask] = self._count(mask)
        first = shape.layouts[0][0] if shape.layouts else None
        per_node = first.cards if first else shape.cards
        facts = self._by_mask[mask] | {
            "cards": shape.cards,
            "nodes": first.nodes if first else 0,
            "cards_per_node": per_node,
            "roomy_nodes": (hardware.at_least[FREE][per_node] & mask).bit_count() if first else 0,
            "cards_of_model": sum(self._by_model[model] for model in shape.request.models),
        }
        if shape.request.models:
            facts["model"] = " or ".join(shape.request.models)
        if code == ReasonCode.TOPOLOGY:
            facts["most_in_one_domain"] = max((self.room(FREE, mask & d) for d in self._domains.values()), default=0)
        if code == ReasonCode.NO_MATCHING_SPEC:
            facts["largest_domain"] = max((self._installed(mask & d) for d in self._domains.values()), default=0)
        return {name: facts[name] for name in BEARING_ON.get(code, ())}

    def room(self, level: int, mask: int) -> int:
        return sum((machines & mask).bit_count() for machines in self._state.hardware.at_least[level][1:])

    def _installed(self, mask: int) -> int:
        return sum(size * (machines & mask).bit_count() for size, machines in enumerate(self._state.hardware.of_size))

    def _count(self, mask: int) -> Facts:
        state, hardware = self._state, self._state.hardware
        healthy = sum(cards * (machines & mask).bit_count() for cards, machines in self._with_healthy.items())
        firmly_promised = _cards_of((holder for holder in self._promised if holder.level == PROTECTED), mask)
        models = {next(hardware.each(zone.mask)).node.model for zone in hardware.zones if zone.mask & mask}
        return {
            "model": " or ".join(sorted(models)),
            "suitable_cards": self._installed(mask),
            "largest_node": max((size for size, machines in enumerate(hardware.of_size) if machines & mask), default=0),
            "healthy_cards": healthy,
            "sick_cards": self._installed(mask) - healthy,
            "free_cards": self.room(FREE, mask),
            "most_on_one_node": sum(bool(machines & mask) for machines in hardware.at_least[FREE][1:]),
            "promised_cards": _cards_of(self._promised, mask),
            "protected_cards": max(0, healthy - self.room(UNPROTECTED, mask) - firmly_promised),
            "protection_ends_s": next((end_s for end_s, held in self._protections if held & mask), 0),
            "reserved_from_s": min((due_s for held, due_s in state.reservations.values() if held & mask), default=0),
        }


def _cards_of(holders: Iterable[Holder], mask: int) -> int:
    """A shared card counts once."""
    held: dict[int, int] = defaultdict(int)
    for holder in holders:
        for machine, cards in holder.places if holder.mask & mask else ():
            if machine.bit & mask:
                held[machine.bit] |= cards & machine.usable
    return sum(cards.bit_count() for cards in held.values())
