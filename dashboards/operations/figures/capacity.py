"""Where the installed card-hours went, hour by hour."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from common import clock
from dashboards.operations.figures.records import Records
from dashboards.operations.figures.sweep import PARTS, SAMPLED, Health, Hold, Want, settle, sweep
from dashboards.operations.scope import Scope
from engine.units import HOUR_S
from scheduler_bridge.models import NodeHealth
from scheduler_bridge.telemetry.history import hour_of
from scheduler_bridge.telemetry.models import PoolHour


@dataclass
class Capacity:
    """In part-seconds, by the names that `sweep.settle` gives."""

    total: Counter[str] = field(default_factory=Counter)
    by_hour: dict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    cost: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # Of the cards that have a price.
    priced: int = 0


def capacity_of(scope: Scope) -> Capacity:
    found = Capacity()
    for cluster in scope.clusters:
        records = scope.records(cluster)
        if records.start_s == records.end_s:
            continue
        hours_s = range(hour_of(records.start_s), records.end_s, HOUR_S)
        days = [clock.moment(hour_s).date() for hour_s in hours_s]
        rows = PoolHour.objects.filter(cluster=cluster, hour_s__gte=hours_s[0], hour_s__lte=hours_s[-1])
        sampled = {
            (row["model"], row["hour_s"]): row
            for row in rows.values("model", "hour_s", "busy", "idle", "load", *SAMPLED)
        }
        for model_id, (health, holds, wants) in _pools(records).items():
            if not scope.has_model(model_id):
                continue
            totals = sweep(health, holds, wants, [records.start_s, *hours_s[1:], records.end_s])
            for hour_s, day, total in zip(hours_s, days, totals, strict=True):
                hour = settle(total, sampled.get((model_id, hour_s), {}))
                found.by_hour[hour_s].update(hour)
                if (price := scope.cost(day, model_id, 1)) is not None:
                    found.priced += hour["installed"]
                    for name in ("installed", *PARTS):
                        found.cost[name] += price * hour[name]
    for hour in found.by_hour.values():
        found.total.update(hour)
    return found


def _pools(records: Records) -> dict[int, tuple[list[Health], list[Hold], list[Want]]]:
    pools: dict[int, tuple[list[Health], list[Hold], list[Want]]] = defaultdict(lambda: ([], [], []))
    models: dict[str, list[int]] = defaultdict(list)  # Those that each node has had, the latest last.
    history = NodeHealth.objects.filter(node__cluster=records.cluster, since_s__lt=records.end_s)
    for since_s, name, model_id, installed, healthy in history.values_list(
        "since_s", "node__name", "model_id", "installed_parts", "healthy_parts"
    ):
        if models[name][-1:] != [model_id]:
            for before_id in models[name][-1:]:
                pools[before_id][0].append(Health(since_s, name, 0, 0))
            models[name].append(model_id)
        pools[model_id][0].append(Health(since_s, name, installed, healthy))
    for stay in records.stays:
        unplaced = stay.parts
        for name, parts, _ in stay.spots:
            if had := models.get(name):
                model_id = stay.model_id if stay.model_id in had else had[-1]
                pools[model_id][1].append(Hold(stay.start_s, stay.end_s, name, parts))
                unplaced -= parts
        if unplaced > 0 and stay.model_id in pools:
            pools[stay.model_id][1].append(Hold(stay.start_s, stay.end_s, "", unplaced))
    for wait in records.waits:
        for wanted_id in pools.keys() & wait.model_ids if wait.model_ids else pools:
            pools[wanted_id][2].append(Want(wait.start_s, wait.end_s, wait.parts, wait.copies))
    return pools
