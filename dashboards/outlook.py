"""Where a budget is heading: when it ran out, or when it will."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum
from math import ceil

import numpy as np

from budgets.balances import Balance
from budgets.models import TreeNode
from common import clock
from dashboards.horizon import Horizon
from engine.forecast import Matrix, Queues, forecast
from engine.units import DAY_S

Path = list[tuple[int, float]]  # (Unix seconds, GPU-seconds left)


class State(StrEnum):
    UNASSIGNED = "unassigned"
    UNFUNDED = "unfunded"
    SPENT = "spent"
    ENDED = "ended"  # The quarter is over, or the node was archived or merged.
    NOT_STARTED = "not started"
    UNUSED = "unused"
    UNKNOWN = "unknown"  # No whole day of recent use to forecast from.
    RUNS_OUT = "runs out"
    LASTS = "lasts"


@dataclass(frozen=True, slots=True)
class Projection:
    """What is left from the horizon to the quarter's end. `heavy` and `light` use bound the 80% band."""

    expected: Path
    heavy: Path
    light: Path


@dataclass(frozen=True, slots=True)
class Outlook:
    state: State
    runs_out: date | None = None
    earliest: date | None = None
    latest: date | None = None  # None, here as above, is after the quarter's end.
    left_at_end: float | None = None


class Projections:
    """Many budgets at once. Each has a row in `histories`, its use on the whole days before the horizon, and in
    `in_hand`, which `stored_basis` gives with the `widths`.
    """

    def __init__(
        self, balances: Sequence[Balance], histories: Matrix, widths: Sequence[float], in_hand: Matrix, horizon: Horizon
    ) -> None:
        self.horizon, self.end_s = horizon, horizon.quarter.end_s
        self.is_known: list[bool] = [False] * len(balances)
        if horizon.is_over or horizon.is_ahead:
            return
        self.is_known = (histories != 0).sum(axis=1).astype(bool).tolist()
        days = (horizon.quarter.end_s - horizon.at_s) / DAY_S
        self._times_s = [*range(horizon.at_s, horizon.quarter.end_s, DAY_S), horizon.quarter.end_s]
        budget, remaining = np.array([(balance.budget, balance.remaining) for balance in balances]).reshape(-1, 2).T
        even_pace = budget * DAY_S / (horizon.quarter.end_s - horizon.quarter.start_s)
        queues = Queues(*np.hsplit(np.column_stack([in_hand, even_pace]), 4))
        expected, low, high = forecast(histories, ceil(days), widths, queues)
        left = remaining[:, None] - np.pad(np.stack([expected, high, low]), ((0, 0), (0, 0), (1, 0)))
        left[..., -1] += (left[..., -2] - left[..., -1]) * (ceil(days) - days)
        self._take_lapses(left, balances)
        self._left = left  # The axes are a `Projection`'s three paths, the budgets and the days.
        self._at_end: list[list[float]] = left[..., -1].T.tolist()

    def _take_lapses(self, left: Matrix, balances: Sequence[Balance]) -> None:
        """What a project will not have spent of an award by its last day is lost to it, and to its portfolios."""
        rows, last_day = {balance: row for row, balance in enumerate(balances)}, self.horizon.quarter.last_day
        for balance, row in rows.items():
            if not (ending := [source for source in balance.sources if source.last_day < last_day and source.left > 0]):
                continue
            spent = balance.remaining - left[:, row]
            lost, held = np.zeros_like(spent), 0
            for source in sorted(ending, key=lambda source: source.last_day):
                end_s, held = clock.midnight_s(source.last_day + timedelta(days=1)), held + source.left
                unspent = np.array([[held - np.interp(end_s, self._times_s, path)] for path in spent])
                after = lost[:, max(1, bisect_left(self._times_s, end_s)) :]
                np.maximum(after, unspent, out=after)
            step: Balance | None = balance
            while step is not None and step in rows:
                left[:, rows[step]] -= lost
                step = step.parent

    def of(self, row: int) -> Projection | None:
        if not self.is_known[row]:
            return None
        return Projection(*(list(zip(self._times_s, path, strict=True)) for path in self._left[:, row].tolist()))

    def left_at_end(self, row: int) -> tuple[float, float] | None:
        """With the expected use, and with heavy use."""
        return (self._at_end[row][0], self._at_end[row][1]) if self.is_known[row] else None

    def state(self, row: int, balance: Balance) -> State:
        if balance.node.kind == TreeNode.Kind.UNASSIGNED:
            return State.UNASSIGNED
        if balance.node.is_archived_by(self.end_s):
            return State.ENDED
        if balance.budget <= 0:
            return State.UNFUNDED
        if balance.remaining <= 0:
            return State.SPENT
        if self.horizon.is_over or self.horizon.is_ahead:
            return State.ENDED if self.horizon.is_over else State.NOT_STARTED
        if not self.is_known[row]:
            return State.UNKNOWN if balance.used else State.UNUSED
        return State.RUNS_OUT if self._at_end[row][0] < 0 else State.LASTS

    def outlook(self, row: int, balance: Balance) -> Outlook:
        if (state := self.state(row, balance)) not in (State.RUNS_OUT, State.LASTS):
            return Outlook(state)
        runs_out, earliest, latest = map(self._reaches_zero, self._left[:, row].tolist())
        return Outlook(state, runs_out, earliest, latest, left_at_end=self._at_end[row][0])

    def _reaches_zero(self, path: list[float]) -> date | None:
        if path[-1] >= 0:
            return None
        index = next(index for index, left in enumerate(path) if left < 0)
        (from_s, to_s), (before, after) = self._times_s[index - 1 : index + 1], path[index - 1 : index + 1]
        return clock.moment(int(from_s + (to_s - from_s) * before / (before - after))).date()
