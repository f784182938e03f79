from typing import Any

from django.core.management.base import CommandError, CommandParser

from common import commands
from scheduler_bridge.clusters import find_cluster
from scheduler_bridge.control.cycle import run_cycle


class Command(commands.Command):
    help = "Run one cycle of the control loop in the cluster's mode, and print its changes."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--cluster", required=True, metavar="NAME")
        parser.add_argument("--accept-shrink", action="store_true", help="Believe a reply that lacks most nodes.")
        commands.add_format_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        report = run_cycle(find_cluster(options["cluster"]), accept_shrink=options["accept_shrink"])
        rows = [{"status": str(r.status), "change": r.text, "reason": r.reason} for r in report.tried]
        rows += [{"status": "advised", "change": change.text, "reason": change.reason} for change in report.advice]
        self.write_rows(rows, ["status", "change", "reason"], options["format"])
        if report.problem:
            raise CommandError(report.problem)
