"""Held, busy and idle time, by run and by any grouping of runs."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from django.db.models import QuerySet, Sum

from dashboards.operations.blocks import ratio
from dashboards.operations.scope import Scope, card_hours
from scheduler_bridge.telemetry.models import RunDay

K = TypeVar("K")


@dataclass(slots=True)
class Use:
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


class RunUse(NamedTuple):
    cluster_id: int
    run_id: int
    project: str
    user: str
    spec: str
    model_id: int | None
    parts: int
    use: Use


def run_days(scope: Scope) -> QuerySet[RunDay]:
    rows = RunDay.objects.filter(scope.of_model(), day__range=scope.days, run__job__cluster__in=scope.clusters)
    return rows.filter(run__job__project__in=scope.projects)


def use_by_run(scope: Scope) -> list[RunUse]:
    totals = run_days(scope).values_list("run_id").annotate(Sum("busy"), Sum("idle"), Sum("load"))
    measured = {run_id: tuple(map(int, amounts)) for run_id, *amounts in totals}
    return [
        RunUse(
            cluster_id=records.cluster.pk,
            run_id=stay.run_id,
            project=scope.paths[stay.project_id],
            user=stay.user or "unknown",
            spec=records.spec_name(scope.model_names[stay.model_id], stay.parts),
            model_id=stay.model_id,
            parts=stay.parts,
            use=Use(stay.parts * records.seconds(stay), *measured.get(stay.run_id, ())),
        )
        for records in map(scope.records, scope.clusters)
        for stay in records.stays
        if stay.project_id in scope.paths and scope.has_model(stay.model_id) and records.seconds(stay)
    ]


def grouped(runs: Iterable[RunUse], key: Callable[[RunUse], K]) -> dict[K, Use]:
    found: dict[K, Use] = defaultdict(Use)
    for run in runs:
        total, use = found[key(run)], run.use
        total.held += use.held
        total.busy += use.busy
        total.idle += use.idle
        total.load += use.load
    return found


def total_of(runs: Iterable[RunUse]) -> Use:
    return grouped(runs, lambda run: None)[None]
