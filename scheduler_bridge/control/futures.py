"""Keeps each cluster's futures fresh. They run in a process of their own, at low priority, and rest in between."""

import json
import logging
import time
from collections import defaultdict
from typing import Any

from django.db import transaction

from background import aside
from common.busy import unless_busy
from common.database import consistent_read, insert_rows, sole_right
from engine.advice.estimates import StartEstimate
from engine.advice.futures import Foresight, foresee
from engine.decide import decide
from engine.units import MINUTE_S
from scheduler_bridge.control.queue import store_queue
from scheduler_bridge.models import Cluster, Futures, Node, ProjectFutures
from scheduler_bridge.repacks.drafting import snapshot_of
from scheduler_bridge.state.job_statistics import job_statistics_of
from scheduler_bridge.state.policy import planning_timer, policy_of
from scheduler_bridge.state.turns import is_small

logger = logging.getLogger(__name__)
EVERY_S = 2 * MINUTE_S  # For a connected cluster.
UNCONNECTED_EVERY_S = 10 * MINUTE_S  # Its jobs stay as they are, but budgets may change.
REST = 4  # Times the CPU time that they took.
# A command may take the first, and the second for each job, up to the third. The background may take more.
LEAST_CPU_S, CPU_S_A_JOB, MOST_CPU_S = 2, 0.001, 15
PATIENCE_IN_BACKGROUND = 6


def keep_futures() -> None:
    """What runs on a timer. It returns at once."""
    if not aside.is_running(run_due) and _due_clusters():
        aside.start(run_due)


def run_due() -> None:
    with sole_right("futures") as is_ours:
        for cluster in _due_clusters() if is_ours else ():
            try:
                # Noted first, so that futures which fail or are killed are not begun again at once.
                Futures.objects.update_or_create(
                    cluster=cluster, defaults={"rests_until_s": int(time.time()) + EVERY_S}
                )
                _run(cluster, PATIENCE_IN_BACKGROUND)
            except Exception:
                logger.exception("The futures of %s failed, and will be tried again", cluster)


def refresh_futures(cluster: Cluster) -> None:
    """For a command, which cannot count on a server. It takes seconds, so no web request may call it."""
    if cluster.nodes.present().exists() and (is_small(cluster) or cluster in _due_clusters()):
        with unless_busy():
            _run(cluster, 1)


def _due_clusters() -> list[Cluster]:
    stored = Futures.objects.in_bulk()
    with_nodes = Cluster.objects.filter(pk__in=Node.objects.present().values("cluster"))
    return [cluster for cluster in with_nodes if cluster.pk not in stored or _is_due(cluster, stored[cluster.pk])]


def _is_due(cluster: Cluster, last: Futures) -> bool:
    has_rested = time.time() >= last.rests_until_s
    if last.as_of_s is None or cluster.seen_s is None:
        return has_rested
    if cluster.backend:
        return has_rested and abs(cluster.seen_s - last.as_of_s) >= EVERY_S
    return has_rested or cluster.seen_s != last.as_of_s


def _run(cluster: Cluster, patience: int) -> None:
    began_s = time.thread_time()
    with consistent_read():
        cluster = Cluster.objects.get(pk=cluster.pk)
        snapshot, policy = snapshot_of(cluster), policy_of(cluster)
        statistics = job_statistics_of(cluster, snapshot.now_s)
        keys = {job_id: (pk, key) for job_id, pk, key in cluster.jobs.active().values_list("job_id", "pk", "project")}
    decision = decide(snapshot, policy, out_of_time=planning_timer(policy))
    allowed_s = patience * min(MOST_CPU_S, LEAST_CPU_S + CPU_S_A_JOB * (len(snapshot.waiting) + len(snapshot.running)))
    ready_s = time.thread_time()
    seen = foresee(snapshot, policy, decision, statistics, lambda: (time.thread_time() - ready_s) / allowed_s)
    rows = [(cluster.pk, key, *map(json.dumps, values)) for key, values in _by_project(seen, keys).items()]
    rest_s = max(REST * (time.thread_time() - began_s), 0 if cluster.backend else UNCONNECTED_EVERY_S)
    rests_until_s = int(time.time() + rest_s)
    values = {"as_of_s": snapshot.now_s, "rests_until_s": rests_until_s, "finished_jobs": statistics.finished}
    with transaction.atomic():
        Futures.objects.update_or_create(cluster=cluster, defaults=values)
        ProjectFutures.objects.filter(futures=cluster.pk).delete()
        insert_rows(ProjectFutures, ("futures_id", "project_key", "starts", "ends", "newcomers"), rows)
        if Cluster.objects.filter(pk=cluster.pk, backend="", seen_s=cluster.seen_s).exists():
            store_queue(cluster, decision, snapshot.now_s, keep_log=False)  # No loop does it for such a cluster.


def _by_project(seen: Foresight, keys: dict[str, tuple[int, int]]) -> dict[int, tuple[Any, Any, Any]]:
    """`keys` has each job's own and its project's. An array's start is that of its first waiting task."""
    starts: dict[int, dict[int, StartEstimate]] = defaultdict(dict)
    ends: dict[int, dict[int, StartEstimate]] = defaultdict(dict)
    for job_id, (job_key, project_key) in keys.items():
        for found, estimates in ((starts, seen.starts), (ends, seen.ends)):
            if job_id in estimates:
                found[project_key][job_key] = estimates[job_id]
    projects = {*starts, *ends, *(int(project_id) for project_id in seen.newcomers if project_id)}
    unassigned = seen.newcomers.get("", {})
    return {key: (starts[key], ends[key], _brief(seen.newcomers.get(str(key), unassigned))) for key in projects}


def _brief(by_model: dict[str, dict[int, StartEstimate]]) -> dict[str, dict[int, StartEstimate]]:
    """Of sizes that start alike, only the largest is kept."""
    largest = {model: {estimate: size for size, estimate in its.items()} for model, its in by_model.items()}
    return {model: {size: estimate for estimate, size in its.items()} for model, its in largest.items()}
