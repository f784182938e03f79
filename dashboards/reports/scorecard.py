"""Two periods side by side, by default those before and after `enforce` began."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

from django.conf import settings

from budgets.periods import Days
from common import clock
from common.database import consistent_read
from common.errors import Refused
from common.templatetags.figures import when
from dashboards.delivery import deliveries, ratio_over
from dashboards.operations.blocks import Note, ratio
from dashboards.operations.figures.activity import total_use
from dashboards.operations.figures.capacity import capacity_totals, rates_of
from dashboards.operations.figures.waits import waits_by_class, waits_in
from dashboards.operations.pages.parts import age_of
from dashboards.operations.scope import Scope
from dashboards.reports.periods import DAY, recorded_days, scope_of
from engine.jobs import JobClass
from people.models import AuditEvent, User
from scheduler_bridge.models import Cluster, NodeOutage, Run
from scheduler_bridge.records import JobState
from scheduler_bridge.spans import of_cluster, runs_alive
from scheduler_bridge.telemetry.models import CardEvent
from tabular.faults import counted

LONGEST_DEFAULT_DAYS = 90
RECENT_DAYS = 28  # Of each period, where there is no switch to `enforce` to go by.


class Measure(NamedTuple):
    label: str
    kind: str  # One of the cockpit's `FORMATS`.
    view: str = ""  # Of the cockpit, that shows the same figure.


MEASURES = {
    "delivered_of_owed": Measure("Delivered ÷ owed", "percent", "overview"),
    "worst_team": Measure("The worst-served project's delivered ÷ owed", "percent"),
    "occupancy": Measure("Occupancy", "percent", "overview"),
    "idle_rate": Measure("Idle rate of held cards", "percent", "idle"),
    **{
        f"{job_class}_wait_{name}_s": Measure(f"{label} wait, {job_class}", "span", "queue")
        for job_class in JobClass
        for name, label in (("median", "Median"), ("p90", "p90"))
    },
    "gave_up": Measure("Jobs that gave up waiting", "number", "queue"),
    "preemptions": Measure("Preemptions", "number"),
    "repairs_by_hand": Measure("Repairs that needed a person", "number"),
}


class Score(NamedTuple):
    value: float | None = None
    detail: str = ""
    url: str = ""


@dataclass(frozen=True, slots=True)
class Line:
    name: str
    measure: Measure
    before: Score
    after: Score

    @property
    def change(self) -> float | None:
        return None if self.before.value is None or self.after.value is None else self.after.value - self.before.value


@dataclass(frozen=True, slots=True, kw_only=True)
class Scorecard:
    before: Days
    after: Days
    enforced_on: date | None  # Only if the periods were chosen around that day.
    lines: list[Line]
    notes: list[str]


@consistent_read()
def scorecard(user: User, before: Days | None, after: Days | None, cluster: Cluster | None = None) -> Scorecard:
    enforced_on = None
    if before is None and after is None:
        before, after, enforced_on = _default_periods([cluster] if cluster else list(Cluster.objects.all()))
    if before is None or after is None:
        raise Refused("Give both periods, or neither.")
    scopes = [scope_of(user, days, cluster) for days in (before, after)]
    earlier, later = (dict(_scores(scope)) for scope in scopes)
    waited = {name for name in (*earlier, *later) if "_wait_" in name} or {"batch_wait_median_s", "batch_wait_p90_s"}
    lines = [
        Line(name, measure, earlier.get(name, Score()), later.get(name, Score()))
        for name, measure in MEASURES.items()
        if name in waited or "_wait_" not in name
    ]
    notes = [note for scope in scopes for note in _caveats(scope)]
    if _length(before) != _length(after):
        notes.append(f"The periods have {_length(before)} and {_length(after)} days, so counts are not comparable.")
    return Scorecard(before=before, after=after, enforced_on=enforced_on, lines=lines, notes=list(dict.fromkeys(notes)))


def _length(days: Days) -> int:
    return (days.last_day - days.first_day).days + 1


def _default_periods(clusters: list[Cluster]) -> tuple[Days, Days, date | None]:
    """As long as the records allow on both sides. The day of the switch is in neither."""
    recorded = recorded_days(clusters) or Days(clock.today() - DAY, clock.today() - DAY)
    if enforced := min(filter(None, map(_last_enforced, clusters)), default=None):
        day, last = enforced[0], min(enforced[1], recorded.last_day)
        count = min(LONGEST_DEFAULT_DAYS, (day - recorded.first_day).days, (last - day).days)
        if count > 0:
            return Days(day - count * DAY, day - DAY), Days(day + DAY, day + count * DAY), day
    length, last = DAY * max(1, min(RECENT_DAYS, _length(recorded) // 2)), recorded.last_day
    return Days(last - 2 * length + DAY, last - length), Days(last - length + DAY, last), None


def _last_enforced(cluster: Cluster) -> tuple[date, date] | None:
    """The day on which its latest stretch under `enforce` began, and that stretch's last whole day."""
    found, is_enforcing = None, False
    for event in AuditEvent.objects.filter(action="set mode", subject=cluster.name).order_by("at_s", "pk"):
        day, was_enforcing = clock.moment(event.at_s).date(), is_enforcing
        is_enforcing = event.detail.get("mode") == Cluster.Mode.ENFORCE
        if is_enforcing and not was_enforcing:
            found = (day, date.max)
        elif found and was_enforcing and not is_enforcing:
            found = (found[0], day - DAY)
    return found


def _caveats(scope: Scope) -> Iterator[str]:
    if late := [block.text for block in age_of(scope.period) if isinstance(block, Note)]:
        yield from late
    elif not (covered := scope.period.covered):
        yield f"No records cover {scope.days_text}."
    elif covered != (scope.start_s, scope.end_s):
        yield f"Of {scope.days_text}, the records cover only {when(covered[0])} to {when(covered[1])}."


def _scores(scope: Scope) -> Iterator[tuple[str, Score]]:
    def linked(name: str, value: float | None) -> tuple[str, Score]:
        return name, Score(value, url=scope.url(MEASURES[name].view))

    owed = [found for found in deliveries(Days(*scope.days), scope.user).values() if found.is_project and found.owed]
    if owed:
        url = scope.url("overview") if scope.user.sees_everything else ""  # Its Impact is the whole site's.
        yield "delivered_of_owed", Score(ratio_over(owed), url=url)
        worst = min(owed, key=lambda found: (found.ratio or 0, -(found.owed or 0)))
        yield "worst_team", Score(worst.ratio, worst.path, worst.node.get_absolute_url())
    if not scope.period.covered:
        return
    use, waits = total_use(scope), waits_by_class(waits_in(scope))
    yield linked("occupancy", rates_of(capacity_totals(scope))["occupancy"])
    yield linked("idle_rate", ratio(use.idle, use.measured))
    for job_class in JobClass:
        if job_class in waits:
            yield linked(f"{job_class}_wait_median_s", waits[job_class].median)
            yield linked(f"{job_class}_wait_p90_s", waits[job_class].p90)
    yield linked("gave_up", sum(figures.gave_up for figures in waits.values()))
    alive = Run.objects.filter(runs_alive(scope.start_s, scope.end_s))
    runs = [of_cluster(alive, cluster) for cluster in scope.clusters]
    was_connected = any(own.filter(spots__isnull=False).exists() for own in runs)
    yield "preemptions", _preemptions(scope, runs, was_connected)
    yield "repairs_by_hand", _repairs(scope, was_connected)


def _preemptions(scope: Scope, runs: list[Any], was_connected: bool) -> Score:
    """A file may have no states, or only each job's last run. So files that tell of no preemption prove nothing."""
    from_files = Run.objects.filter(state=JobState.PREEMPTED, spots__isnull=True)
    if not was_connected and not any(of_cluster(from_files, cluster).exists() for cluster in scope.clusters):
        return Score(None, "the files record none")
    ended = [own.preempted().filter(end_s__lte=scope.end_s) for own in runs]
    keys = [key for own in ended for key in own.values_list("pk", flat=True)]
    return Score(Run.objects.visible_among(keys, scope.user).count())


def _repairs(scope: Scope, was_connected: bool) -> Score:
    """Nodes that someone had to resume, and cards that someone returned."""
    if scope.first_day < clock.today() - timedelta(days=settings.TELEMETRY_DAYS):
        return Score(None, "cards' events are no longer kept")
    period = (scope.start_s, scope.end_s - 1)
    nodes = NodeOutage.objects.filter(node__cluster__in=scope.clusters, repaired=True, until_s__range=period)
    cards = CardEvent.objects.filter(card__node__cluster__in=scope.clusters, degraded=False, at_s__range=period)
    by_hand = [*nodes.values_list("needed_person", flat=True), *map(bool, cards.values_list("actor", flat=True))]
    told = [needed for needed in by_hand if needed is not None]
    if not told and (by_hand or not was_connected):
        return Score(None, f"not recorded for {counted(len(by_hand), 'repair')}" if by_hand else "")
    untold = f", and not recorded for {len(by_hand) - len(told):,} more" if len(told) < len(by_hand) else ""
    return Score(sum(told), f"of {counted(len(told), 'repair')}{untold}")
