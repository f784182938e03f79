"""The output of a decision."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from engine.actions import Action, Preempt, Start
from engine.cluster import Spot
from engine.day_plan import DayPlan
from engine.memory import Memory, Reservation
from engine.reasons import Reason


@dataclass(frozen=True, slots=True, kw_only=True)
class Waiting:
    """A job that the decision leaves waiting."""

    job_id: str
    funded: bool  # Whether its project would pay for it, were it the project's next job to start.
    reasons: tuple[Reason, ...]  # At least one, the deciding one first.
    expected_start_s: int | None = None  # Known if it holds a promise or a reservation.
    ready: bool = True  # If not, free cards would not start it, and its project is owed nothing for it.


@dataclass(frozen=True, slots=True, kw_only=True)
class LaneReserve:
    """The cards of one pool and model that are to stay free of protection."""

    cards: int
    unprotected_cards: Mapping[str, int]  # By healthy node, once the decision is carried out. Free ones count.


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    actions: tuple[Action, ...]  # Apply in this order.
    queue: tuple[Waiting, ...]  # First in line first. Jobs that start now go before all of these.
    memory: Memory
    over_cordon_cap: tuple[str, ...] = ()  # Sick nodes that the cap left without a cordon. Someone should look.
    lane_reserves: tuple[LaneReserve, ...] = ()  # For a backend whose scheduler starts jobs by itself.
    day_plan: DayPlan | None = None  # Under `planner`, unless planning ran out of time.
    # By job that starts or waits, the nodes that suit it where it would not be funded, if it would be on others.
    unpaid_nodes: Mapping[str, frozenset[str]] = field(default_factory=dict)

    @property
    def placements(self) -> Mapping[str, tuple[Spot, ...]]:
        """Jobs that get cards, at once or when their victims have left."""
        promised = {promise.job_id: promise.spots for promise in self.memory.promises}
        return promised | {action.job_id: action.spots for action in self.actions if isinstance(action, Start)}

    @property
    def preempted(self) -> list[str]:
        return [action.job_id for action in self.actions if isinstance(action, Preempt)]

    @property
    def reservations(self) -> tuple[Reservation, ...]:
        return self.memory.reservations
