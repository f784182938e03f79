import json
from typing import Any

from django.core.management.base import CommandParser

from common import commands
from common.errors import Refused
from scheduler_bridge.repacks import deciding
from scheduler_bridge.repacks.lookup import propose_named
from scheduler_bridge.repacks.models import Repack

LISTED = 50


class Command(commands.Command):
    help = "Propose, list, approve, reject or stop a repack."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        propose = actions.add_parser("propose", help="Find the cheapest moves, and put them in the admins' inbox.")
        propose.add_argument("--cluster", required=True, metavar="NAME")
        target = propose.add_mutually_exclusive_group(required=True)
        target.add_argument("--job", default="", help="A waiting job, which gets the cleared cards.")
        target.add_argument("--spec", default="", help="A spec that no job has asked for yet.")
        actions.add_parser("list", help=f"The latest {LISTED}.")
        for name in ("show", "approve", "reject", "stop"):
            actions.add_parser(name).add_argument("number", type=int)
        actions.choices["approve"].add_argument("--move-serving", action="store_true", help="Serving may be moved.")
        actions.choices["reject"].add_argument("--reason", default="")
        for action in actions.choices.values():
            action.add_argument("--format", choices=["text", "json"], default="text", help="Default: text.")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        from scheduler_bridge.repacks.serializers import RepackSerializer  # `gpufolio --help` loads this module.

        repacks = list(Repack.objects.all()[:LISTED]) if action == "list" else [self._act(action, options)]
        rows = [RepackSerializer(repack, context={"user": None}).data for repack in repacks]
        if options["format"] == "json":
            self.stdout.write(json.dumps(rows if action == "list" else rows[0], indent=2))
        elif action == "list":
            self.write_rows(rows, ["id", "cluster", "job", "spec", "status", "proposed_at", "detail"], "table")
        else:
            row = rows[0]
            self.stdout.write(f"Repack {row['id']} on {row['cluster']} is {row['status']}. {row['detail']}".strip())
            self.stdout.write(row["summary"])

    def _act(self, action: str, options: dict[str, Any]) -> Repack:
        if action == "propose":
            return propose_named(actor=None, cluster=options["cluster"], job=options["job"], spec=options["spec"])
        repack = Repack.objects.filter(pk=options["number"]).first()
        if repack is None:
            raise Refused(f"There is no repack {options['number']}. `gpufolio repack list` shows them.")
        if action == "approve":
            deciding.approve(actor=None, repack=repack, move_serving=options["move_serving"])
        elif action == "reject":
            deciding.reject(actor=None, repack=repack, reason=options["reason"])
        elif action == "stop":
            deciding.stop(actor=None, repack=repack)
        return repack
