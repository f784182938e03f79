"""Sets base grants to the amounts of a file."""

from collections import Counter
from functools import cache

from django.db.models import QuerySet, Sum

from budgets.commitments import TimeIsCommitted, committed_in
from budgets.entries import NewEntries, shift
from budgets.ledger import spare_gpu_seconds
from budgets.models import Entry, Line, TreeNode
from budgets.quarters import Quarter
from budgets.stopgaps import standing_stopgaps
from common.errors import Refused
from common.templatetags.figures import hours
from people.models import User


def base_grants() -> Counter[tuple[int, str]]:
    """GPU-seconds by node id and period."""
    return _sums(Line.objects.filter(entry__kind=Entry.Kind.BASE))


class BaseGrants:
    """For the holder of the lock. Each project and quarter may be set once, and `entries` must then be written."""

    def __init__(self, actor: User | None) -> None:
        self.entries = NewEntries(actor)
        self.stored, self._held = base_grants(), _sums(Line.objects.ordinary())
        self._committed, self._stopgaps = cache(committed_in), cache(standing_stopgaps)
        self._current = Quarter.current()

    def set(self, project: TreeNode, quarter: Quarter, gpu_seconds: int, reason: str) -> bool:
        """Whether it takes an entry."""
        key = project.pk, str(quarter)
        change = gpu_seconds - self.stored[key]
        if not change and not self._overrules_default(project, quarter):
            return False
        if change < 0 and self._held[key] + change < 0:
            raise Refused(
                f"{hours(gpu_seconds)} is less than the {hours(self.stored[key] - self._held[key])} GPU-hours that "
                f"{project} has passed on in {quarter}. Transfer those back first.",
                field="gpu_hours",
            )
        committed = self._committed(quarter)[project.pk]
        if change < 0 < committed and spare_gpu_seconds(project, quarter) + change < committed:
            raise TimeIsCommitted(project, committed)
        self.entries.add(shift(Entry.Kind.BASE, quarter, None, project, change), reason=reason)
        return True

    def _overrules_default(self, project: TreeNode, quarter: Quarter) -> bool:
        """Whether a row that moves nothing needs an entry even so, to end a stopgap or to rule one out."""
        if project.archived_s or quarter < self._current:
            return False
        if quarter > self._current:
            return (project.pk, str(quarter)) not in self.stored
        return project.pk in self._stopgaps(quarter)


def _sums(lines: QuerySet[Line]) -> Counter[tuple[int, str]]:
    rows = (
        lines.filter(node__isnull=False).order_by().values_list("node_id", "entry__period").annotate(Sum("gpu_seconds"))
    )
    return Counter({(node_id, period): int(total) for node_id, period, total in rows})
