"""Cards that nobody holds, and held cards that do nothing."""

from functools import partial
from typing import Any

from django.conf import settings
from django.urls import reverse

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
    Rows,
    SideBySide,
    Table,
    Tag,
    percent,
    ratio,
)  # fmt: skip
from dashboards.operations.figures.activity import Use, total_use, use_by_project, use_by_spec, use_by_user
from dashboards.operations.figures.capacity import capacity_totals
from dashboards.operations.figures.costs import total_bill
from dashboards.operations.figures.idle_runs import IdleRun, idle_runs
from dashboards.operations.pages.parts import age_of, covered, link_to, telemetry_notes, utilization_figure
from dashboards.operations.scope import Scope, card_hours
from engine.units import CARD
from scheduler_bridge.telemetry.idle import is_warned

MOST_BARS = 12
COLUMNS = [
    Column("held", "Held, h", "number"),
    Column("idle", "Idle, h", "number"),
    Column("idle_rate", "Idle rate", "percent"),
    Column("coverage", "Measured", "percent"),
]


def build(scope: Scope) -> list[Block]:
    use, capacity, bill = total_use(scope), capacity_totals(scope), total_bill(scope)
    lead = f"What held cards did from {scope.days_text} is unknown."
    link = None
    if use.measured:
        link = Link("See their jobs", scope.url("losses", part="idle"))
        lead = f"Held cards were idle for {percent(use.idle / use.measured)} of the time measured from "
        lead += f"{scope.days_text}: {amount(card_hours(use.idle))} card-hours."
    levels = " or ".join(sorted({percent(scope.options(cluster).idle_below) for cluster in scope.clusters}))
    cost = bill.idle_cost if use.measured and bill.priced else None
    figures = [
        Figure("Held by nobody", ratio(capacity["free"], capacity["healthy"]), "percent", "of all healthy card-hours"),
        Figure("Held but idle", ratio(use.idle, use.measured), "percent", covered(use.coverage)),
        Figure(f"Idle cost, {settings.CURRENCY}", cost, "money", f"idle is below {levels} activity"),
        utilization_figure(ratio(use.load, use.measured), use.coverage),
    ]
    return [
        Lead(lead, link),
        *age_of(scope.period),
        *telemetry_notes(scope),
        Figures(figures),
        _jobs(scope),
        *([_by_project(scope)] if use.held else []),
        SideBySide([_table(use_by_user(scope), "user"), _table(use_by_spec(scope), "spec")]),
    ]


def _job_row(scope: Scope, run: IdleRun) -> dict[str, Any]:
    watch, exemption = run.watch, run.exemption
    pattern = "never seen busy" if watch.last_busy_s is None else f"was busy, stopped {ago(watch.last_busy_s)}"
    row = {
        "job": link_to(run.job_key, run.job_id),
        "cluster": run.cluster.name,
        "project": run.project,
        "user": run.user or "",
        "pattern": pattern if watch.idle_since_s else f"uses part of its {amount(run.parts / CARD)} cards",
        "status": f"exempt: {exemption}" if exemption else Tag("warned", "warn") if is_warned(watch) else "watched",
        "cards": watch.idle_parts / CARD,
        "for": run.spell_s,
        "card_hours": card_hours(watch.idle_parts * run.spell_s),
    }
    if run.stop_cause:
        row["status"] = Tag("stopping", "bad")
    elif scope.user.sees_everything and not exemption:
        row["exempt"] = Link("Exempt", reverse("idle-exempt", args=[run.job_key]))
    elif scope.user.sees_everything and watch.exempt_reason:
        row["exempt"] = Link("Take back", reverse("idle-exempt-end", args=[run.job_key]))
    return row


def _jobs(scope: Scope) -> Table:
    runs = sorted(idle_runs(scope), key=lambda run: -run.watch.idle_parts * run.spell_s)
    rows = Rows(runs, partial(_job_row, scope))
    columns = [Column(key, key.capitalize()) for key in ("job", "cluster", "project", "user", "pattern", "status")]
    columns += [Column("cards", "Idle cards", "number"), Column("for", "For", "span")]
    columns.append(Column("card_hours", "Card-hours", "number"))
    if scope.user.sees_everything:
        columns.append(Column("exempt", ""))
    reclaiming = [
        f"{cluster} ({span(options.reclaim_after_warning_s)} after the warning, in enforce mode)"
        for cluster in scope.clusters
        if (options := scope.options(cluster)).reclaim
    ]
    note = f"Reclaiming is on for {', '.join(reclaiming)}." if reclaiming else "Owners are warned. Reclaiming is off."
    action = None
    if scope.user.sees_everything:
        cluster = runs[0].cluster if runs else scope.clusters[0]
        action = Link(f"Set up reclaiming on {cluster}", reverse("telemetry-settings", args=[cluster.pk]))
    return Table("jobs", "Jobs holding idle cards now", columns, rows, note, "No job is known to be idle.", action)


def _table(uses: dict[str, Use], by: str) -> Table:
    groups = sorted(uses.items(), key=lambda item: (-item[1].idle, -item[1].held, item[0]))
    rows = Rows(groups, lambda item: {by: item[0]} | item[1].cells())
    note = "In card-hours. The rate is of measured time."
    return Table(f"by-{by}", f"By {by}", [Column(by, by.capitalize()), *COLUMNS], rows, note, "Nothing ran.")


def _by_project(scope: Scope) -> Chart:
    table = _table(use_by_project(scope), "project")
    rows = table.rows[:MOST_BARS]
    series = {
        "Idle": [row["idle"] or 0 for row in rows],
        "Busy": [row["held"] * (row["coverage"] or 0) - (row["idle"] or 0) for row in rows],
        "Unknown": [row["held"] * (1 - (row["coverage"] or 0)) for row in rows],
    }
    names = [f"{row['project'].rpartition('/')[2]} · {percent(row['idle_rate'])}" for row in rows]
    figure = charts.bars(names, series, "card-hours", (2, 1, 8), [scope.url(project=row["project"]) for row in rows])
    note = "The projects with the most idle time, each with its idle rate. Click one to narrow the view."
    return Chart("By project", figure, table, charts.bar_height(len(rows)), note)
