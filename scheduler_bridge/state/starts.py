"""Likely starts, read from the stored futures. Nothing here simulates."""

from collections.abc import Collection, Iterable
from typing import Any

from common import clock
from common.database import InList
from engine.advice.estimates import StartEstimate, newcomer_start
from engine.units import CARD, HOUR_S
from scheduler_bridge.models import Cluster, Job, ProjectFutures
from scheduler_bridge.records import JobState

STALE_S = 6 * HOUR_S  # Futures that are this much older than their cluster's last reading are not shown.


def reading_s(cluster: Cluster) -> int:
    """The time as of which the cluster is known."""
    return cluster.seen_s or clock.now_s()


def likely_start(cluster: Cluster, project_id: int, gpus: float, model: str = "") -> StartEstimate | None:
    """Of a job that is submitted now. None if it is not known, or if no model has so many cards."""
    return start_if_new(cluster, project_id, clock.now_s(), -int(-gpus // 1), [model] if model else [])


def start_if_new(
    cluster: Cluster, project_id: int, submit_s: int, cards: int, models: Collection[str]
) -> StartEstimate | None:
    row = _rows([cluster.pk], [project_id], "newcomers").get((cluster.pk, project_id))
    return _as_newcomer(row, submit_s, cards, models) if row else None


def starts_of(jobs: Iterable[Job]) -> dict[int, StartEstimate]:
    """By key, for those that wait and have one. A job that came after the futures has a newcomer's."""
    hopeful = [job for job in jobs if job.state == JobState.WAITING and not is_held_back(job)]
    rows = _rows({job.cluster_id for job in hopeful}, {job.project_id for job in hopeful}, "starts", "newcomers")
    found = {}
    for job in hopeful:
        if (row := rows.get((job.cluster_id, job.project_id))) and (estimate := _start_of(job, row)):
            found[job.pk] = estimate.not_before(row["reading_s"])
    return found


def likely_end(job: Job) -> StartEstimate | None:
    """Of a running job, if nothing stops it. None if it began after the futures."""
    row = _rows([job.cluster_id], [job.project_id], "ends").get((job.cluster_id, job.project_id))
    if job.state != JobState.RUNNING or not row or str(job.pk) not in row["ends"]:
        return None
    return StartEstimate(*row["ends"][str(job.pk)]).not_before(row["reading_s"])


def is_held_back(job: Job) -> bool:
    """Whether time alone cannot start it."""
    needs = job.needed
    fits_nowhere = any(reason["code"] == "no_matching_spec" for reason in job.reasons or ())
    return bool(needs.held or needs.awaits_dependency or needs.scheduler_blocks or fits_nowhere)


def _start_of(job: Job, row: dict[str, Any]) -> StartEstimate | None:
    # One that has run since the futures has had the start that they gave it.
    if (stored := row["starts"].get(str(job.pk))) and job.last_s <= row["futures__as_of_s"]:
        return StartEstimate(*stored)
    models = [name for name in job.model_names.split("|") if name]
    since_s = max(job.last_s, row["futures__as_of_s"])
    estimate = _as_newcomer(row, since_s, -(-job.parts // CARD), models)
    # It still waits, so a newcomer who would have started by now is not like it.
    return estimate if estimate and (estimate.likely_s is None or estimate.likely_s > row["reading_s"]) else None


def _as_newcomer(row: dict[str, Any], submit_s: int, cards: int, models: Collection[str]) -> StartEstimate | None:
    by_model = {
        model: {int(size): StartEstimate(*times) for size, times in by_size.items()}
        for model, by_size in row["newcomers"].items()
    }
    estimate = newcomer_start(by_model, cards, models)
    return estimate and estimate.later_by(submit_s - row["futures__as_of_s"])


def _rows(clusters: Collection[int], projects: Collection[int], *columns: str) -> dict[tuple[int, int], Any]:
    stored = ProjectFutures.objects.filter(futures__in=clusters, project_key__in=InList(projects))
    found = {}
    for row in stored.values("futures", "project_key", "futures__as_of_s", "futures__cluster__seen_s", *columns):
        known_s = row["futures__cluster__seen_s"] or clock.now_s()
        if abs(known_s - row["futures__as_of_s"]) <= STALE_S:
            found[row["futures"], row["project_key"]] = {**row, "reading_s": known_s}
    return found
