"""Our model of power and of failures. Every result about either depends on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

# Rated watts, by how a model's name starts. An idle card is taken to draw a fixed share of that.
RATED_W = {
    "B200": 1000, "H200": 700, "H100": 700, "A100": 400, "L40S": 350, "L40": 300, "V100": 300, "P100": 250,
    "A10": 150, "L4": 72, "T4": 70,
}  # fmt: skip
UNKNOWN_W = 300
IDLE_SHARE = 0.15
MTBF_H = 400  # Far below a real card's, so that a short trial sees failures.


class CardModel(NamedTuple):
    idle_w: float
    peak_w: float
    mtbf_h: float  # Mean hours between failures of a cold card.

    @property
    def load_w(self) -> float:
        """Power is linear in load: this much more when the whole card is held."""
        return self.peak_w - self.idle_w


@cache
def assumed(model: str) -> CardModel:
    peak_w = next((watts for name, watts in RATED_W.items() if model.upper().startswith(name)), UNKNOWN_W)
    return CardModel(IDLE_SHARE * peak_w, peak_w, MTBF_H)


@dataclass(frozen=True, slots=True, kw_only=True)
class Physics:
    models: tuple[tuple[str, CardModel], ...] = ()  # Others are `assumed`.
    sensitivity: float = 1.5  # K_U: a card at full heat fails 1 + K_U times as often as a cold one.

    def of(self, model: str) -> CardModel:
        for name, card in self.models:
            if name == model or name.casefold() == model.casefold():
                return card
        return assumed(model)

    def stress(self, loads: Sequence[float]) -> list[float]:
        """How many times more often than when cold each card of a node fails. Half its heat is from the node."""
        mean = sum(loads) / (len(loads) or 1)
        return [1 + self.sensitivity * ((load + mean) / 2) ** 2 for load in loads]
