"""Dated cost centres, which are inherited down the tree."""

import unicodedata
from bisect import bisect_right
from collections import defaultdict
from datetime import date
from typing import Any

from django.db import transaction
from django.dispatch import Signal

from budgets.access import require_role
from budgets.models import CostCentre, Parentage, Role, TreeNode
from budgets.quarters import Quarter
from common import clock
from common.database import lock
from common.errors import Refused
from people.audit import audit
from people.models import User

MAX_NAME_LENGTH = 100
THE_START = date(1970, 1, 1)

unbilled_sought = Signal()  # A receiver answers with the first day that no issued statement covers, or None.


@transaction.atomic
def set_cost_centre(*, actor: User | None, node: TreeNode, name: str, since: date | None = None) -> bool:
    """Returns whether anything changed. With an empty name the node inherits again."""
    if node.kind == TreeNode.Kind.UNASSIGNED:
        raise Refused(f"{node} has no cost centre. Assign its accounts to projects instead.")
    require_role(actor, Role.OWNER, node, "set its cost centre")
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise Refused(f"A cost centre has at most {MAX_NAME_LENGTH} printable characters.", field="name")
    if since is not None and not THE_START <= since < date(2200, 1, 1):
        raise Refused("Give a day from 1970 to 2199.", field="since")
    lock("budgets")
    since = since or offered_day(node)
    own = node.cost_centres.order_by("-since").values_list("name", flat=True)
    if (own.filter(since__lte=since).first() or "").casefold() == name.casefold():
        return False
    node.cost_centres.filter(since=since).delete()
    if (own.filter(since__lt=since).first() or "").casefold() != name.casefold():
        node.cost_centres.create(since=since, name=_as_spelt(name))
    audit(actor, "set cost centre", node, name=name, since=str(since))
    return True


def offered_day(node: TreeNode) -> date:
    """A node's first cost centre covers all that has not been billed, and a later one holds from today."""
    if node.cost_centres.filter(since__lte=clock.today()).exists():
        return clock.today()
    answers: list[Any] = unbilled_sought.send(sender=CostCentre)
    return max((day for _, day in answers if day), default=THE_START)


class CostCentres:
    """Every cost centre, read once. A node inherits from the parent that it had at the end of the day in question."""

    def __init__(self) -> None:
        self._names: dict[int, list[tuple[date, str]]] = defaultdict(list)
        for node_id, since, name in CostCentre.objects.values_list("node_id", "since", "name"):
            self._names[node_id].append((since, name))
        self._parents: dict[int, int | None] = {}
        self._moves: dict[int, list[tuple[date, int | None]]] = defaultdict(list)
        if self._names:
            self._parents = dict(TreeNode.objects.order_by().values_list("pk", "parent_id"))
            moves = Parentage.objects.order_by("until_s", "id").values_list("node_id", "until_s", "parent_id")
            for node_id, until_s, parent_id in moves:
                self._moves[node_id].append((clock.moment(until_s).date(), parent_id))

    def on(self, day: date, node_id: int) -> str:
        """Empty if it has none."""
        step: int | None = node_id
        while step is not None:
            if name := self._own_on(day, step):
                return name
            former = (parent_id for moved_on, parent_id in self._moves.get(step, ()) if moved_on > day)
            step = next(former, self._parents.get(step))
        return ""

    def own_in(self, quarter: Quarter, node_id: int) -> str:
        """What a file of budgets says for the quarter: the node's own, on the day of it that is nearest to today."""
        return self._own_on(min(max(quarter.first_day, clock.today()), quarter.last_day), node_id)

    def _own_on(self, day: date, node_id: int) -> str:
        names = self._names.get(node_id, [])
        begun = bisect_right(names, day, key=lambda dated: dated[0])
        return names[begun - 1][1] if begun else ""

    def days_of_change(self) -> set[date]:
        """Between two of these, every node keeps its cost centre."""
        return {dated[0] for table in (self._names, self._moves) for changes in table.values() for dated in changes}


def _as_spelt(name: str) -> str:
    """CC-100 and cc-100 are one cost centre, shown as it was first written."""
    known = CostCentre.objects.order_by().values_list("name", flat=True).distinct()
    return next((other for other in known if other.casefold() == name.casefold()), name)
