"""Pieces that several views share."""

from collections.abc import Iterator
from functools import cache

from django.urls import reverse

from common import clock
from common.templatetags.figures import ago, amount, when
from dashboards.operations.blocks import Link, Note, percent
from dashboards.operations.scope import Scope
from engine.units import HOUR_S
from scheduler_bridge.models import Job


def job_link(job: Job) -> Link:
    return Link(job.job_id, _job_url().format(job.pk))


@cache
def _job_url() -> str:
    """Reversing it for each of thousands of rows would be a quarter of a view's time."""
    return reverse("job", args=[0]).replace("/0/", "/{}/")


def waited_s(job: Job) -> int:
    """Since its submission, or since it was last requeued."""
    return max(0, (job.cluster.seen_s or clock.now_s()) - job.last_s)


def in_cards(count: float) -> str:
    return f"{amount(count)} card{'s' * (count != 1)}"


def covered(coverage: float | None) -> str:
    return f"{percent(coverage)} of held time measured" if coverage else "no telemetry"


def telemetry_notes(scope: Scope) -> Iterator[Note]:
    """Says what is missing or stale, so that no figure is trusted more than it should be."""
    is_staff, without = scope.user.sees_everything, []
    for cluster in scope.clusters:
        monitor = scope.monitors.get(cluster.pk)
        link = Link("Telemetry settings", reverse("telemetry-settings", args=[cluster.pk])) if is_staff else None
        if monitor and monitor.problem:
            cause = f" {monitor.problem}" if is_staff else ""
            yield Note(f"The telemetry of {cluster} cannot be read, so new time is unknown.{cause}", "warning", link)
        elif monitor is None or monitor.read_until_s is None:
            without.append((cluster, link))
        elif cluster.backend and clock.now_s() - monitor.read_until_s > HOUR_S:
            yield Note(f"The telemetry of {cluster} is read only up to {when(monitor.read_until_s)}.", "warning", link)
        elif monitor.strangers and is_staff:
            yield Note(f"Hosts that match no node of {cluster}: {', '.join(monitor.strangers)}.", link=link)
    if without:
        names = ", ".join(cluster.name for cluster, _ in without)
        yield Note(f"No telemetry has been read for {names}, so what held cards did is unknown.", link=without[0][1])


def as_of(scope: Scope) -> str:
    times_s = [scope.spans[cluster.pk][1] for cluster in scope.clusters if cluster.pk in scope.spans]
    return f"As of {when(min(times_s))} ({ago(min(times_s))})." if times_s else ""
