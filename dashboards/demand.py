"""The past days from which a project's further use is forecast.

A project that has run out is charged nothing, however much it asks for. Such days say nothing of its demand, so they
are left out, and earlier days take their place.
"""

from collections.abc import Mapping

import numpy as np
from django.db.models import Sum
from numpy.typing import NDArray

from budgets.balances import Balance
from budgets.models import Line
from common import clock
from common.database import InList
from dashboards.horizon import Horizon
from dashboards.later_lines import later_lines
from engine.forecast import HISTORY_DAYS, Matrix


def past_days(horizon: Horizon) -> int:
    """How many whole days `demand_ms` needs: all since the previous quarter began."""
    return (horizon.day - horizon.quarter.plus(-1).first_day).days


def demand_ms(use_ms: Matrix, rows: Mapping[Balance, int], horizon: Horizon) -> Matrix:
    """From each node's own charged use on the `past_days`, its last `HISTORY_DAYS` on which it had time to spend."""
    demand = use_ms[:, -HISTORY_DAYS:].copy()
    if horizon.is_over or horizon.is_ahead:
        return demand
    previous, current = np.hsplit(use_ms, [horizon.quarter.plus(-1).days])
    left_out = np.hstack(
        [_spent_days(previous, _last_budgets_ms(rows, horizon)), _spent_days(current, _budgets_ms(rows, horizon))]
    )
    has_begun = np.logical_or.accumulate(demand > 0, axis=1)  # A forecast ignores the days before the first use.
    is_misled = (left_out[:, -HISTORY_DAYS:] & (has_begun | ~has_begun[:, -1:])).any(axis=1)
    for row in np.flatnonzero(is_misled):
        demand[row] = np.concatenate([np.zeros(HISTORY_DAYS), use_ms[row, ~left_out[row]]])[-HISTORY_DAYS:]
    return demand


def _spent_days(use_ms: Matrix, budgets_ms: Matrix) -> NDArray[np.bool_]:
    """The days after its last charge before more time came. Where no budget is enforced, charges simply go on."""
    used_ms = use_ms.cumsum(axis=1)
    is_spent = (used_ms > 0) & (used_ms >= budgets_ms)
    found, is_stopped = np.zeros_like(is_spent), np.ones(len(use_ms), bool)
    for day in reversed(range(use_ms.shape[1])):
        found[:, day] = is_stopped & is_spent[:, day] & (use_ms[:, day] == 0)
        is_stopped = found[:, day] | ~is_spent[:, day]
    return found


def _budgets_ms(rows: Mapping[Balance, int], horizon: Horizon) -> Matrix:
    """What each node had been given by the end of each of the quarter's whole days."""
    quarter, by_id = horizon.quarter, {balance.node.pk: row for balance, row in rows.items()}
    budgets = np.repeat([[float(b.held)] for b in rows], (horizon.day - quarter.first_day).days, axis=1)
    for key, at_s, change in later_lines(quarter, InList(by_id)).values_list("node", "entry__at_s", "gpu_seconds"):
        budgets[by_id[key], : (clock.moment(at_s).date() - quarter.first_day).days] -= change
    return budgets * 1000


def _last_budgets_ms(rows: Mapping[Balance, int], horizon: Horizon) -> Matrix:
    """The previous quarter's, as it ended. A project that had none did not run out."""
    keys = [balance.node.pk for balance in rows]
    lines = Line.objects.filter(entry__period=str(horizon.quarter.plus(-1)), node__in=InList(keys)).order_by()
    held = dict(lines.values_list("node").annotate(Sum("gpu_seconds")))
    return np.array([[int(held.get(key, 0)) * 1000 or np.inf] for key in keys], float)
