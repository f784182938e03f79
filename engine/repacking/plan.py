"""A repack, as plain data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from engine.cluster import Request
from engine.units import CARD, HOUR_S

Places = Mapping[str, int]  # Parts by node. Which cards they are is settled when the job is placed.


@dataclass(frozen=True, slots=True, kw_only=True)
class Move:
    job_id: str
    started_at_s: int  # Names the run: a later run of the same job is not the one that was approved.
    source: Places
    destination: Places
    step: int  # The moves of one step stop together, once those of the step before have started again.
    lost_s: int
    funded: bool
    protected_until_s: int | None  # None if it is not protected, or is serving.
    checkpoints: bool
    serving: bool

    @property
    def parts(self) -> int:
        return sum(self.source.values())

    @property
    def lost_card_hours(self) -> float:
        return self.parts * self.lost_s / (CARD * HOUR_S)


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    request: Request
    job_id: str  # The waiting job that gets the block; empty for a spec that no job has asked for.
    block: Places
    moves: tuple[Move, ...]  # In the order of their steps.
    cost: float
    proven_cheapest: bool  # If not, the search reached its bound first.
    delays_reservation: bool  # It takes cards on nodes that are reserved for another job.

    @property
    def lost_card_hours(self) -> float:
        return sum(move.lost_card_hours for move in self.moves)

    @property
    def moves_serving(self) -> bool:
        return any(move.serving for move in self.moves)

    @property
    def node_ids(self) -> list[str]:
        return sorted({*self.block, *(name for move in self.moves for name in (*move.source, *move.destination))})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        request: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in data["request"].items()}
        return cls(**{**data, "request": Request(**request), "moves": tuple(Move(**move) for move in data["moves"])})
