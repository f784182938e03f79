from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from common import commands
from people.events.changes import set_endpoint_paused
from people.events.models import Endpoint
from scheduler_bridge.control.switches import set_paused
from scheduler_bridge.models import Cluster
from upkeep.restore import restore


class Command(commands.Command):
    help = "Load a backup into an empty database. This is also the way from SQLite to PostgreSQL."

    def needs_database(self, options: dict[str, Any]) -> bool:
        return False  # It builds the schema that the backup was made with.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(f"Restored {restore(options['file']):,} rows.")
        for endpoint in Endpoint.objects.filter(paused=False):
            set_endpoint_paused(actor=None, endpoint=endpoint, paused=True)
            self.warn(f"{endpoint} is paused, in case this is a copy. Resume it under Manage → Webhooks.")
        for cluster in Cluster.objects.filter(mode=Cluster.Mode.ENFORCE, paused=False):
            set_paused(actor=None, cluster=cluster, paused=True)
            self.warn(
                f"{cluster} is paused, in case the first portal still controls it. Resume it when that has stopped."
            )
