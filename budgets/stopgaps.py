"""A stopgap is last quarter's share, granted again because the quarter began with no plan."""

from collections import Counter

from budgets.models import Entry, Line
from budgets.quarters import Quarter


def standing_stopgaps(quarter: Quarter) -> Counter[int]:
    """GPU-seconds by node id. A later base grant takes the place of a stopgap, whatever its amount."""
    standing: Counter[int] = Counter()
    lines = Line.objects.filter(entry__period=str(quarter), entry__kind=Entry.Kind.BASE, node__isnull=False)
    if lines.filter(entry__is_stopgap=True).exists():
        for node_id, gpu_seconds, is_stopgap in lines.values_list("node_id", "gpu_seconds", "entry__is_stopgap"):
            standing[node_id] = standing[node_id] + gpu_seconds if is_stopgap else 0
    return +standing


def standing_model_stopgaps(quarter: Quarter) -> Counter[tuple[int, int]]:
    """The same of time for certain models, by node id and earmark id."""
    standing: Counter[tuple[int, int]] = Counter()
    lines = Line.objects.filter(entry__period=str(quarter), entry__kind=Entry.Kind.MODEL_BASE, node__isnull=False)
    for node_id, earmark_id, gpu_seconds, is_stopgap in lines.values_list(
        "node_id", "entry__earmark_id", "gpu_seconds", "entry__is_stopgap"
    ):
        standing[node_id, earmark_id] = standing[node_id, earmark_id] + gpu_seconds if is_stopgap else 0
    return +standing
