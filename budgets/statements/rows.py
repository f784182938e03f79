"""Statements as plain rows, for commands, the API and spreadsheets. A cost of None is unknown."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from budgets.statements.lines import Group, Line, grouped
from budgets.statements.reading import Statement
from common.commands import Command
from common.templatetags.figures import UNKNOWN
from engine.units import DECIMALS

GROUP_COLUMNS = ["name", "card_hours", "unpriced_card_hours", "usage", "credits", "corrections", "cost"]
LINE_COLUMNS = [
    "month", "is_correction", "cost_centre", "award", "project", "model", "kind",
    "card_hours", "unpriced_card_hours", "refunded_gpu_hours", "cost",
]  # fmt: skip


def group_row(group: Group) -> dict[str, Any]:
    hours = [round(group.total.card_hours, DECIMALS), round(group.total.unpriced_card_hours, DECIMALS)]
    costs = [amounts.cost for amounts in (group.usage, group.credits, group.corrections, group.total)]
    return dict(zip(GROUP_COLUMNS, [group.name, *hours, *costs], strict=True))


def line_row(line: Line) -> dict[str, Any]:
    subject, amounts = line.subject, line.amounts
    names = [subject.month, line.is_correction, subject.cost_centre, line.award, line.path, subject.model, subject.kind]
    hours = [amounts.card_hours, amounts.unpriced_card_hours, amounts.refunded_gpu_hours]
    return dict(zip(LINE_COLUMNS, [*names, *(round(each, DECIMALS) for each in hours), amounts.cost], strict=True))


def as_sheet(rows: Iterable[dict[str, Any]], columns: Sequence[str]) -> Iterator[list[Any]]:
    """An empty cell would pass for zero."""
    yield list(columns)
    for row in rows:
        yield [UNKNOWN if row[column] is None else row[column] for column in columns]


def write_statements(command: Command, statements: Sequence[Statement], by: str, output_format: str) -> None:
    def plain(value: object) -> object:
        if value is None and output_format != "json":
            return UNKNOWN
        return float(value) if isinstance(value, Decimal) and output_format != "csv" else value

    for statement in statements:
        command.stderr.write(f"{statement}, in {statement.currency}.", style_func=str)
        for warning in statement.warnings:
            command.warn(warning)
    groups = grouped((line for statement in statements for line in statement.lines), by)
    rows = [{name: plain(value) for name, value in group_row(group).items()} for group in groups]
    command.write_rows(rows, GROUP_COLUMNS, output_format)
