from typing import Any

from django.core.management.base import CommandParser

from budgets.imports.exporting import as_csv, columns_of, export_budgets
from budgets.quarters import Quarter
from common.commands import Command as BaseCommand


class Command(BaseCommand):
    help = "Print projects' base grants, as a file that import_budgets reads back with no change."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--period", metavar="QUARTER", help="Such as 2026Q4. Default: every quarter.")
        parser.add_argument("--format", choices=["csv", "json", "table"], default="csv", help="Default: csv.")

    def handle(self, *args: Any, **options: Any) -> None:
        rows = export_budgets(actor=None, quarter=Quarter.parse(options["period"]) if options["period"] else None)
        if options["format"] == "csv":
            self.stdout.write("".join(as_csv(rows)), ending="")
        else:
            self.write_rows(rows, columns_of(rows), options["format"])
