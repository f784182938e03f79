"""The cockpit's figures for a period, through its own scope and functions."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from assistant.answer import ITEM, Answer, Link
from assistant.asked import Asked
from assistant.money import money
from assistant.topics.tables import CARD_HOURS, COST, Column, Group, ranked, ratio, share, table_of
from budgets.periods import Days
from common.database import consistent_read
from common.errors import Refused
from common.templatetags.figures import amount, percent, span
from dashboards.operations.figures.activity import Use, total_use, use_by_project, use_by_user
from dashboards.operations.figures.capacity import capacity_totals, rates_of
from dashboards.operations.figures.costs import MILLION, bills_by, token_bills, total_bill
from dashboards.operations.figures.waits import overall, waits_in
from dashboards.operations.pages import views_for
from dashboards.operations.scope import Scope, card_hours
from dashboards.reports.waste import waste_in
from dashboards.summaries.sheets import GAVE_UP, LAYOUTS, rows_of
from engine.units import CARD
from scheduler_bridge.models import SchedulerUser
from tabular.faults import counted

USE_COLUMNS = {
    "utilization": Column("utilization", share),
    "idle": Column("idle card-hours", amount),
    "idle_rate": Column("idle rate", share),
    "idle_cost": Column("idle cost", money),
    "held": Column("card-hours held", amount),
}
WAIT_COLUMNS = {name: Column(name, span, f"{name} wait") for name in ("median", "p90", "mean", "longest")}
WAIT_COLUMNS |= {"started": Column("started", amount), "gave_up": Column("gave up", amount, "jobs that gave up")}


@consistent_read()
def occupancy(asked: Asked) -> Answer:
    def figures(scope: Scope) -> dict[str, Any]:
        total = capacity_totals(scope)
        return rates_of(total) | {name: card_hours(total[name]) for name in ("installed", "healthy", "held", "free")}

    total, figure = figures(_scope(asked)), asked.query.figure or "occupancy"
    if total["occupancy"] is None:
        raise Refused(f"That is unknown: no record of those nodes covers the time {asked.when}.")
    sentences = {
        "occupancy": f"Occupancy was {share(total['occupancy'])} {asked.when}: jobs held {amount(total['held'])} of "
        f"{amount(total['healthy'])} healthy card-hours, and {amount(total['free'])} stood free.",
        "availability": f"Availability was {share(total['availability'])} {asked.when}, of "
        f"{amount(total['installed'])} "
        "installed card-hours.",
    }
    lines = [sentences[key] for key in dict.fromkeys([figure, *sentences])]
    columns = {name: Column(name, share) for name in sentences}
    answer = _grouped(asked, _by_place(asked, figures), columns, figure, lines)
    return _finished(answer, asked, "overview", {figure: total[figure]} | total)


@consistent_read()
def utilization(asked: Asked) -> Answer:
    query, scope = asked.query, _scope(asked)
    if query.project or query.user or query.by in ("project", "user"):
        return _of_held_cards(asked, scope, "utilization")
    rates = rates_of(capacity_totals(scope))
    if rates["utilization"] is None:
        raise Refused(
            f"Utilization is unknown {asked.when}: no telemetry covers it. Occupancy was {share(rates['occupancy'])}."
        )
    lines = [
        f"Utilization was {share(rates['utilization'])} {asked.when}, over the {percent(rates['coverage'])} of held "
        "time "
        f"that was measured. Occupancy was {share(rates['occupancy'])}."
    ]
    groups = _by_place(asked, lambda scope: rates_of(capacity_totals(scope)))
    answer = _grouped(
        asked, groups, {name: Column(name, share) for name in ("utilization", "occupancy")}, "utilization", lines
    )
    return _finished(answer, asked, "overview", {"utilization": rates["utilization"]} | rates)


@consistent_read()
def idle_time(asked: Asked) -> Answer:
    return _of_held_cards(asked, _scope(asked), asked.query.figure or "idle")


@consistent_read()
def waste(asked: Asked) -> Answer:
    found = waste_in(_scope(asked))
    if found.part_seconds is None:
        raise Refused(f"That is unknown: no record of nodes and jobs covers the time {asked.when}.")
    groups = {
        loss.part: Group(
            loss.label,
            {"card_hours": None if loss.part_seconds is None else card_hours(loss.part_seconds), "cost": loss.cost},
            loss.url,
        )
        for loss in found.losses
    }
    figures = {"card_hours": card_hours(found.part_seconds), "cost": found.cost}
    of_installed = f", or {share(found.share)} of those installed" if found.share is not None else ""
    whose = "" if found.is_of_site else " in your own projects' jobs"
    lines = [
        f"{amount(figures['card_hours'])} card-hours were lost{whose} {asked.when}{of_installed}{_worth(found.cost)}."
    ]
    if part := asked.query.state:
        if not found.is_of_site and part in ("down", "no_demand"):
            raise Refused("That loss belongs to no project. Operations has it for the whole site.")
        figures = groups[part].values if part in groups else {"card_hours": 0, "cost": None}
        name = groups[part].name if part in groups else part.replace("_", " ").capitalize()
        lines = [
            f"{name}: {amount(figures['card_hours'])} card-hours{whose} {asked.when}{_worth(figures['cost'])}.",
            f"In all, {lines[0]}",
        ]
    elif groups:
        lines.append(f"The largest loss is “{found.losses[0].label.lower()}”.")
    answer = Answer(
        lines=lines, table=table_of("loss", list(groups.values()), {"card_hours": CARD_HOURS, "cost": COST})
    )
    return _finished(answer, asked, "overview", figures)


@consistent_read()
def waits(asked: Asked) -> Answer:
    query, scope = asked.query, _scope(asked)
    rows = waits_in(scope)
    rows = rows if asked.users is None else rows[rows["user"].isin(_user_keys(asked))]
    rows = rows[rows["parts"] == query.gpus * CARD] if query.gpus else rows
    rows = rows.assign(job_class=rows["job_class"].astype(str).replace("", "batch"))
    rows = rows[rows["job_class"] == query.job_class] if query.job_class else rows
    total, figure = _wait_figures(rows), query.figure or "median"
    gave_up = f"{counted(total['gave_up'], 'job')} gave up waiting"
    if not total["started"]:
        lines = [f"No such job started {asked.when}, and {gave_up}."]
    else:
        times = [
            f"the {key} wait was {span(total[key])}"
            for key in dict.fromkeys([figure, "median", "p90", "mean", "longest"])
            if key != "gave_up"
        ]
        lines = [
            f"Of {counted(total['started'], 'job')} that started {asked.when}, {', '.join(times)}.",
            f"{gave_up} {asked.when}.",
        ]
    groups = (
        [Group(str(name), _wait_figures(own)) for name, own in rows.groupby(_wait_names(asked, scope, rows))]
        if query.by
        else []
    )
    columns = {key: WAIT_COLUMNS[key] for key in (figure, "median", "p90", "started")}
    answer = _grouped(asked, groups, columns, figure, lines[::-1] if figure == "gave_up" else lines)
    return _finished(answer, asked, "queue", {figure: total[figure]} | total)


@consistent_read()
def tokens(asked: Asked) -> Answer:
    bills = token_bills(_scope(asked))
    if not bills:
        raise Refused(f"No tokens that you can see were counted {asked.when}.")
    lines = [f"Tokens {asked.when}:"]
    for (model, kind, project), bill in sorted(bills.items(), key=lambda item: -item[1].cost)[:10]:
        sides = {"input": (bill.input, bill.per_million_input), "output": (bill.output, bill.per_million_output)}
        parts = [
            f"{amount(count / MILLION)} M {name} tokens at {_fine(price)}"
            for name, (count, price) in sides.items()
            if count
        ]
        lines.append(
            f"{ITEM}{model or 'unnamed'} ({kind}, {asked.paths.get(project)}): {_fine(bill.per_million)} per "
            f"million. {', and '.join(parts)}."
        )
    return _finished(Answer(lines=lines), asked, "cost", {})


def _scope(asked: Asked, **more: str) -> Scope:
    """With no period, the cockpit's own default becomes the query's."""
    if asked.period:
        asked.period_or_week()
    views_for(asked.viewer)
    scope = Scope(asked.viewer, "overview", asked.cockpit_filters() | more)
    asked.period = asked.period or Days(*scope.days)
    return scope


def _by_place(asked: Asked, figures: Callable[[Scope], dict[str, Any]]) -> list[Group]:
    if (by := asked.query.by) not in ("cluster", "model"):
        return []
    names = {node.cluster.name if by == "cluster" else group.model for node, group in asked.card_groups()}
    return [Group(name, figures(_scope(asked, **{by: name}))) for name in sorted(names)]


def _grouped(asked: Asked, groups: list[Group], columns: dict[str, Column], figure: str, lines: list[str]) -> Answer:
    return (
        ranked(asked, asked.query.by, groups, columns, figure, " ".join(lines))
        if asked.query.by
        else Answer(lines=lines)
    )


def _finished(answer: Answer, asked: Asked, view: str, figures: dict[str, Any]) -> Answer:
    answer.figures, answer.links = figures, [Link(view.capitalize(), asked.cockpit(view))]
    return answer


def _of_held_cards(asked: Asked, scope: Scope, figure: str) -> Answer:
    def figures(scope: Scope) -> dict[str, Any]:
        if asked.users is not None:
            sheet = scope.sheet("users")
            return Use(**LAYOUTS["users"].totals(sheet[sheet["user"].isin(_user_keys(asked))])).cells() | {
                "idle_cost": None
            }
        bill = total_bill(scope)
        return total_use(scope).cells() | {"idle_cost": bill.idle_cost if bill.priced and bill.measured else None}

    total, by = figures(scope), asked.query.by
    if figure == "idle_cost" and (asked.users is not None or by == "user"):
        raise Refused("The cost of idle time is not kept by user. Ask for the idle card-hours, or for jobs.")
    if not total["held"]:
        return _finished(Answer(lines=[f"{asked.who} held no such cards {asked.when}."]), asked, "idle", {})
    if total["idle"] is None:
        raise Refused(f"That is unknown: no telemetry covers those cards {asked.when}.")
    idle = (
        f"{asked.who} left {amount(total['idle'])} of {amount(total['held'])} held card-hours idle {asked.when}"
        f"{_worth(total['idle_cost'])}. The idle rate was {share(total['idle_rate'])}."
    )
    active = (
        f"Utilization was {share(total['utilization'])}, over the {percent(total['coverage'])} of that time "
        "that was measured."
    )
    lines = (
        [idle, active]
        if figure != "utilization"
        else [f"{asked.who} had a utilization of {share(total['utilization'])} {asked.when}.", idle]
    )
    if by in ("project", "user"):
        if asked.users is not None:
            raise Refused(f"I cannot split one user's idle time by {by}.")
        costs = {
            scope.paths[key]: bill.idle_cost
            for key, bill in bills_by(scope, "project")
            if bill.priced and bill.measured
        }
        uses = use_by_project(scope) if by == "project" else use_by_user(scope)
        groups = [
            Group(name, use.cells() | {"idle_cost": costs.get(name) if by == "project" else None})
            for name, use in uses.items()
        ]
    else:
        groups = _by_place(asked, figures)
    columns = {key: USE_COLUMNS[key] for key in (figure, "idle", "idle_rate", "held")}
    return _finished(_grouped(asked, groups, columns, figure, lines), asked, "idle", {figure: total[figure]} | total)


def _user_keys(asked: Asked) -> list[int]:
    return list(SchedulerUser.objects.filter(asked.of_users("cluster__name", "name")).values_list("pk", flat=True))


def _wait_names(asked: Asked, scope: Scope, rows: pd.DataFrame) -> pd.Series:
    if asked.query.by == "spec":
        shapes = rows_of(rows[["cluster", "model_names", "parts"]])
        return pd.Series([scope.spec_names[key].of(models, int(parts)) for key, models, parts in shapes], rows.index)
    if asked.query.by == "project":
        return rows["project"].map(asked.paths).fillna("Another project")
    return (
        rows["job_class"] if asked.query.by == "class" else rows["cluster"].map({c.pk: c.name for c in scope.clusters})
    )


def _wait_figures(rows: pd.DataFrame) -> dict[str, Any]:
    started = rows["wait_s"][rows["wait_s"] != GAVE_UP]
    return overall(rows)._asdict() | {
        "mean": ratio(float(started.sum()), len(started)),
        "longest": int(started.max()) if len(started) else None,
    }


def _worth(cost: float | None) -> str:
    return f", worth {money(cost)}" if cost else ""


def _fine(price: float | None) -> str:
    """A million tokens may cost under a cent."""
    return money(price) if price is None or price >= 1 else money(price).replace(f"{price:.2f}", f"{price:.3g}")
