import sys
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from assistant import remote
from assistant.asker import Asker
from common import commands
from common.errors import Refused
from people.models import User


class AssistantCommand(commands.Command):
    """On the server. With a token, `assistant.remote` runs in its place."""

    name: str

    def add_arguments(self, parser: CommandParser) -> None:
        remote.add_arguments(self.name, parser)
        parser.add_argument("--as", dest="username", metavar="USER", help="See only what this user may. Default: all.")

    def asker(self, options: dict[str, Any]) -> Asker:
        user = User.objects.filter(username=options["username"]).first()
        if options["username"] is not None and user is None:
            raise Refused(f'There is no user "{options["username"]}".')
        return Asker(user, on_server=True)

    def show(self, result: dict[str, Any], options: dict[str, Any]) -> None:
        self.stdout.write(remote.shown(result, options["format"], settings.PUBLIC_URL))
        self.stdout.flush()


class RemoteCommand(commands.Command):
    """One that only `assistant.remote` carries out. This lists it among the others."""

    name: str

    def needs_database(self, options: dict[str, Any]) -> bool:
        return False

    def add_arguments(self, parser: CommandParser) -> None:
        remote.add_arguments(self.name, parser)

    def handle(self, *args: Any, **options: Any) -> None:
        sys.exit(remote.main([self.name, *filter(None, [options.get("url")]), "--format", options["format"]]))
