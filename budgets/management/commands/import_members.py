from typing import Any

from django.core.management.base import CommandParser

from budgets.imports.command import ImportCommand
from budgets.imports.members import import_members
from budgets.imports.summary import Summary
from budgets.preview.commands import add_confirm_argument
from tabular import Source


class Command(ImportCommand):
    help = "Set roles and caps from a file. Columns: path, and user with role or cap_percent, or max_cards."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add_confirm_argument(parser)

    def run_import(self, source: Source, options: dict[str, Any]) -> Summary:
        return import_members(actor=None, source=source, dry_run=options["dry_run"], confirm=options["confirm"])
