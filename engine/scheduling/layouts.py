"""Compiles requests against the hardware: which machines suit one, and how it could be laid out on them."""

from collections import defaultdict
from dataclasses import fields
from operator import attrgetter

from engine.cluster import Node, Request
from engine.scheduling.hardware import CardIndex
from engine.scheduling.machines import Machine
from engine.scheduling.shapes import Layout, Piece, Shape
from engine.tree import UNIT_WEIGHT

# A tuple is hashed and compared several times faster than a dataclass, and every job's request is looked up.
_as_tuple = attrgetter(*(field.name for field in fields(Request)))


class Eligible:
    """The machines that suit a request, whatever its size and their health."""

    def __init__(self, machines: list[Machine]) -> None:
        self.machines = machines
        self.mask = sum(machine.bit for machine in machines)
        self.least_weight = min((machine.weight for machine in machines), default=UNIT_WEIGHT)
        self._layouts: dict[tuple[int, int, bool], list[Layout]] = {}

    def shape(self, request: Request, slice_parts: int, takes_turns: bool, unfunded: bool) -> Shape:
        layouts = self.layouts(request.cards, request.nodes, request.same_domain) if request.cards > 0 else []
        return Shape(request, self.mask, layouts, self.least_weight, slice_parts, takes_turns, unfunded)

    def like(self, shape: Shape) -> Shape:
        """The same request, on these machines alone."""
        return self.shape(shape.request, shape.slice_parts, shape.takes_turns, shape.unfunded)

    def layouts(self, cards: int, nodes: int, same_domain: bool) -> list[Layout]:
        """Fewest nodes first."""
        key = (cards, nodes, same_domain)
        if key not in self._layouts:
            found: list[Layout] = []
            single = sum(machine.bit for machine in self.machines if machine.node.cards >= cards)
            if single and (nodes <= 1 or cards == 1):
                found.append((Piece(single, cards, 1, 1),))
            if nodes != 1 and cards > 1:
                for sizes in self._sizes_by_group(same_domain):
                    found += _spread_evenly(sizes, cards, nodes) if nodes else _fill_nodes(sizes, cards)
            self._layouts[key] = sorted(found, key=lambda layout: sum(piece.nodes for piece in layout))
        return self._layouts[key]

    def _sizes_by_group(self, same_domain: bool) -> list[dict[int, int]]:
        groups: dict[object, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for machine in self.machines:
            if machine.node.cards and (machine.node.domain or not same_domain):
                groups[machine.zone, same_domain and machine.node.domain][machine.node.cards] |= machine.bit
        return list(groups.values())


class Shapes:
    def __init__(self, hardware: CardIndex) -> None:
        self._shapes: dict[object, Shape] = {}
        self._eligible: dict[tuple[tuple[int, ...], tuple[str, ...]], Eligible] = {}
        # Nodes come in few kinds, so a request is tested once for each kind.
        kinds: dict[object, list[Machine]] = defaultdict(list)
        for machine in hardware.machines:
            n = machine.node
            kinds[machine.zone, n.vendor, n.card_memory_gib, n.cpus, n.memory_gib, n.shareable].append(machine)
        self._kinds = list(kinds.values())

    def get(self, request: Request, pools: tuple[str, ...], slice_parts: int, turns: bool, unfunded: bool) -> Shape:
        key = (_as_tuple(request), pools, slice_parts, turns, unfunded)
        shape = self._shapes.get(key)
        if shape is None:
            suited = tuple(i for i, kind in enumerate(self._kinds) if _suits(kind[0].node, request, pools, slice_parts))
            among = (suited, request.barred_nodes)
            if among not in self._eligible:
                barred = set(request.barred_nodes)
                self._eligible[among] = Eligible([m for i in suited for m in self._kinds[i] if m.node.id not in barred])
            shape = self._shapes[key] = self._eligible[among].shape(request, slice_parts, turns, unfunded)
        return shape


def _suits(node: Node, request: Request, allowed_pools: tuple[str, ...], slice_parts: int) -> bool:
    return (
        (not request.models or node.model in request.models)
        and request.vendor in ("", node.vendor)
        and request.cluster in ("", node.cluster)
        and (not request.pools or node.pool in request.pools)
        and (not allowed_pools or node.pool in allowed_pools)
        and (node.card_memory_gib or 0) >= request.min_card_memory_gib
        and (node.cpus is None or node.cpus >= request.cpus_per_node)
        and (node.memory_gib is None or node.memory_gib >= request.memory_gib_per_node)
        and (node.shareable or not slice_parts)
    )


def _spread_evenly(sizes: dict[int, int], cards: int, nodes: int) -> list[Layout]:
    nodes = min(nodes, cards)
    each, larger = divmod(cards, nodes)
    most = each + 1 if larger else each
    mask = sum(machines for size, machines in sizes.items() if size >= most)
    if mask.bit_count() < nodes:
        return []
    rest = Piece(mask, each, nodes - larger, nodes)
    return [(Piece(mask, each + 1, larger, larger), rest) if larger else (rest,)]


def _fill_nodes(sizes: dict[int, int], cards: int) -> list[Layout]:
    """Whole nodes and one remainder: of one size where there are enough, otherwise from the largest size down."""
    by_size = sorted(sizes.items(), reverse=True)
    found = [_fill([(size, mask)], cards) for size, mask in by_size if size < cards <= size * mask.bit_count()]
    if not found and by_size[0][0] < cards <= sum(size * mask.bit_count() for size, mask in by_size):
        found.append(_fill(by_size, cards))
    return found


def _fill(by_size: list[tuple[int, int]], cards: int) -> Layout:
    pieces = []
    for size, mask in by_size:
        whole = min(cards // size, mask.bit_count())
        if whole:
            pieces.append(Piece(mask, size, whole, whole))
        cards -= whole * size
        if cards and whole < mask.bit_count():
            pieces.append(Piece(mask, cards, 1, whole + 1))
            break
    return tuple(pieces)
