"""Held, busy and idle time, by project, user and spec."""

from collections.abc import Iterable
from operator import add
from typing import Any, NamedTuple

from dashboards.operations.blocks import ratio
from dashboards.operations.scope import Scope, card_hours
from scheduler_bridge.models import SchedulerUser


class Use(NamedTuple):
    """In part-seconds."""

    held: int = 0
    busy: int = 0
    idle: int = 0
    load: int = 0

    @property
    def measured(self) -> int:
        return self.busy + self.idle

    @property
    def coverage(self) -> float | None:
        return ratio(min(self.measured, self.held), self.held)

    def cells(self) -> dict[str, Any]:
        return {
            "held": card_hours(self.held),
            "idle": card_hours(self.idle) if self.measured else None,
            "idle_rate": ratio(self.idle, self.measured),
            "utilization": ratio(self.load, self.measured),
            "coverage": self.coverage,
        }


def total_use(scope: Scope) -> Use:
    return Use(**scope.sheet("specs").totals())


def use_by_project(scope: Scope) -> dict[str, Use]:
    return _named((scope.paths[key], use) for key, *use in scope.sheet("specs").summed("project").rows())


def use_by_spec(scope: Scope) -> dict[str, Use]:
    return _named(
        (scope.spec_names[cluster_id].of(scope.model_names[model_id], parts), use)
        for (cluster_id, model_id, parts), *use in scope.sheet("specs").summed("spec").rows()
    )


def use_by_user(scope: Scope) -> dict[str, Use]:
    names = dict(SchedulerUser.objects.filter(cluster__in=scope.clusters).order_by().values_list("pk", "name"))
    return _named((names.get(key, "unknown"), use) for key, *use in scope.sheet("users").summed("user").rows())


def _named(uses: Iterable[tuple[str, list[int]]]) -> dict[str, Use]:
    found: dict[str, Use] = {}
    for name, use in uses:
        found[name] = Use._make(map(add, found[name], use) if name in found else use)
    return found
