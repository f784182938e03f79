"""Bounds the time that web requests spend on trying changes, for each user and for the site."""

import time
from hashlib import sha256

from django.core.cache import cache

from assistant.asker import Asker
from assistant.explaining.trying import Tried, try_changes
from background import aside
from common.database import sole_right
from common.errors import Refused
from scheduler_bridge.models import Job
from scheduler_bridge.state.turns import is_small

# Seconds of work in each minute.
FOR_A_USER_S = 10
FOR_THE_SITE_S = 30
UNASKED_S = 3  # On a small cluster remedies come unasked, while the site has spent less than this.
SHARED_FOR_S = 60
TIMEOUT_S = 60
_LIKENESS = (
    *("cluster_id", "project_id", "user_id"),  # The user counts, as the fast lane takes one job of each.
    *("parts", "model_names", "partition", "job_class", "priority", "needs", "time_limit_s", "min_runtime_s"),
)


class TooManyTrials(Refused):
    code = "throttled"
    status = 429


def tried_for(asker: Asker, job: Job, *, asked: bool) -> Tried | None:
    """Unless remedies were `asked` for, it gives only what costs next to nothing."""
    if asker.on_server:
        return try_changes(job.pk)
    if is_small(job.cluster):
        if asked:
            _require_allowance(asker)
        elif _spent_s("site") >= UNASKED_S:
            return None
        began_s = time.thread_time()
        tried = try_changes(job.pk)
        _spend(asker, time.thread_time() - began_s)
        return tried
    if (shared := cache.get(_likeness(job))) or not asked:
        return shared
    _require_allowance(asker)
    with sole_right("remedies") as is_ours:
        if not is_ours:
            raise TooManyTrials("Remedies are being worked out for another job. Ask again in a few seconds.")
        began_s = time.monotonic()
        try:
            tried = aside.call(try_changes, job.pk, timeout_s=TIMEOUT_S)
        finally:
            _spend(asker, time.monotonic() - began_s)
        if tried and not tried.is_placed:
            cache.set(_likeness(job), tried, SHARED_FOR_S)
    return tried


def _likeness(job: Job) -> str:
    values = [getattr(job, name) for name in _LIKENESS]
    return f"remedies:{sha256(repr(values).encode()).hexdigest()}"


def _require_allowance(asker: Asker) -> None:
    if _spent_s(_name_of(asker)) >= FOR_A_USER_S:
        raise TooManyTrials("You have asked for many remedies just now. Ask again in a minute.")
    if _spent_s("site") >= FOR_THE_SITE_S:
        raise TooManyTrials("Many people have asked for remedies just now. Ask again in a minute.")


def _spent_s(name: str) -> float:
    return cache.get(_key(name), 0) / 1000


def _spend(asker: Asker, seconds: float) -> None:
    for key in map(_key, ("site", _name_of(asker))):
        cache.add(key, 0, timeout=120)
        cache.incr(key, round(1000 * seconds))


def _name_of(asker: Asker) -> str:
    return f"user-{asker.user and asker.user.pk}"


def _key(name: str) -> str:
    return f"trying:{name}:{int(time.time() // 60)}"
