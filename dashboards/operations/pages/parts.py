"""Pieces that several views share."""

from collections.abc import Iterator

from django.urls import reverse

from common import clock
from common.templatetags.figures import ago, amount, when
from dashboards.operations.blocks import Age, Figure, Link, Note, percent
from dashboards.operations.figures.waiting import WaitingJob
from dashboards.operations.scope import Scope
from dashboards.summaries.period import Period
from engine.units import HOUR_S, MINUTE_S
from scheduler_bridge.models import Job
from tabular.faults import counted

LATE_S = 10 * MINUTE_S


def job_link(job: Job | WaitingJob) -> Link:
    return link_to(job.pk, job.job_id)


def link_to(job_key: int, job_id: str) -> Link:
    return Link(job_id, reverse("job", args=[job_key]))


def in_cards(count: float) -> str:
    return "1 card" if count == 1 else f"{amount(count)} cards"


def covered(coverage: float | None) -> str:
    return f"{percent(coverage)} of held time measured" if coverage else "no telemetry"


def utilization_figure(utilization: float | None, coverage: float | None) -> Figure:
    note = f"mean activity, {percent(coverage)} measured" if coverage else covered(coverage)
    return Figure("Utilization", utilization, "percent", note)


def telemetry_notes(scope: Scope) -> Iterator[Note]:
    """Says what is missing or stale, so that no figure is trusted more than it should be."""
    is_staff, without = scope.user.sees_everything, []
    for cluster in scope.clusters:
        monitor = scope.monitors.get(cluster.pk)
        link = Link("Telemetry settings", reverse("telemetry-settings", args=[cluster.pk])) if is_staff else None
        if monitor and monitor.problem:
            cause = f" {monitor.problem}" if is_staff else ""
            yield Note(
                f"The telemetry of {cluster} cannot be read in full, so new time may be unknown.{cause}",
                "warning",
                link,
            )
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


def age_of(period: Period, table: str = "") -> list[Age | Note]:
    """Of figures that come from the daily summaries."""
    now_s, lags = clock.now_s(), list(period.lags())
    if not lags:
        ends_s = [calendar.span[1] for calendar in period.calendars.values() if calendar.span]
        return [Age(f"The records reach to {when(max(ends_s))}.", now_s)] if ends_s else []
    at_s = min(lag.day.start_s if lag.made_s is None else lag.made_s for lag in lags)
    if late := {lag.day.number for lag in lags if lag.made_s is None or now_s - lag.made_s > LATE_S}:
        text = (
            f"These figures lack new records of {counted(len(late), 'day')}. Refresh in a moment. "
            "If this stays, an admin should check that the background work is running."
        )
        return [
            Note(text, "warning"),
            Age(f"Summed up at {when(at_s)}.", at_s, is_late=True, table=table),
        ]
    return [Age(f"Summed up at {when(at_s)} ({ago(at_s)}). Later changes are on their way.", at_s)]
