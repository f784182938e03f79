"""What one decision hands to the next, so that nothing is preempted twice."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from engine.cluster import Spot


@dataclass(frozen=True, slots=True, kw_only=True)
class Notice:
    """A run that has been told to stop, and is in its grace time."""

    job_id: str
    noticed_at_s: int  # A run of the same job that started later is not under this notice.
    deadline_s: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Promise:
    """Cards kept for a waiting job while its victims leave."""

    job_id: str
    spots: tuple[Spot, ...]
    funded: bool
    expected_start_s: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Reservation:
    """Nodes on which no new protection may outlast `expected_start_s`, when the job takes what it needs of them."""

    job_id: str
    node_ids: tuple[str, ...]
    expected_start_s: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Memory:
    """Store `Decision.memory` once its actions are applied, and pass it in the next snapshot.

    Entries about jobs that are gone, and notices that were not obeyed in time, are dropped by the engine.
    """

    notices: tuple[Notice, ...] = ()
    promises: tuple[Promise, ...] = ()
    reservations: tuple[Reservation, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """Return a value that `json.dumps` accepts."""
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Read what `to_json` gave. An empty mapping is an empty memory."""
        return cls(
            notices=tuple(Notice(**row) for row in data.get("notices", ())),
            promises=tuple(
                Promise(**{**row, "spots": tuple(Spot(n, parts, tuple(cards)) for n, parts, cards in row["spots"])})
                for row in data.get("promises", ())
            ),
            reservations=tuple(
                Reservation(**{**row, "node_ids": tuple(row["node_ids"])}) for row in data.get("reservations", ())
            ),
        )
