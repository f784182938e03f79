"""The earmarked time that stands beside a plan. Amounts are weighted GPU-seconds."""

from collections import Counter, defaultdict

from django.db.models import Sum

from budgets.models import Earmark, Entry, Line, TreeNode
from budgets.quarters import Quarter
from budgets.sources import all_earmarks

FOR_A_QUARTER = (Entry.Kind.MODEL_BASE, Entry.Kind.GRANT, Entry.Kind.AWARD)


def earmarked_shares(quarter: Quarter) -> dict[int, Counter[Earmark]]:
    """By node id, what was handed down for the whole quarter, even 0. A merged project's is its successor's."""
    found: dict[int, Counter[Earmark]] = defaultdict(Counter)
    if earmarks := all_earmarks():
        lines = Line.objects.filter(entry__period=str(quarter), entry__kind__in=FOR_A_QUARTER, entry__first_day=None)
        rows = lines.filter(node__isnull=False, entry__earmark__isnull=False).values_list("node", "entry__earmark")
        successors = {node.pk: node.successor.pk for node in TreeNode.objects.filter(merged_into__isnull=False)}
        for key, earmark_id, total in rows.annotate(Sum("gpu_seconds")).order_by("node", "entry__earmark"):
            found[successors.get(key, key)][earmarks[earmark_id]] += int(total)
    return found


def lapsing(last: Counter[Earmark], now: Counter[Earmark]) -> Counter[Earmark]:
    """A project's time for certain models in one quarter that nobody has set for the next."""
    return +Counter({earmark: amount for earmark, amount in last.items() if not earmark.award and earmark not in now})


def share_beside(ordinary: int, last: Counter[Earmark], now: Counter[Earmark]) -> int:
    """What goes on of a project's ordinary time. Earmarked time beyond last quarter's takes its place."""
    return max(0, ordinary - max(0, now.total() - last.total()))
