from typing import Any

from django.core.management.base import CommandParser

from budgets.closing import close_period
from budgets.quarters import Quarter
from common import commands
from common.templatetags.figures import hours


class Command(commands.Command):
    help = "Freeze a quarter that is over. This cannot be undone."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("period", metavar="P", help="Such as 2026Q3.")
        parser.add_argument(
            "--carry-over",
            type=int,
            metavar="PERCENT",
            help="The most that a project keeps, of its budget. Default: GPUFOLIO_CARRY_OVER_PERCENT, or 0.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        quarter = Quarter.parse(options["period"])
        closing, is_new = close_period(actor=None, quarter=quarter, carry_over_percent=options["carry_over"])
        if is_new:
            self.stdout.write(f"Closed {quarter}, and carried over {hours(closing.carried_gpu_seconds)} GPU-hours.")
        else:
            self.stdout.write(f"{quarter} is already closed. Nothing changed.")
