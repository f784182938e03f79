from typing import Any

from django.core.management.base import CommandParser

from common import commands
from scheduler_bridge.backends.slurm.setup import cli as slurm

SETUPS = {"slurm": slurm}


class Command(commands.Command):
    help = "Connect a cluster in observe mode, read its past jobs, and propose budgets. Or change a connection."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME", help="What the portal calls the cluster.")
        parser.add_argument("--backend", choices=list(SETUPS), default="slurm", help="Default: slurm.")
        for setup in SETUPS.values():
            setup.add_connect_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        SETUPS[options["backend"]].run_connect(self, options)
