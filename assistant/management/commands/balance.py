from typing import Any

from assistant.balance import balance_report
from assistant.management.base import AssistantCommand
from assistant.remote import COMMANDS


class Command(AssistantCommand):
    name = "balance"
    help = COMMANDS[name]

    def handle(self, *args: Any, **options: Any) -> None:
        self.show(balance_report(self.asker(options), options["project"]), options)
