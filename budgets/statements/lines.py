"""A statement's lines. Money is in whole cents, so lines add up to the same total however they are grouped."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from budgets.statements.models import Kind
from engine.units import CARD, HOUR_S

GROUPINGS = {"cost_centre": "Cost centre", "award": "Award", "project": "Project"}
NO_COST_CENTRE, NO_AWARD = "No cost centre", "No award"


class Subject(NamedTuple):
    """What one line bills."""

    month: str  # Of the usage. In a correction it is earlier than the statement's.
    project_id: int
    cost_centre: str
    award_id: int | None
    model: str  # Empty in a credit.
    kind: str


class Amounts(NamedTuple):
    part_seconds: int = 0
    unpriced_part_seconds: int = 0
    refunded_s: int = 0  # Weighted GPU-seconds.
    unpriced_refunded_s: int = 0
    cents: int = 0  # Of what has a price. A credit's are below zero.

    @property
    def card_hours(self) -> float:
        return self.part_seconds / (CARD * HOUR_S)

    @property
    def unpriced_card_hours(self) -> float:
        return self.unpriced_part_seconds / (CARD * HOUR_S)

    @property
    def refunded_gpu_hours(self) -> float:
        return self.refunded_s / HOUR_S

    @property
    def lacks_a_price(self) -> bool:
        """Unpriced time below zero has been given a price, or has been taken back."""
        return self.unpriced_part_seconds > 0 or self.unpriced_refunded_s > 0

    @property
    def cost(self) -> Decimal | None:
        """None where there is nothing to bill but time that has no price."""
        return None if self.lacks_a_price and not self.cents else Decimal(self.cents).scaleb(-2)

    def minus(self, other: "Amounts") -> "Amounts":
        return Amounts(*(ours - theirs for ours, theirs in zip(self, other, strict=True)))


def total_of(amounts: Iterable[Amounts]) -> Amounts:
    return Amounts(*map(sum, zip(*amounts, strict=True)))


@dataclass(frozen=True, slots=True)
class Line:
    subject: Subject
    amounts: Amounts
    path: str
    award: str
    is_correction: bool

    @property
    def kind_label(self) -> str:
        return Kind(self.subject.kind).label

    @property
    def cost_centre(self) -> str:
        return self.subject.cost_centre or NO_COST_CENTRE

    def name_by(self, by: str) -> str:
        return {"cost_centre": self.cost_centre, "award": self.award or NO_AWARD, "project": self.path}[by]


@dataclass(frozen=True, slots=True)
class Group:
    """Its usage, credits and corrections add up to its total."""

    name: str
    usage: Amounts
    credits: Amounts
    corrections: Amounts
    total: Amounts


def group_of(name: str, lines: list[Line]) -> Group:
    own = [line for line in lines if not line.is_correction]
    usage = total_of(line.amounts for line in own if line.subject.kind != Kind.CREDIT)
    credits = total_of(line.amounts for line in own if line.subject.kind == Kind.CREDIT)
    corrections = total_of(line.amounts for line in lines if line.is_correction)
    return Group(name, usage, credits, corrections, total_of([usage, credits, corrections]))


def grouped(lines: Iterable[Line], by: str) -> list[Group]:
    """In the order of their names."""
    by_name: dict[str, list[Line]] = {}
    for line in lines:
        by_name.setdefault(line.name_by(by), []).append(line)
    return [group_of(name, by_name[name]) for name in sorted(by_name, key=str.casefold)]
