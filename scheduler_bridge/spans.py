"""Finds the jobs and runs of a stretch of time without reading all that came before or after it."""

from django.db.models import F, Max, Min, Q

from common import clock
from scheduler_bridge.models import Job, Run
from scheduler_bridge.models.jobs import ACTIVE_STATES, LONG_JOB, LONG_RUN, LONG_S


def jobs_alive(start_s: int, end_s: int) -> Q:
    """Those that waited or ran at some time in it."""
    lasted = Q(last_s__gte=start_s)
    reaching = [Job.objects.filter(LONG_JOB, lasted)]
    if start_s <= clock.now_s():
        lasted |= Q(state__in=ACTIVE_STATES)
        reaching.append(Job.objects.active())
    # The "+ 0" keeps the database off the index by submission, along which it would seek the first match.
    firsts_s = [jobs.aggregate(first=Min(F("submit_s") + 0, default=start_s))["first"] for jobs in reaching]
    return lasted & Q(submit_s__gte=min(start_s - LONG_S, *firsts_s), submit_s__lt=end_s)


def runs_alive(start_s: int, end_s: int) -> Q:
    reaching = [Run.objects.filter(LONG_RUN, end_s__gt=start_s), Run.objects.filter(end_s=None)]
    firsts_s = [runs.aggregate(first=Min(F("start_s") + 0, default=start_s))["first"] for runs in reaching]
    lasted = Q(end_s=None) | Q(end_s__gt=start_s)
    return lasted & Q(start_s__gte=min(start_s - LONG_S, *firsts_s), start_s__lt=end_s)


def last_end_s(started_before_s: int) -> int | None:
    """A time by which every run that began before then was over. None while one goes on."""
    earlier = Run.objects.alias(began_s=F("start_s") + 0).filter(began_s__lt=started_before_s)
    long_runs = earlier.filter(LONG_RUN, end_s__gt=started_before_s + LONG_S)
    last_s = long_runs.aggregate(last=Max("end_s", default=started_before_s + LONG_S))["last"]
    return None if earlier.filter(end_s=None).exists() else last_s
