from typing import Any

from django.core.management.base import CommandParser

from budgets.preview.commands import add_preview_arguments
from budgets.statements.issuing import issue_statement
from budgets.statements.lines import GROUPINGS
from budgets.statements.months import parse_month
from budgets.statements.rows import write_statements
from common import commands


class Command(commands.Command):
    help = "Issue the statement of a month that is over. It gets a number, and never changes again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("month", metavar="MONTH", help="Such as 2026-09.")
        parser.add_argument("--by", choices=list(GROUPINGS), default="cost_centre", help="How it is printed.")
        parser.add_argument("--as-first", action="store_true", help="Begin here, and never issue the months before.")
        add_preview_arguments(parser)
        commands.add_format_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        month = parse_month(options["month"])
        terms = {name: options[name] for name in ("confirm", "dry_run", "as_first")}
        statement = issue_statement(actor=None, month=month, **terms)
        write_statements(self, [statement], options["by"], options["format"])
        if options["dry_run"]:
            advice = f"To issue exactly this, repeat it with --confirm {statement.confirm} in place of --dry-run."
            self.stderr.write(f"This was a dry run, so nothing was issued. {advice}", style_func=str)
