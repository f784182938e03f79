"""What each project ran on and waited for at each moment of a day, as arrays."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from budgets.models.hardware import WEIGHT_ONE
from engine.tree import OTHER_MODELS

SECONDS_BITS = 17  # Enough for the longest day.


class Claims(NamedTuple):
    """A day's runs and waits. The arrays have an item for each."""

    project: np.ndarray
    start_s: np.ndarray
    end_s: np.ndarray
    parts: np.ndarray
    is_held: np.ndarray
    rate: np.ndarray  # Times `WEIGHT_ONE`. A wait weighs as the lightest model that suits it.
    choice: np.ndarray  # Its place in `choices`.
    choices: Sequence[Mapping[str, int]]  # The weight of each model that it could start on, by key.


class Levels:
    """The stretches of time in which a project's claims do not change, and in which it has some."""

    def __init__(self, claims: Claims, projects: np.ndarray, edges_s: np.ndarray) -> None:
        # An event is a project's place and a time, in one number. Each project's changes cancel out, so one running
        # sum over all events in order gives every project's level.
        owners = projects.searchsorted(claims.project) << SECONDS_BITS
        marks = ((np.arange(len(projects)) << SECONDS_BITS)[:, None] + edges_s).ravel()
        events = np.concatenate([owners + claims.start_s, owners + claims.end_s, marks])
        self._order, self._marks = np.argsort(events), np.zeros_like(marks)
        events = events[self._order]
        seconds = np.diff(events, append=events[-1:])
        self._kept = (self._running_sum(claims.parts) > 0) & (seconds > 0)
        events, self._seconds = events[self._kept], seconds[self._kept]
        self._claims, self._shape = claims, (len(edges_s) - 1, len(projects))
        self.step = edges_s.searchsorted(events % (1 << SECONDS_BITS), "right") - 1
        self._cell = self.step * len(projects) + (events >> SECONDS_BITS)

    def of(self, amounts: np.ndarray) -> np.ndarray:
        """In each stretch, the sum of these amounts over the claims that stand."""
        return self._running_sum(amounts)[self._kept]

    def demand_on(self, model: str, named: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
        """The rate and the parts of the claims on one of the models that grants name, or on all the others."""
        claims = self._claims
        lightest = [
            min((w for key, w in choice.items() if (key if key in named else OTHER_MODELS) == model), default=0)
            for choice in claims.choices
        ]
        weights = np.array(lightest, np.int64)[claims.choice]
        return self.of(claims.parts * weights) / WEIGHT_ONE, self.of(claims.parts * (weights > 0))

    def at(self, table: np.ndarray) -> np.ndarray:
        """From a row for each step and a column for each project, the value for each stretch."""
        return table.ravel()[self._cell]

    def integral(self, level: np.ndarray) -> np.ndarray:
        """With a row for each step and a column for each project."""
        return np.bincount(self._cell, level * self._seconds, self._shape[0] * self._shape[1]).reshape(self._shape)

    def _running_sum(self, amounts: np.ndarray) -> np.ndarray:
        return np.concatenate([amounts, -amounts, self._marks])[self._order].cumsum()
