"""From what a person typed or sent to a quote. The command, the route and the page all come through here."""

import re
from dataclasses import replace
from typing import Any

from assistant.asker import Asker
from assistant.quoting.quote import Quote, quote
from assistant.quoting.sbatch import read_sbatch
from assistant.quoting.work import Script, Work
from assistant.remote import MOST_SCRIPT_BYTES
from budgets.attribution import Attribution
from budgets.models import Account, TreeNode
from common import clock
from common.errors import Refused

MOST_NOTES = 20
FIELDS = ("project", "gpus", "hours", "model", "count", "cluster", "script")


def quote_asked(asker: Asker, *, project: str = "", script: str = "", **given: Any) -> Quote:
    """`given` has the other `FIELDS`. They go before the script's own values, as sbatch's flags do."""
    read = _read(script) if script.strip() else Script([Work(gpus=None, hours=None)])
    given = {name: value for name, value in given.items() if value not in (None, "")}
    if "gpus" in given:
        given |= {"nodes": 0, "whole_nodes": False, "resource": ""}
    works = [replace(work, **given) for work in read.works]
    if not works:
        raise Refused(" ".join(["Nothing in it asks for a GPU.", *read.notes[:MOST_NOTES]]), field="script")
    notes = list(dict.fromkeys(read.notes))
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"There are {len(notes) - MOST_NOTES:,} more notes of this kind."]
    payer = asker.project_called(project) if project.strip() else _payer(asker, {work.account for work in works})
    return quote(asker, payer, *works, notes=notes)


def _read(text: str) -> Script:
    if len(text) > MOST_SCRIPT_BYTES:
        raise Refused(f"A script may have at most {MOST_SCRIPT_BYTES:,} characters.", field="script")
    text = text.removeprefix("\ufeff")
    # A manifest may carry a script, and a script a manifest, but only the outer one starts at the margin.
    if re.search(r"^#SBATCH", text, re.MULTILINE) or text.startswith("#!"):
        return read_sbatch(text)
    if re.search(r'^kind *:|"kind" *:', text, re.MULTILINE):
        from assistant.quoting.manifest import read_manifest  # Most quotes need no YAML.

        return read_manifest(text)
    raise Refused("That is neither an sbatch script nor a Kubernetes manifest.", field="script")


def _payer(asker: Asker, accounts: set[str]) -> TreeNode:
    """The project of the script's account, or else the asker's only one."""
    projects = asker.tree().projects()
    if accounts == {""}:
        if len(own := list(projects.filter(archived_s=None)[:2])) == 1:
            return own[0]
        raise Refused("Say which project pays.", field="project")
    attribution, found = Attribution(), set()
    for name in sorted(accounts - {""}):
        account = Account.objects.filter(key=name.casefold()).first()
        project = account and projects.filter(pk=attribution.project_at(account.pk, clock.now_s())).first()
        if not project:
            message = f'The account "{name[:100]}" belongs to no project that you can see. Say which project pays.'
            raise Refused(message, field="project")
        found.add(project)
    if len(found) > 1:
        raise Refused("Its jobs belong to several projects. Quote each project's apart.", field="script")
    return found.pop()
