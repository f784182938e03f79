"""How a record meets what is stored: which job and run it belongs to, and what it may change.

Exports overlap and arrive in any order, so an older record never undoes a newer one.
"""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from common.errors import Conflict
from engine.units import DAY_S, HOUR_S, MINUTE_S
from scheduler_bridge.models import Job, Run
from scheduler_bridge.records import JobRecord, JobState, Needs

# A requeue resets the submit time to the end of the run before. A reused id comes back weeks later.
SAME_JOB_GAP_S = DAY_S
_PROGRESS = {JobState.WAITING: 0, JobState.RUNNING: 1, JobState.LOST: 1}  # Any other state is final.
_NEVER_RERUN = (JobState.COMPLETED, JobState.CANCELLED)
_ZONE_STEP_S = 15 * MINUTE_S
_PLAIN_NEEDS = [(field.name, field.default) for field in fields(Needs)]


def last_time_s(record: JobRecord) -> int:
    return record.end_s or record.seen_until_s or record.start_s or record.submit_s


def find_job(candidates: Iterable[Job], record: JobRecord, account_id: int, user_id: int | None) -> Job | None:
    """Among the jobs with the record's id."""
    for job in candidates:
        if user_id and job.user_id and user_id != job.user_id:
            continue
        if job.submit_s == record.submit_s and JobState.WAITING in (job.state, record.state):
            return job  # A job's account may change while it waits.
        if job.account_id == account_id and is_near(job, record):
            return job
    return None


def parts_of_one_job(candidates: Iterable[Job], record: JobRecord, account_id: int, user_id: int | None) -> list[Job]:
    """Runs that came out of order look like separate jobs until the record between them comes. The newest is last."""
    parts = [job for job in candidates if job.account_id == account_id and is_near(job, record)]
    parts = [job for job in parts if not user_id or job.user_id in (None, user_id)]
    if len(parts) < 2 or len({job.user_id for job in parts} - {None}) > 1:
        return []
    return sorted(parts, key=lambda job: (job.state_s, _PROGRESS.get(JobState(job.state), 2)))


def is_near(job: Job, record: JobRecord) -> bool:
    return record.submit_s - SAME_JOB_GAP_S <= job.last_s and job.submit_s - SAME_JOB_GAP_S <= last_time_s(record)


def find_run(runs: list[Run], record: JobRecord, start_s: int) -> Run | None:
    """A job holds its cards once at a time, so an overlap is the same run, cut by `sacct --truncate`."""
    same_start = next((run for run in runs if run.start_s == start_s), None)
    overlapping = (
        run
        for run in runs
        if start_s < (run.end_s or run.seen_until_s or 0)
        and run.start_s < last_time_s(record)
        and record.submit_s <= run.start_s
        and run.parts == sum(holding.parts for holding in record.holdings)
        and run.state in (record.state, JobState.RUNNING)
        and run.job.submit_s == record.submit_s
    )
    moved = (run for run in runs if _start_has_moved(run, record, start_s))
    return same_start or next(moved, None) or next(overlapping, None)


def _start_has_moved(run: Run, record: JobRecord, start_s: int) -> bool:
    return record.start_may_move and run.end_s is None and record.submit_s <= run.start_s < start_s


def is_unbounded(record: JobRecord) -> bool:
    """Whether it says that a run goes on, and not until when that is known."""
    return record.start_s is not None and record.end_s is None and record.seen_until_s is None


def was_ended_since(runs: list[Run], record: JobRecord, as_of_s: int) -> bool:
    """A later file lacked the run. A file that is no newer than the last to show it must not start it again."""
    lost = (run for run in runs if run.state == JobState.LOST and run.start_s == record.start_s)
    return is_unbounded(record) and any((run.end_s or 0) >= as_of_s for run in lost)


def refuse_other_zone(job: Job, stored: list[Run], record: JobRecord) -> None:
    """A finished job whose every time is off by one zone's offset would be charged again, as a second run."""
    if record.state not in _NEVER_RERUN or record.start_s is None or record.end_s is None:
        return
    shift_s = record.submit_s - job.submit_s
    if (
        not shift_s
        or shift_s % _ZONE_STEP_S
        or abs(shift_s) > DAY_S
        or any(r.start_s == record.start_s for r in stored)
    ):
        return
    unshifted = (record.state, record.start_s - shift_s, record.end_s - shift_s)
    if any((run.state, run.start_s, run.end_s) == unshifted for run in stored):
        raise Conflict(
            f"Job {job.job_id} is stored with all its times {abs(shift_s) / HOUR_S:g} h "
            f"{'earlier' if shift_s > 0 else 'later'} than in this file, so one of the two was read in the wrong time "
            "zone. Nothing was imported. Set --timezone; or, if the stored times are wrong, import the whole history "
            "again with `gpufolio import_jobs --replace`."
        )


def state_time_s(record: JobRecord) -> int:
    return record.start_s or record.end_s or record.submit_s


def job_changes(job: Job, record: JobRecord, *, live: bool) -> dict[str, Any]:
    wanted: dict[str, Any] = {
        "submit_s": min(job.submit_s, record.submit_s),
        "last_s": max(job.last_s, last_time_s(record)),
    }
    is_newest = (state_time_s(record), _PROGRESS.get(record.state, 2)) >= (
        job.state_s,
        _PROGRESS.get(JobState(job.state), 2),
    )
    if is_newest or (live and record.state in _PROGRESS):
        wanted |= {"state": record.state, "state_s": max(job.state_s, state_time_s(record))}
        details = job_details(record)
        wanted |= {name: value for name, value in details.items() if value not in ("", None)}
        if live and record.state == JobState.WAITING:  # A requeued job is not tied to the model that it last ran on.
            wanted["model_names"] = details["model_names"]
        if record.needs is not None:
            wanted |= {"needs": needs_as_json(record.needs), "priority": record.priority}
    return {name: value for name, value in wanted.items() if getattr(job, name) != value}


def job_details(record: JobRecord) -> dict[str, Any]:
    models = record.models or [holding.model for holding in record.holdings if holding.model]
    return {
        "name": record.name,
        "job_class": record.job_class,
        "model_names": "|".join(models),
        "partition": record.partition,
        "time_limit_s": record.time_limit_s,
        "min_runtime_s": record.min_runtime_s,
    }


def needs_as_json(needs: Needs | None) -> dict[str, Any] | None:
    if needs is None:
        return None
    return {name: value for name, default in _PLAIN_NEEDS if (value := getattr(needs, name)) != default} or None


def run_changes(run: Run, record: JobRecord, start_s: int) -> dict[str, Any]:
    wanted: dict[str, Any] = {
        "start_s": start_s if _start_has_moved(run, record, start_s) else min(run.start_s, start_s)
    }
    has_ended = run.end_s is not None and run.state != JobState.LOST
    if has_ended and (record.end_s is None or record.state == JobState.LOST):
        return {}
    if record.end_s is None:
        seen = [at_s for at_s in (run.seen_until_s, record.seen_until_s) if at_s is not None]
        wanted |= {"end_s": None, "seen_until_s": max(seen, default=None), "idle_since_s": record.idle_since_s}
    elif not has_ended or record.end_s >= (run.end_s or 0):
        wanted |= {"end_s": record.end_s, "seen_until_s": None}
    if not has_ended and start_s - run.start_s == HOUR_S:
        wanted["start_s"] = start_s  # It began in the hour that daylight saving repeats, which only its end shows.
    if "end_s" in wanted:
        wanted |= {"state": record.state, "suspended_s": max(run.suspended_s, record.suspended_s)}
        wanted |= {name: value for name, value in run_cards(record).items() if value}
        if not any(holding.model for holding in record.holdings) and _same_size(run, record):
            del wanted["holdings"]  # An export without models must not erase those of an earlier one.
    return {name: value for name, value in wanted.items() if getattr(run, name) != value}


def run_cards(record: JobRecord) -> dict[str, Any]:
    return {
        "holdings": [list(holding) for holding in record.holdings],
        "nodes": ",".join(record.nodes),
        "spots": [[node, parts, list(cards)] for node, parts, cards in record.spots] or None,
    }


def _same_size(run: Run, record: JobRecord) -> bool:
    stored = sum(parts + shards for _, parts, shards in run.holdings)
    return bool(record.holdings) and stored == sum(parts + shards for _, parts, shards in record.holdings)
