"""Which funding came in the course of a quarter. A budget holds from the start, whenever it was first entered."""

from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from budgets.models import Entry, Line
from budgets.quarters import Quarter
from common.database import InList
from engine.units import DAY_S


def later_lines(quarter: Quarter, node_ids: InList, archived_s: int | None = None) -> QuerySet[Line]:
    lines = Line.objects.filter(entry__period=str(quarter), node__in=node_ids, entry__at_s__gt=quarter.start_s)
    from_the_start = Q(entry__kind__in=(Entry.Kind.BASE, Entry.Kind.MODEL_BASE, Entry.Kind.AWARD))
    if archived_s and archived_s < quarter.end_s:  # What it handed back as it ended was there until then.
        from_the_start &= Q(entry__at_s__lt=archived_s)
    return lines.exclude(from_the_start).exclude(entry__in=_first_grants(quarter))


def _first_grants(quarter: Quarter) -> QuerySet[Line, Any]:
    """The entries of grants by hand that are a node's budget rather than more on top of it."""
    received = Line.objects.filter(entry__period=str(quarter), gpu_seconds__gt=0).planned()
    # Grants within a day of the first count with it.
    earlier = received.filter(node=OuterRef("node"), entry__lt=OuterRef("entry"))
    budgeted = earlier.filter(Q(entry__kind=Entry.Kind.BASE) | Q(entry__at_s__lt=OuterRef("entry__at_s") - DAY_S))
    return received.filter(~Exists(budgeted), entry__kind=Entry.Kind.GRANT).values("entry")
