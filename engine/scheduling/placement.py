"""Finds free cards for a job. Which of the machines that fit comes first is up to a `Placer`."""

from collections.abc import Iterator
from typing import Protocol

from engine.scheduling.entries import Holder, Places
from engine.scheduling.hardware import FREE, Hardware, Machine, bits, lowest_bits
from engine.scheduling.shapes import Layout, Shape
from engine.units import CARD


class Placer(Protocol):
    def __call__(self, hardware: Hardware, shape: Shape, cards: int, candidates: int) -> Iterator[Machine]:
        """Yield the machines of the mask `candidates`, best first. Each has at least `cards` free."""


def best_fit(hardware: Hardware, shape: Shape, cards: int, candidates: int) -> Iterator[Machine]:
    """The fullest machine first, which keeps whole nodes for large jobs."""
    at_least = hardware.at_least[FREE]
    while candidates:
        cards += 1
        yield from hardware.each(candidates & ~at_least[cards])
        candidates &= at_least[cards]


PLACERS: dict[str, Placer] = {"best_fit": best_fit}


def find_free(hardware: Hardware, placer: Placer, shape: Shape, allowed: int) -> Places | None:
    # A slice joins a shared card before it opens another. Taking turns slows a job, so there it is the other way.
    if shape.slice_parts and not shape.takes_turns and (places := _join_shared_card(hardware, shape, allowed)):
        return places
    for layout in shape.layouts:
        if places := _fill(hardware, placer, shape, layout, allowed):
            return places
    return _join_shared_card(hardware, shape, allowed) if shape.takes_turns else None


def sharers(machine: Machine, card: int) -> list[Holder]:
    return [holder for holder, cards in machine.holders.items() if cards & card]


def load_beside(holder: Holder, shape: Shape) -> int:
    """How much of a card the holder denies to a slice of this shape. Slices and turn-takers do not mix."""
    return holder.slice_parts if holder.slice_parts and holder.entry.shape.takes_turns == shape.takes_turns else CARD


def _fill(hardware: Hardware, placer: Placer, shape: Shape, layout: Layout, allowed: int) -> Places | None:
    places: Places = []
    request = shape.request
    for mask, cards, nodes, _ in layout:
        candidates = hardware.at_least[FREE][cards] & mask & allowed
        if candidates.bit_count() < nodes:
            return None
        for machine in placer(hardware, shape, cards, candidates):
            if machine.cpus >= request.cpus_per_node and machine.memory_gib >= request.memory_gib_per_node:
                places.append((machine, lowest_bits(machine.free, cards)))
                allowed &= ~machine.bit
                nodes -= 1
                if not nodes:
                    break
        else:
            return None
    return places


def _join_shared_card(hardware: Hardware, shape: Shape, allowed: int) -> Places | None:
    best: Places | None = None
    best_score, request = -CARD, shape.request
    for machine in hardware.each(hardware.sliced & shape.mask & allowed):
        if machine.cpus < request.cpus_per_node or machine.memory_gib < request.memory_gib_per_node:
            continue
        loads: dict[int, int] = {}
        for holder, cards in machine.holders.items():
            for card in bits(cards & machine.usable):
                loads[card] = loads.get(card, 0) + load_beside(holder, shape)
        for card, load in sorted(loads.items()):
            score = -load if shape.takes_turns else load
            if load + shape.slice_parts <= CARD and score > best_score:
                best, best_score = [(machine, 1 << card)], score
    return best
