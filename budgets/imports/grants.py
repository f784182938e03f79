"""Sets base grants to the amounts of a file."""

from collections import Counter
from dataclasses import replace
from functools import cache
from typing import Any

from django.db.models import QuerySet, Sum

from budgets.awards.funding import require_within
from budgets.commitments import TimeIsCommitted, committed_in
from budgets.entries import NewEntries, shift
from budgets.ledger import spare_gpu_seconds
from budgets.models import Earmark, Entry, Line, TreeNode
from budgets.quarters import Quarter
from budgets.stopgaps import standing_stopgaps
from common.errors import Refused
from common.templatetags.figures import hours
from people.models import User


def base_grants() -> Counter[tuple[int, str]]:
    """GPU-seconds by node id and period."""
    return _sums(Line.objects.filter(entry__kind=Entry.Kind.BASE))


def earmarked_grants() -> Counter[tuple[int, str, int]]:
    """What files and awards have set, as GPU-seconds by node id, period and earmark id."""
    return _sums(Line.objects.filter(entry__kind__in=(Entry.Kind.MODEL_BASE, Entry.Kind.AWARD)), "entry__earmark_id")


def stated_splits() -> dict[tuple[int, str, int], int]:
    """The latest of each, keyed as `earmarked_grants` is."""
    lines = Line.objects.filter(entry__split__isnull=False, node__isnull=False).order_by("pk")
    rows = lines.values_list("node_id", "entry__period", "entry__earmark_id", "entry__split")
    return {(node_id, period, earmark_id): split or 0 for node_id, period, earmark_id, split in rows}


class BaseGrants:
    """For the holder of the lock. Each project and quarter may be set once, and `entries` must then be written."""

    def __init__(self, actor: User | None) -> None:
        self.entries = NewEntries(actor)
        self.stored, self._held = base_grants(), _sums(Line.objects.ordinary())
        self._committed, self._stopgaps = cache(committed_in), cache(standing_stopgaps)
        self._current = Quarter.current()
        self.earmarked, self._splits = earmarked_grants(), stated_splits()
        self._earmarked_held = _sums(Line.objects.filter(entry__earmark__isnull=False), "entry__earmark_id")

    def set(self, project: TreeNode, quarter: Quarter, gpu_seconds: int, reason: str) -> bool:
        """Whether it takes an entry."""
        key = project.pk, str(quarter)
        change = gpu_seconds - self.stored[key]
        if not change and not self._overrules_default(project, quarter):
            return False
        _require_still_held(project, quarter, gpu_seconds, self.stored[key], self._held[key])
        committed = self._committed(quarter)[project.pk]
        if change < 0 < committed and spare_gpu_seconds(project, quarter) + change < committed:
            raise TimeIsCommitted(project, committed)
        self.entries.add(shift(Entry.Kind.BASE, quarter, None, project, change), reason=reason)
        return True

    def set_earmarked(
        self,
        project: TreeNode,
        quarter: Quarter,
        earmark: Earmark,
        gpu_seconds: int,
        reason: str,
        split: int | None = None,
    ) -> bool:
        """Whether it takes an entry."""
        key = project.pk, str(quarter), earmark.pk
        change = gpu_seconds - self.earmarked[key]
        if not change and split in (None, self._splits.get(key, 0)):
            return False
        if earmark.award and gpu_seconds:
            require_within(earmark.award, quarter)
        _require_still_held(project, quarter, gpu_seconds, self.earmarked[key], self._earmarked_held[key])
        kind = Entry.Kind.AWARD if earmark.award else Entry.Kind.MODEL_BASE
        self.entries.add(replace(shift(kind, quarter, None, project, change, earmark), split=split), reason=reason)
        return True

    def _overrules_default(self, project: TreeNode, quarter: Quarter) -> bool:
        """Whether a row that moves nothing needs an entry even so, to end a stopgap or to rule one out."""
        if project.archived_s or quarter < self._current:
            return False
        if quarter > self._current:
            return (project.pk, str(quarter)) not in self.stored
        return project.pk in self._stopgaps(quarter)


def _require_still_held(project: TreeNode, quarter: Quarter, gpu_seconds: int, stored: int, held: int) -> None:
    if gpu_seconds < min(stored, stored - held):
        raise Refused(
            f"{hours(gpu_seconds)} is less than the {hours(stored - held)} GPU-hours that "
            f"{project} has passed on in {quarter}. Transfer those back first.",
            field="gpu_hours",
        )


def _sums(lines: QuerySet[Line], *more: str) -> Counter[Any]:
    rows = lines.filter(node__isnull=False).order_by().values_list("node_id", "entry__period", *more)
    return Counter({tuple(key): int(total) for *key, total in rows.annotate(Sum("gpu_seconds"))})
