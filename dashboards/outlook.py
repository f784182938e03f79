"""Where a budget is heading: when it ran out, or when it will."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from math import ceil

from budgets.balances import Balance
from budgets.models import TreeNode
from common import clock
from dashboards.horizon import Horizon
from engine.forecast import forecast
from engine.units import DAY_S

Path = list[tuple[int, float]]  # (Unix seconds, GPU-seconds left)


class State(StrEnum):
    UNASSIGNED = "unassigned"
    UNFUNDED = "unfunded"
    SPENT = "spent"
    ENDED = "ended"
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


def project(remaining: int, history: Sequence[float], horizon: Horizon) -> Projection | None:
    """`history` is the use on each whole day before the horizon."""
    start_s, end_s = horizon.at_s, horizon.quarter.end_s
    if horizon.is_over or horizon.is_ahead or not any(history):
        return None
    days = (end_s - start_s) / DAY_S
    ahead = forecast(history, ceil(days))

    def path(further: Sequence[float]) -> Path:
        points = [(start_s + day * DAY_S, remaining - used) for day, used in enumerate([0.0, *further])]
        before, after = points[-2][1], points[-1][1]
        return [*points[:-1], (end_s, after + (before - after) * (ceil(days) - days))]

    return Projection(path(ahead.expected), path(ahead.high), path(ahead.low))


def outlook(balance: Balance, history: Sequence[float], horizon: Horizon) -> Outlook:
    if balance.node.kind == TreeNode.Kind.UNASSIGNED:
        return Outlook(State.UNASSIGNED)
    if balance.budget <= 0:
        return Outlook(State.UNFUNDED)
    if balance.remaining <= 0:
        return Outlook(State.SPENT)
    if horizon.is_over or horizon.is_ahead:
        return Outlook(State.ENDED if horizon.is_over else State.NOT_STARTED)
    projection = project(balance.remaining, history, horizon)
    if projection is None:
        return Outlook(State.UNKNOWN if balance.used else State.UNUSED)
    runs_out = _reaches_zero(projection.expected)
    return Outlook(
        State.RUNS_OUT if runs_out else State.LASTS,
        runs_out=runs_out,
        earliest=_reaches_zero(projection.heavy),
        latest=_reaches_zero(projection.light),
        left_at_end=projection.expected[-1][1],
    )


def _reaches_zero(path: Path) -> date | None:
    if path[-1][1] >= 0:
        return None
    index = next(index for index, (_, left) in enumerate(path) if left < 0)
    (from_s, before), (to_s, after) = path[index - 1], path[index]
    return clock.moment(int(from_s + (to_s - from_s) * before / (before - after))).date()
