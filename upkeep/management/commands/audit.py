from typing import Any

from django.core.management.base import CommandError

from common import commands
from upkeep.audit import find_faults


class Command(commands.Command):
    help = "Check that the ledger balances and that usage equals the runs. Exit status 1 if not. It changes nothing."

    def handle(self, *args: Any, **options: Any) -> None:
        faults = find_faults()
        for title, found in faults.items():
            self.stdout.write("\n  ".join([f"{title}: {'NO' if found else 'yes'}", *found]))
        if any(faults.values()):
            raise CommandError("The books are not sound.")
