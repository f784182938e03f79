"""Keeps count of what each project is owed and delivered, over all live clusters, for the order of the queue."""

from collections.abc import Mapping
from dataclasses import replace

from django.db import transaction
from django.db.models import Max

from budgets.quarters import Quarter
from common import clock
from common.database import lock
from engine.policy import Policy
from engine.shares import advance_shares
from engine.snapshot import Snapshot
from engine.units import HOUR_S
from scheduler_bridge.models import Cluster, ProjectShare
from scheduler_bridge.state.snapshots import build_snapshot
from scheduler_bridge.state.standing import with_share_totals

STEPS_A_LOOKAHEAD = 96  # Every 5 minutes, by default.
LONGEST_STEP_S = HOUR_S  # The rest of a longer gap was not seen, so it counts for nobody.


def update_shares(now_s: int, policy: Policy, at_hand: Mapping[int, Snapshot]) -> None:
    """Safe to call from every cluster's cycle: the first to come takes the step.

    `at_hand` has the snapshots of this moment that need not be built again, by cluster.
    """
    period = str(Quarter.containing(clock.moment(now_s).date()))
    shares = ProjectShare.objects.filter(period=period)

    def step_s() -> int | None:
        """None while no step is due. The first of a quarter only starts the count."""
        if (last_s := shares.aggregate(last=Max("at_s"))["last"]) is None:
            return 0
        is_due = now_s - last_s >= max(1, policy.lookahead_s // STEPS_A_LOOKAHEAD)
        return min(now_s - last_s, LONGEST_STEP_S) if is_due else None

    if step_s() is None or any(not _has_budgets(snapshot) for snapshot in at_hand.values()):
        return
    with transaction.atomic():
        lock("shares")
        clusters = list(Cluster.objects.exclude(backend="").filter(seen_s__gte=now_s - LONGEST_STEP_S))
        if (seconds := step_s()) is None or not clusters:
            return
        first, *others = (at_hand.get(cluster.pk) or build_snapshot(cluster, now_s) for cluster in clusters)
        if not _has_budgets(first):
            return
        # Another cluster's cycle may have taken a step since the snapshot was built.
        first = replace(first, tree=tuple(with_share_totals(first.tree, period)))
        ProjectShare.objects.bulk_create(
            [
                ProjectShare(
                    project_id=int(key),
                    period=period,
                    since_s=now_s,
                    at_s=now_s,
                    **meter.totals._asdict(),
                    by_model={model: list(part.totals) for model, part in meter.by_model.items()} or None,
                )
                for key, meter in advance_shares([first, *others], policy, seconds).items()
            ],
            update_conflicts=True,
            unique_fields=["period", "project"],
            update_fields=["at_s", "owed", "delivered", "by_model"],
        )


def _has_budgets(snapshot: Snapshot) -> bool:
    return any(node.budget for node in snapshot.tree)
