"""Finds a move of GPU time that someone made twice."""

from budgets.models import Entry
from engine.units import DAY_S

REPEAT_WINDOW_S = DAY_S
CONFIRMED = ":again"  # Ends the key of an entry whose maker was asked, and meant the repeat.


def earlier_twin(entry: Entry) -> Entry | None:
    """The latest entry, within a day before, in which the same person moved the same time for the same reason."""
    alike = {
        name: getattr(entry, name) for name in ("actor", "kind", "period", "reason", "first_day", "last_day", "earmark")
    }
    found = Entry.objects.filter(pk__lt=entry.pk, at_s__gte=entry.at_s - REPEAT_WINDOW_S, **alike)
    for line in entry.lines.all():
        found = found.filter(lines__node=line.node_id, lines__gpu_seconds=line.gpu_seconds)
    return found.first()
