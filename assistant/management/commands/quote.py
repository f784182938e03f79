from typing import Any

from assistant import remote
from assistant.management.base import AssistantCommand
from assistant.quoting.asking import quote_asked
from assistant.quoting.wording import quote_json
from common.errors import Refused


class Command(AssistantCommand):
    name = "quote"
    help = remote.COMMANDS[name]

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            values = remote.quote_values(options)
        except remote.Failure as error:
            raise Refused(str(error)) from error
        self.show(quote_json(quote_asked(self.asker(options), **values)), options)
