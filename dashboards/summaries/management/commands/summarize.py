from typing import Any

from django.core.management.base import CommandParser

from common import commands
from scheduler_bridge.changed_time import note_change
from scheduler_bridge.models import Cluster
from tabular.faults import counted


class Command(commands.Command):
    help = "Update the daily summaries and the budget forecasts now. `serve` and Celery's beat do that by themselves."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--again", action="store_true", help="Make every day again, changed or not.")

    def handle(self, *args: Any, again: bool, **options: Any) -> None:
        from dashboards.summaries.forecast_basis import keep_basis
        from dashboards.summaries.keeping import summarize  # pandas is slow to load.

        for cluster in Cluster.objects.all() if again else ():
            note_change(cluster.pk)
        with commands.progress_bar("Summing up") as on_progress:
            days = summarize(on_progress=on_progress)
        keep_basis()
        self.stdout.write(f"Summed up {counted(days, 'day')}.")
