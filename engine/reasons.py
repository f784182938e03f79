"""Why a job waits, as data. A reason never names another project, or its jobs, users or budgets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class ReasonCode(StrEnum):
    NO_MATCHING_SPEC = "no_matching_spec"
    QUOTA = "quota"
    HEALTH = "health"
    TOPOLOGY = "topology"
    FRAGMENTATION = "fragmentation"
    HIGHER_PRIORITY = "higher_priority"
    HEAD_OF_LINE = "head_of_line"  # It fits on free cards, and a job ahead of it that does not holds it up.
    RESERVATION = "reservation"
    HELD = "held"
    DEPENDENCY = "dependency"
    SCHEDULER = "scheduler"


LABELS = {  # What people read in place of a code.
    ReasonCode.NO_MATCHING_SPEC: "Fits nowhere",
    ReasonCode.QUOTA: "Budget or cap",
    ReasonCode.HEALTH: "Sick hardware",
    ReasonCode.TOPOLOGY: "Split across domains",
    ReasonCode.FRAGMENTATION: "Scattered cards",
    ReasonCode.HIGHER_PRIORITY: "Cards in use",
    ReasonCode.HEAD_OF_LINE: "Behind another job",
    ReasonCode.RESERVATION: "Cards set aside",
    ReasonCode.HELD: "On hold",
    ReasonCode.DEPENDENCY: "Waits for another job",
    ReasonCode.SCHEDULER: "Up to the scheduler",
}


def label_of(code: str | None) -> str:
    return next((label for known, label in LABELS.items() if known == code), "Unknown")


@dataclass(frozen=True, slots=True, kw_only=True)
class Reason:
    code: ReasonCode
    text: str  # Plain sentences, made from the facts.
    facts: Mapping[str, int | str] = field(default_factory=dict)  # Such as {"free_cards": 8, "most_on_one_node": 5}.
