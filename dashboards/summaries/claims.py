"""The runs and waits that count toward what a project is owed and delivered."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from django.db.models import Max, Q

from dashboards.summaries.records import Records
from scheduler_bridge.models import NodeHealth
from scheduler_bridge.models.clusters import parts_by_model


def claim_rows(records: Records, model_ids: Sequence[int], midnight_s: int) -> Iterator[tuple[Any, ...]]:
    """Jobs that asked to run unfunded have no rows, nor have waits that free cards would not have ended."""
    marked = records.jobs.filter(Q(needs__has_key="wants_unfunded") | Q(blocked__isnull=False))
    marks = list(marked.values_list("pk", "needs", "blocked"))
    unfunded = {key for key, needs, _ in marks if needs and needs.get("wants_unfunded")}
    blocked = {key: spans for key, _, spans in marks if spans}
    installed = _most_installed(records)
    reached = _reached_by_partition(records) if len(model_ids) > 1 else {}
    claims: Counter[tuple[Any, ...]] = Counter()
    for span in records.run_spans:
        if span.job_key not in unfunded:
            claims[str(span.model_id or 0), span.project_id, span.start_s, span.end_s, 1] += span.parts
    for wait in records.waits:
        suited = tuple(key for key in model_ids if not wait.model_ids or key in wait.model_ids)
        if suited and wait.job_key not in unfunded and wait.parts <= sum(installed[key] for key in suited):
            within = reached.get(wait.job_key, suited)
            models = _text(suited, tuple(key for key in suited if key in within and wait.parts <= installed[key]))
            for start_s, end_s in _outside(blocked.get(wait.job_key, ()), wait.start_s, wait.end_s):
                claims[models, wait.project_id, start_s, end_s, 0] += wait.parts * wait.copies
    for (models, project_id, start_s, end_s, is_held), parts in claims.items():
        start_s, end_s = max(start_s, records.start_s), min(end_s, records.end_s)
        if start_s < end_s:
            yield models, project_id, start_s - midnight_s, end_s - midnight_s, parts, is_held


def models_in(text: str) -> tuple[list[int], list[int]]:
    """The ids of the models that a claim accepts, and of those that its partitions have and that can hold it."""
    suited, _, usable = text.partition(";")
    return list(map(int, suited.split(","))), list(map(int, (usable or suited).split(",")))


@cache
def _text(suited: tuple[int, ...], usable: tuple[int, ...]) -> str:
    return ";".join(",".join(map(str, ids)) for ids in ((suited,) if usable in ((), suited) else (suited, usable)))


def _reached_by_partition(records: Records) -> dict[int, set[int]]:
    """By job, the models of the nodes that its partitions have today."""
    by_partition: dict[str, set[int]] = defaultdict(set)
    for model_id, mix, partitions in records.cluster.nodes.values_list("model_id", "mix", "partitions"):
        for name in partitions:
            by_partition[name.casefold()].update([model_id, *(group[0] for group in mix or ())])
    if not by_partition:
        return {}
    reached = cache(lambda names: {key for name in names.casefold().split(",") for key in by_partition[name]})
    jobs = records.jobs.exclude(partition="").values_list("pk", "partition")
    return {key: reached(names) for key, names in jobs if reached(names)}


def _most_installed(records: Records) -> Counter[int]:
    """By model, the parts of all nodes that the cluster has had by the end of the records."""
    history = NodeHealth.objects.filter(node__cluster=records.cluster, since_s__lt=records.end_s).order_by()
    most: Counter[tuple[int, int]] = Counter()
    for key, model_id, mix, parts in history.values_list("node_id", "model_id", "mix").annotate(Max("installed_parts")):
        for each_id, (each_parts, _) in parts_by_model(model_id, parts, 0, mix).items():
            most[key, each_id] = max(most[key, each_id], each_parts)
    installed: Counter[int] = Counter()
    for (_, model_id), parts in most.items():
        installed[model_id] += parts
    return installed


def _outside(spans: Sequence[Sequence[Any]], start_s: int, end_s: int) -> Iterator[tuple[int, int]]:
    """What is left of a wait without these spans. Some of the results may be empty."""
    for since_s, until_s in spans:
        yield start_s, min(end_s, since_s)
        start_s = max(start_s, end_s if until_s is None else until_s)
    yield start_s, end_s
