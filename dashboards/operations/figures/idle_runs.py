"""The runs that hold idle cards now."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef
from django.db.models.fields.json import KeyTextTransform

from common import clock
from dashboards.operations.scope import Scope
from scheduler_bridge.models import Cluster
from scheduler_bridge.telemetry.idle import exemption_for, fresh_watches
from scheduler_bridge.telemetry.models import RunWatch

WATCH = [field.attname for field in RunWatch._meta.fields]
JOB = [f"run__job__{name}" for name in ("job_class", "account__name", "user__name", "id", "job_id", "project__path")]


class IdleRun(NamedTuple):
    watch: RunWatch
    cluster: Cluster
    exemption: str
    user: str | None
    job_key: int
    job_id: str
    project: str
    parts: int
    stop_cause: str

    @property
    def spell_s(self) -> int:
        watch = self.watch
        return watch.measured_s - (watch.idle_since_s or watch.partly_idle_since_s or watch.measured_s)


def idle_runs(scope: Scope) -> Iterator[IdleRun]:
    is_in_scope = Exists(scope.jobs().filter(pk=OuterRef("run__job")))
    sliced = KeyTextTransform("slice_profile", "run__job__needs")
    columns: Any = ("run__model_names", sliced, *JOB, "run__parts", "run__stop_cause")
    for cluster in scope.clusters:
        options = scope.options(cluster)
        watches = fresh_watches(cluster, options, clock.now_s()).filter(is_in_scope, idle_parts__gt=0)
        for row in watches.order_by("run").values_list(*WATCH, *columns):
            watch, (model_names, profile, job_class, account, user, *rest) = (
                RunWatch(*row[: len(WATCH)]),
                row[len(WATCH) :],
            )
            if scope.accepts(model_names):
                exemption = watch.exempt_reason or exemption_for(options, job_class, account, user, bool(profile))
                yield IdleRun(watch, cluster, exemption, user, *rest)
