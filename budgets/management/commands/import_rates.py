from typing import Any

from django.core.management.base import CommandParser

from budgets.imports.command import ImportCommand
from budgets.imports.rates import import_rates
from budgets.imports.summary import Summary
from budgets.preview.commands import add_confirm_argument
from tabular import Source


class Command(ImportCommand):
    help = "Set GPU models' rates from a file. Columns: model, from, weight; optional price, cluster, speed."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add_confirm_argument(parser)

    def run_import(self, source: Source, options: dict[str, Any]) -> Summary:
        return import_rates(actor=None, source=source, dry_run=options["dry_run"], confirm=options["confirm"])
