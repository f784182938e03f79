"""What budget forecasts need of the whole site. It is worked out in the background, so that a page reads one row."""

from collections.abc import Mapping

import numpy as np
from django.db.models import F

from budgets.models import TreeNode
from budgets.quarters import Quarter
from dashboards.daily_use import daily_ms
from dashboards.horizon import Horizon
from dashboards.summaries.models import ForecastBasis
from engine.forecast import CALIBRATION_DAYS, Matrix, calibrate
from engine.units import DAY_S, HOUR_S
from scheduler_bridge.models import Run
from scheduler_bridge.state.committed import committed

MOST_PROJECTS = 500  # More would make the calibration slower and no better.
RUNS_LEARNED_FROM = 2_000
QUEUE_LASTS_S = HOUR_S


def keep_basis() -> None:
    """What runs on a timer."""
    horizon = Horizon.of(Quarter.current())
    projects = list(TreeNode.objects.projects().order_by("pk").values_list("pk", flat=True))
    use_ms = daily_ms({key: row for row, key in enumerate(projects)}, horizon, CALIBRATION_DAYS)[:, :CALIBRATION_DAYS]
    use_ms = use_ms[use_ms.any(axis=1)]
    share = _share_of_limits()
    in_hand = [
        (key, round(share * work.running), round(share * work.waiting), round(work.running_rate * DAY_S))
        for key, work in committed(horizon.quarter).items()
        if work.total
    ]
    widths = calibrate(use_ms[:: len(use_ms) // MOST_PROJECTS + 1])
    ForecastBasis(pk=1, made_s=horizon.now_s, widths=widths, in_hand=np.array(in_hand, "<i8").tobytes()).save()


def stored_basis(rows: Mapping[int, int], horizon: Horizon) -> tuple[list[float], Matrix]:
    """The band's widths, and in each node's row the `running`, `waiting` and `held` of its `Queues`."""
    in_hand = np.zeros((len(rows), 3))
    basis = None if horizon.is_over or horizon.is_ahead else ForecastBasis.objects.first()
    if basis is None:
        return [], in_hand
    # The queue is that of its moment. It says nothing once it is old, or beside an import that ends long before.
    if max(abs(basis.made_s - horizon.at_s), abs(basis.made_s - horizon.now_s)) <= QUEUE_LASTS_S:
        for key, *work in np.frombuffer(basis.in_hand, "<i8").reshape(-1, 4).tolist():
            if key in rows:
                in_hand[rows[key]] = work
    return basis.widths, in_hand


def _share_of_limits() -> float:
    """How much of the card time that their limits allowed the latest runs took."""
    latest = Run.objects.order_by("-pk").annotate(ran_s=F("end_s") - F("start_s") - F("suspended_s"))
    runs = latest.values_list("parts", "ran_s", "job__time_limit_s")[:RUNS_LEARNED_FROM]
    ended = [(parts * ran_s, parts * limit_s) for parts, ran_s, limit_s in runs if ran_s and limit_s]
    allowed = sum(limit for _, limit in ended)
    return min(1.0, sum(ran for ran, _ in ended) / allowed) if allowed else 1.0
