"""Cards that nobody holds, and held cards that do nothing."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

from django.conf import settings
from django.urls import reverse

from common import clock
from common.templatetags.figures import ago, amount, span
from dashboards.operations import charts
from dashboards.operations.blocks import (
    Block,
    Chart,
    Column,
    Figure,
    Figures,
    Lead,
    Link,
    Side,
    Table,
    Tag,
    percent,
    ratio,
)  # fmt: skip
from dashboards.operations.figures.activity import RunUse, grouped, total_of, use_by_run
from dashboards.operations.figures.capacity import capacity_of
from dashboards.operations.figures.costs import bills
from dashboards.operations.pages.parts import covered, job_link, telemetry_notes
from dashboards.operations.scope import Scope, card_hours
from engine.units import CARD
from scheduler_bridge.telemetry.idle import exemption_of, fresh_watches, is_warned
from scheduler_bridge.telemetry.models import RunWatch

MOST_BARS = 12
COLUMNS = [
    Column("held", "Held, h", "number"),
    Column("idle", "Idle, h", "number"),
    Column("idle_rate", "Idle rate", "percent"),
    Column("coverage", "Measured", "percent"),
]


def idle_watches(scope: Scope) -> Iterator[tuple[RunWatch, bool]]:
    """The runs with idle cards now, and whether each has lasted long enough for a warning."""
    for cluster in scope.clusters:
        options = scope.options(cluster)
        watches = fresh_watches(cluster, options, clock.now_s()).filter(idle_parts__gt=0, run__job__in=scope.jobs())
        for watch in watches.select_related(
            *(f"run__job__{name}" for name in ("project", "user", "account", "cluster"))
        ):
            if scope.accepts(watch.run.model_names):
                yield watch, _spell_s(watch) >= options.warn_after_s and not exemption_of(watch, options)


def build(scope: Scope) -> list[Block]:
    runs = use_by_run(scope)
    use, capacity, found = total_of(runs), capacity_of(scope).total, bills(scope).values()
    lead = f"What held cards did from {scope.days_text} is unknown."
    if use.measured:
        lead = f"Held cards were idle for {percent(use.idle / use.measured)} of the time measured from "
        lead += f"{scope.days_text}: {amount(card_hours(use.idle))} card-hours."
    levels = " or ".join(sorted({percent(scope.options(cluster).idle_below) for cluster in scope.clusters}))
    cost = sum(bill.idle_cost for bill in found) if use.measured and any(bill.priced for bill in found) else None
    figures = [
        Figure("Held by nobody", ratio(capacity["free"], capacity["healthy"]), "percent", "of all healthy card-hours"),
        Figure("Held but idle", ratio(use.idle, use.measured), "percent", covered(use.coverage)),
        Figure(f"Idle cost, {settings.CURRENCY}", cost, "money", f"idle is below {levels} activity"),
        Figure("Utilization", ratio(use.load, use.measured), "percent", covered(use.coverage)),
    ]
    return [
        Lead(lead),
        *telemetry_notes(scope),
        Figures(figures),
        _jobs(scope),
        *([_by_project(scope, runs)] if runs else []),
        Side([_table(runs, "user"), _table(runs, "spec")]),
    ]


def _spell_s(watch: RunWatch) -> int:
    return watch.measured_s - (watch.idle_since_s or watch.partly_idle_since_s or watch.measured_s)


def _jobs(scope: Scope) -> Table:
    rows: list[dict[str, Any]] = []
    for watch, _ in idle_watches(scope):
        run, job = watch.run, watch.run.job
        exemption = exemption_of(watch, scope.options(job.cluster))
        pattern = "never seen busy" if watch.last_busy_s is None else f"was busy, stopped {ago(watch.last_busy_s)}"
        row = {
            "job": job_link(job),
            "cluster": job.cluster.name,
            "project": job.project.path,
            "user": str(job.user or ""),
            "pattern": pattern if watch.idle_since_s else f"uses part of its {amount(run.parts / CARD)} cards",
            "status": f"exempt: {exemption}" if exemption else Tag("warned", "warn") if is_warned(watch) else "watched",
            "cards": watch.idle_parts / CARD,
            "for": _spell_s(watch),
            "card_hours": card_hours(watch.idle_parts * _spell_s(watch)),
        }
        if run.stop_cause:
            row["status"] = Tag("stopping", "bad")
        elif scope.user.sees_everything and not exemption:
            row["exempt"] = Link("Exempt", reverse("idle-exempt", args=[job.pk]))
        rows.append(row)
    columns = [Column(key, key.capitalize()) for key in ("job", "cluster", "project", "user", "pattern", "status")]
    columns += [Column("cards", "Idle cards", "number"), Column("for", "For", "span")]
    columns += [Column("card_hours", "Card-hours", "number")] + [Column("exempt", "")] * scope.user.sees_everything
    reclaiming = [
        f"{cluster} ({span(options.reclaim_after_warning_s)} after the warning, in enforce mode)"
        for cluster in scope.clusters
        if (options := scope.options(cluster)).reclaim
    ]
    note = f"Reclaiming is on for {', '.join(reclaiming)}." if reclaiming else "Owners are warned. Reclaiming is off."
    action = None
    if scope.user.sees_everything:
        action = Link("Policy", reverse("telemetry-settings", args=[scope.clusters[0].pk]))
    rows.sort(key=lambda row: -row["card_hours"])
    return Table("jobs", "Jobs holding idle cards now", columns, rows, note, "No job is known to be idle.", action)


def _table(runs: Sequence[RunUse], by: str) -> Table:
    groups = sorted(grouped(runs, attrgetter(by)).items(), key=lambda item: (-item[1].idle, -item[1].held))
    rows = [{by: name} | use.cells() for name, use in groups]
    note = "In card-hours. The rate is of measured time."
    return Table(f"by-{by}", f"By {by}", [Column(by, by.capitalize()), *COLUMNS], rows, note, "Nothing ran.")


def _by_project(scope: Scope, runs: Sequence[RunUse]) -> Chart:
    table = _table(runs, "project")
    rows = table.rows[:MOST_BARS]
    series = {
        "Idle": [row["idle"] or 0 for row in rows],
        "Busy": [row["held"] * row["coverage"] - (row["idle"] or 0) for row in rows],
        "Unknown": [row["held"] * (1 - row["coverage"]) for row in rows],
    }
    names = [f"{row['project'].rpartition('/')[2]} · {percent(row['idle_rate'])}" for row in rows]
    figure = charts.bars(names, series, "card-hours", (2, 1, 8), [scope.url(project=row["project"]) for row in rows])
    note = "The projects with the most idle time, each with its idle rate. Click one to narrow the view."
    return Chart("By project", figure, table, charts.bar_height(len(rows)), note)
