"""What a comparison of hardware asks. It is stored as the arguments of its task."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any, Self

from common.templatetags.figures import span
from engine.capacity.changes import Action, Named
from engine.policy import PolicyName
from engine.units import HOUR_S
from replays.changes import CHECKPOINT_PERCENT

TASK_KIND = "hardware"
TARGET_HOURS, LIFE_YEARS, RENT_AFTER_HOURS = 24, 4, 4
POLICIES = [name for name in PolicyName if name != PolicyName.PLANNER]
NAMED = {
    Named.FASTER: "may use new cards that are at least as fast",
    Named.ANY: "may use new cards of any model",
    Named.SAME: "may use only new cards of a model that they use today",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    """One change to the hardware, with its prices."""

    action: Action
    cards: int
    model: str
    price: float | None = None  # Of a card-hour. Beside `purchase`, that is the cost of running it.
    purchase: float | None = None  # Of one card, written off over the question's `life_years`.
    after_hours: float | None = None
    node_cards: int | None = None

    def __str__(self) -> str:
        return self.described(f"{self.cards:,} ")

    @property
    def after_s(self) -> int:
        return round(HOUR_S * (RENT_AFTER_HOURS if self.after_hours is None else self.after_hours))

    def described(self, cards: str = "") -> str:
        if self.action == Action.RENT:
            return f"rent {cards and f'up to {cards}'}{self.model} after {span(self.after_s)}"
        return f"{self.action} {cards}{self.model}"


Option = tuple[Step, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    cluster: str
    first_day: date
    last_day: date
    options: tuple[Option, ...]
    speeds: Mapping[str, float] = field(default_factory=dict)  # By model. They go before the rate card's.
    growth_percent: int = 0
    target_hours: float = TARGET_HOURS  # For the 90th percentile of waits.
    named_models: Named = Named.FASTER
    life_years: float = LIFE_YEARS
    policy: PolicyName = PolicyName.FAIRSHARE
    checkpoint_percent: int = CHECKPOINT_PERCENT

    @property
    def target_s(self) -> int:
        return round(self.target_hours * HOUR_S)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"first_day": self.first_day.isoformat(), "last_day": self.last_day.isoformat()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        typed = {
            "first_day": date.fromisoformat(stored["first_day"]),
            "last_day": date.fromisoformat(stored["last_day"]),
            "options": tuple(tuple(map(step_from, option)) for option in stored["options"]),
            "named_models": Named(stored["named_models"]),
            "policy": PolicyName(stored["policy"]),
        }
        return cls(**{**stored, **typed})


def step_from(values: Mapping[str, Any]) -> Step:
    typed: dict[str, Any] = {**values, "action": Action(values["action"])}
    return Step(**typed)


def label_of(*steps: object) -> str:
    text = " and ".join(map(str, steps))
    return text[0].upper() + text[1:] if text else "Today's hardware"
