"""What the planner solves, in whole slots and cards. benchmarks/planner_optimum.py gives the same to a solver."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from engine.forecasting.demand import SLOTS
from engine.scheduling.shapes import Layout

LAST_SLOT_WORTH = 0.75  # Against the first. Work planned for later is less sure to happen.
RESTART_SLOTS = 0.5  # What a job is taken to lose when serving takes its cards back.

_WORTH_UP_TO = [0.0, *accumulate(1 - (1 - LAST_SLOT_WORTH) * slot / (SLOTS - 1) for slot in range(SLOTS))]


class Task(NamedTuple):
    project: int
    cards: int
    slots: int
    worth: float  # Of one card for one slot. A project's tasks average 1, whatever its priorities.
    layouts: list[Layout]
    may_be_cut: bool

    def value(self, start: int, end: int) -> float:
        is_cut = end < SLOTS and end < start + self.slots
        return self.worth * self.cards * (_WORTH_UP_TO[end] - _WORTH_UP_TO[start] - RESTART_SLOTS * is_cut)


class Trough(NamedTuple):
    """Replicas go wherever a card is free, so serving limits the sum over its machines."""

    mask: int
    spare: list[int]  # In each slot, the cards that neither serving nor a running job needs.
    rises: list[int]  # The slots at which serving needs more than before. Only there may a block be cut.


@dataclass(frozen=True, slots=True, kw_only=True)
class Problem:
    """Give each task at most one block, for the most value, with no project worse off than in the order given."""

    tasks: list[Task]  # In the order of the contract.
    free_from: list[list[int]]  # For each machine, the slots from which its cards are free.
    troughs: list[Trough]


class Slotted(NamedTuple):
    """A task's block."""

    value: float
    start: int
    end: int
    machines: list[tuple[int, int]]  # A mask of machines, with the cards on each.


def value_of(solution: Iterable[Slotted | None]) -> float:
    return sum(block.value for block in solution if block)
