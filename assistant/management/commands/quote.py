from typing import Any

from assistant import remote
from assistant.management.base import AssistantCommand
from assistant.quoting.asking import quote_asked
from assistant.quoting.wording import quote_json
from common.errors import Refused
from scheduler_bridge.control.futures import refresh_futures
from scheduler_bridge.models import Cluster
from scheduler_bridge.state.turns import is_small


class Command(AssistantCommand):
    name = "quote"
    help = remote.COMMANDS[name]

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            values = remote.quote_values(options)
        except remote.Failure as error:
            raise Refused(str(error)) from error
        for cluster in filter(
            is_small, Cluster.objects.all()
        ):  # A large one's take too long, so the server keeps them.
            refresh_futures(cluster)
        self.show(quote_json(quote_asked(self.asker(options), **values)), options)
