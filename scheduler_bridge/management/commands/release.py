from typing import Any

from django.core.management.base import CommandParser

from common import commands
from scheduler_bridge.clusters import find_cluster
from scheduler_bridge.control.switches import release


class Command(commands.Command):
    help = "Undo all that gpufolio changed on a cluster, and go back to observe mode."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--cluster", required=True, metavar="NAME")

    def handle(self, *args: Any, **options: Any) -> None:
        cluster = find_cluster(options["cluster"])
        for record in release(actor=None, cluster=cluster):
            self.stdout.write(record.text)
        self.stdout.write(f"{cluster} is released, and in observe mode.")
