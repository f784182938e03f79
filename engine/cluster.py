"""Hardware: nodes, what a job asks of them, and where it sits."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from engine.units import CARD


class NodeStatus(StrEnum):
    UP = "up"
    DRAINING = "draining"  # Its runs go on; it takes no new ones. Set by someone other than the engine.
    DOWN = "down"


@dataclass(frozen=True, slots=True, kw_only=True)
class Node:
    """A machine with cards of one model. Its id is unique in a snapshot, across clusters."""

    id: str
    cards: int
    model: str = ""
    vendor: str = ""
    cluster: str = ""
    pool: str = ""
    domain: str = ""  # Rack or switch. A node without one is a domain of its own.
    card_memory_gib: int | None = None
    cpus: int | None = None  # None: unknown, so never the reason that a job waits.
    memory_gib: int | None = None
    shareable: bool = True  # Whether a card may be cut into slices.
    status: NodeStatus = NodeStatus.UP
    sick_cards: tuple[int, ...] = ()  # What health checks say now. For a sick node, list every card.
    cordoned_cards: tuple[int, ...] = ()  # Cordons that `Cordon` actions set and that still stand.
    cut_from: str = field(default="", repr=False)  # Where its cards are fixed slices, the model that was cut.

    @property
    def model_key(self) -> str:
        """Its model as a grant names it."""
        return (self.cut_from or self.model).casefold()


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """The hardware that a job needs, all at once. An empty field accepts anything."""

    parts: int  # In all, `CARD` to a card. Less than one card is a slice; more is rounded up to whole cards.
    models: tuple[str, ...] = ()  # Any of these. One run never mixes models.
    vendor: str = ""
    min_card_memory_gib: int = 0
    cluster: str = ""
    pools: tuple[str, ...] = ()
    nodes: int = 0  # Spread evenly over this many nodes; 0 means as few as their size allows.
    same_domain: bool = False
    cpus_per_node: int = 0
    memory_gib_per_node: int = 0
    barred_nodes: tuple[str, ...] = ()  # Ids that the scheduler would refuse it, as for a taint or an affinity.

    @property
    def cards(self) -> int:
        """How many cards it touches."""
        return -(-self.parts // CARD)


@dataclass(frozen=True, slots=True, kw_only=True)
class Spec:
    """A standard shape that a site offers, such as 8×H100 on one node. A job asks for it by using its request."""

    name: str
    request: Request


class Spot(NamedTuple):
    """The part of a run that sits on one node."""

    node_id: str
    parts: int
    cards: tuple[int, ...] = ()  # Card indexes. Leave empty where the scheduler does not tell.
