"""A preview on the command line."""

from django.core.management.base import CommandParser

from budgets.preview.table import Change, Preview
from common.commands import Command
from engine.units import HOUR_S


def add_preview_arguments(parser: CommandParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="Show what would change, and change nothing.")
    add_confirm_argument(parser)


def add_confirm_argument(parser: CommandParser) -> None:
    parser.add_argument("--confirm", metavar="TOKEN", help="From a dry run: do exactly what it showed, or nothing.")


def write_preview(command: Command, preview: Preview) -> None:
    if preview.changes:
        with_usage = preview.moves_usage
        rows = [_row(change, with_usage) for change in preview.changes]
        command.stdout.write("\nGPU-hours, decreases first:")
        command.write_rows(rows, list(rows[0]), "table")
    for change in preview.changes:
        parts = [f"{name} {gain / HOUR_S:+,.2f}" for name, gain in change.by_source.items()]
        parts += [f"lapsed {change.lapsed_change / HOUR_S:+,.2f}"] if change.lapsed_change else []
        if parts:
            command.stdout.write(f"{change.path}, {change.period}: {'; '.join(parts)}")
    if preview.dry_run:
        advice = f" To do exactly this, repeat it with --confirm {preview.confirm} in place of --dry-run."
        command.stdout.write(
            f"This was a dry run, so nothing was changed.{advice if preview.changes and preview.confirm else ''}"
        )


def _row(change: Change, with_usage: bool) -> dict[str, object]:
    amounts = {"before": change.budget_before, "after": change.budget_after, "change": change.budget_change}
    if with_usage:
        amounts |= {"used_before": change.used_before, "used_after": change.used_after}
    row: dict[str, object] = {"path": change.path, "period": change.period}
    row |= {name: amount / HOUR_S for name, amount in amounts.items()}
    return row | {"left": change.left_after / HOUR_S if change.has_budget else None}
