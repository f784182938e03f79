"""Card-hours and money by project and model, and what a million tokens cost."""

from datetime import date
from typing import Any

from django.conf import settings

from common.templatetags.figures import amount
from dashboards.operations import charts
from dashboards.operations.blocks import (
    Block,
    Chart,
    Column,
    Figure,
    Figures,
    Lead,
    Link,
    Note,
    Rows,
    SideBySide,
    Table,
    percent,
    ratio,
    with_currency,
)  # fmt: skip
from dashboards.operations.figures.costs import (
    MILLION,
    Bill,
    TokenBill,
    bills_by,
    token_bills,
    token_cost_by_day,
    total_bill,
)
from dashboards.operations.pages.parts import age_of, covered, telemetry_notes
from dashboards.operations.scope import Scope, card_hours

MOST_BARS = 12
MOST_LINES = 6


def build(scope: Scope) -> list[Block]:
    total = total_bill(scope)
    by_project = [(scope.paths[key], bill) for key, bill in bills_by(scope, "project")]
    by_model = [(scope.model_names[key], bill) for key, bill in bills_by(scope, "model")]
    cells, currency = _cells(total), settings.CURRENCY
    lead = f"{amount(cells['card_hours'])} card-hours from {scope.days_text}"
    blocks: list[Block] = [Lead(f"{lead} cost {with_currency(total.cost)}." if total.priced else f"{lead}.")]
    blocks += age_of(scope.period)
    if total.priced < total.held:
        text = f"{percent(1 - total.priced / total.held)} of these card-hours have no price, and are not in the money."
        blocks.append(Note(text, link=Link("Rates", "/rates/")))
    figures = [
        Figure("Card-hours", cells["card_hours"], "number", f"{percent(ratio(total.funded, total.held))} funded"),
        Figure(f"Cost, {currency}", cells["cost"], "money", "funded and unfunded"),
        Figure(f"Of that idle, {currency}", cells["idle_cost"], "money", covered(cells["coverage"])),
    ]
    amounts = [
        Column("card_hours", "Card-hours", "number"),
        Column("cost", f"Cost, {currency}", "money"),
        Column("idle_cost", f"Idle, {currency}", "money"),
        Column("coverage", "Measured", "percent"),
    ]
    projects = Table("by-project", "", [Column("project", "Project"), *amounts], _ranked("project", by_project))
    models = Table("by-model", "By GPU model", [Column("model", "Model"), *amounts], _ranked("model", by_model))
    days = {"from": str(scope.first_day), "to": str(scope.last_day)}
    lines = sorted(
        (scope.paths[project_id], scope.model_names[model_id], bill)
        for project_id, model_id, bill in bills_by(scope, "project", "model")
    )
    columns = [Column(key, key.capitalize()) for key in ("project", "model", "from", "to")]
    columns += [amounts[0], Column("funded", "Funded card-hours", "number"), *amounts[1:]]
    statement = Table(
        "statement",
        "Statement",
        columns,
        Rows(lines, lambda line: days | {"project": line[0], "model": line[1]} | _cells(line[2])),
        empty="Nothing ran on these days.",
        action=Link("Export the statement", scope.url(csv="statement")),
    )
    sides = [SideBySide([_by_project(scope, projects, bool(total.priced)), models])] if lines else []
    return [
        *blocks,
        *telemetry_notes(scope),
        Figures(figures),
        _tokens(scope),
        *_tokens_over_time(scope),
        *sides,
        statement,
    ]


def _cells(bill: Bill) -> dict[str, Any]:
    return {
        "card_hours": card_hours(bill.held),
        "funded": card_hours(bill.funded),
        "cost": bill.cost if bill.priced else None,
        "idle_cost": bill.idle_cost if bill.priced and bill.measured else None,
        "coverage": ratio(min(bill.measured, bill.held), bill.held),
    }


def _ranked(key: str, groups: list[tuple[str, Bill]]) -> Rows:
    ordered = sorted(groups, key=lambda item: (-item[1].cost_milli, -item[1].held, item[0]))
    return Rows(ordered, lambda item: {key: item[0]} | _cells(item[1]))


def _by_project(scope: Scope, table: Table, is_priced: bool) -> Chart:
    rows = table.rows[:MOST_BARS]
    series = {"Held": [row["card_hours"] for row in rows]}
    if is_priced:
        idle = [row["idle_cost"] or 0 for row in rows]
        rest = [(row["cost"] or 0) - (row["idle_cost"] or 0) for row in rows]
        series = {"Busy or unknown": rest, "Idle": idle}
    names, links = [row["project"] for row in rows], [scope.url(project=row["project"]) for row in rows]
    figure = charts.bars(names, series, settings.CURRENCY if is_priced else "card-hours", links=links)
    return Chart("By project", figure, table, charts.bar_height(len(rows)))


def _tokens(scope: Scope) -> Table:
    def row(item: tuple[tuple[str, str, int], TokenBill]) -> dict[str, Any]:
        (served_model, kind, project_id), bill = item
        return (
            {
                "served_model": served_model,
                "kind": kind,
                "project": scope.paths.get(project_id),
                "input": bill.input / MILLION,
                "output": bill.output / MILLION,
                "cost": bill.cost if bill.cost or bill.work else None,
                "per_million": bill.per_million,
                "idle_share": bill.idle_share,
                "coverage": bill.coverage,
            }
            | ({"per_million_input": bill.per_million_input} if bill.input else {})
            | ({"per_million_output": bill.per_million_output} if bill.output else {})
        )

    rows = Rows(sorted(token_bills(scope).items(), key=lambda item: (-item[1].cost, item[0])), row)
    columns = [
        Column("served_model", "Model"),
        Column("kind", "Kind"),
        Column("project", "Project"),
        Column("input", "Input, M", "number"),
        Column("output", "Output, M", "number"),
        Column("cost", f"Cost, {settings.CURRENCY}", "money"),
        Column("per_million", "Per M", "money"),
        Column("per_million_input", "Per M input", "money"),
        Column("per_million_output", "Per M output", "money"),
        Column("idle_share", "Due to idle", "percent"),
        Column("coverage", "Counted", "percent"),
    ]
    weights = " or ".join(sorted({f"{scope.options(cluster).output_weight:g}" for cluster in scope.clusters}))
    note = (
        "M is a million tokens. Cost covers only the share of the jobs' time in which tokens were counted. "
        f"An output token is taken to cost {weights} input tokens."
    )
    empty = "No tokens were counted. Let Prometheus scrape vLLM, SGLang or TGI, or report them through the API."
    return Table("tokens", "Cost per million tokens", columns, rows, note, empty)


def _tokens_over_time(scope: Scope) -> list[Chart]:
    if not (costs := token_cost_by_day(scope)):
        return []
    days, unit = range(scope.period.first, scope.period.last + 1), f"{settings.CURRENCY} per M tokens"
    series = {name or "unnamed": list(map(costs[name].get, days)) for name in list(costs)[:MOST_LINES]}
    figure = charts.amounts([str(date.fromordinal(day)) for day in days], series, unit)
    lines = sorted((day, name, cost) for name, by_day in costs.items() for day, cost in by_day.items())
    rows = Rows(
        lines, lambda line: {"day": str(date.fromordinal(line[0])), "served_model": line[1], "per_million": line[2]}
    )
    columns = [Column("day", "Day"), Column("served_model", "Model"), Column("per_million", unit, "money")]
    note = "A gap is a day with no priced tokens."
    note += f" These {MOST_LINES} models cost most; the table has all." if len(costs) > MOST_LINES else ""
    return [Chart("Cost per million tokens, by day", figure, Table("tokens-by-day", "", columns, rows), 260, note)]
