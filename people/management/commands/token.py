from typing import Any

from django.core.management.base import CommandParser

from common import commands
from people.models import Token
from people.tokens import issue_token
from people.users import find_user


class Command(commands.Command):
    help = "Print a new API token for a login. It has that login's rights, and is shown only once."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME", help="The login.")
        parser.add_argument("--read-only", action="store_true", help="The token cannot change anything.")
        parser.add_argument("--days", type=int, help="How long it lasts. Default: until it is revoked.")
        parser.add_argument("--label", default="command line", help="What the login's page of tokens calls it.")

    def handle(self, *args: Any, **options: Any) -> None:
        scope = Token.Scope.READ if options["read_only"] else Token.Scope.WRITE
        user = find_user(options["name"])
        self.stdout.write(issue_token(user=user, name=options["label"], scope=scope, days=options["days"]))
