"""Stored jobs as the trace of a replay."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from common import clock
from replays.inputs.scope import MAX_JOBS, Scope
from replays.inputs.trace import Trace
from scheduler_bridge.models import Run
from scheduler_bridge.models.jobs import ACTIVE_STATES
from scheduler_bridge.records import Holding, JobRecord, JobState, Needs

_JOB_COLUMNS = (
    "id", "cluster_id", "account__key", "user_id", "job_class", "submit_s", "parts", "model_names", "partition",
    "time_limit_s", "min_runtime_s", "priority", "needs", "state", "last_s",
)  # fmt: skip


class History(NamedTuple):
    trace: Trace
    carried_over: int  # Jobs from before the first day. They arrive then, with the work that they had left.
    job_ids: dict[int, list[str]]  # The trace's ids for each stored job. A waiting array has one for each task.


class PastRun(NamedTuple):
    job_key: int
    seconds: int  # From the first day on.
    parts: int
    model_names: str


def read_history(scope: Scope) -> History:
    work_s, held_parts = _run_times_and_sizes(scope)
    cluster_names = {cluster.pk: cluster.name for cluster in scope.clusters}
    trace, carried_over = Trace(scope.hardware, scope.until_s), 0
    job_ids: dict[int, list[str]] = {}
    rows = scope.jobs.order_by("submit_s", "id").values_list(*_JOB_COLUMNS)
    for row in rows:
        key, cluster_key, account, user_key, job_class, submit_s, parts, models, partition, *rest = row
        time_limit_s, min_runtime_s, priority, needs, state, last_s = rest
        is_earlier = submit_s < scope.start_s
        if is_earlier and key in work_s and not work_s[key]:
            continue
        record = JobRecord(
            job_id="",
            account=account,
            holdings=(Holding("", held_parts.get(key) or parts),),
            submit_s=max(submit_s, scope.start_s),
            state=JobState.WAITING,
            end_s=None if state in ACTIVE_STATES else last_s,
            user=str(user_key or ""),
            job_class=job_class,
            models=tuple(filter(None, models.split("|"))),
            partition=partition,
            time_limit_s=time_limit_s,
            min_runtime_s=min_runtime_s,
            priority=priority,
            needs=Needs(**needs or {}),
            duration_s=work_s.get(key),
        )
        copies = 1 if key in work_s else (needs or {}).get("copies", 1)
        for _ in range(max(1, min(copies, MAX_JOBS - len(trace.jobs)))):
            job_id = str(len(trace.jobs))  # Ids break ties, so this keeps the order of those that arrive together.
            if trace.add(replace(record, job_id=job_id), cluster_names[cluster_key]):
                job_ids.setdefault(key, []).append(job_id)
                carried_over += is_earlier
    return History(trace, carried_over, job_ids)


def _run_times_and_sizes(scope: Scope) -> tuple[Counter[int], dict[int, int]]:
    """By job: the seconds that it ran from the first day on, and the cards of its last run."""
    work_s: Counter[int] = Counter()
    held_parts = {}
    for run in runs_in(scope):
        work_s[run.job_key] += run.seconds
        held_parts[run.job_key] = run.parts
    return work_s, held_parts


def runs_in(scope: Scope) -> Iterator[PastRun]:
    """In order of their starts."""
    now_s = clock.now_s()
    runs = Run.objects.filter(job__in=scope.jobs).order_by("start_s")
    rows = runs.values_list("job_id", "start_s", "end_s", "seen_until_s", "suspended_s", "parts", "model_names")
    for key, start_s, end_s, seen_until_s, suspended_s, parts, model_names in rows:
        seconds = max(0, (end_s or seen_until_s or now_s) - suspended_s - max(start_s, scope.start_s))
        yield PastRun(key, seconds, parts, model_names)
