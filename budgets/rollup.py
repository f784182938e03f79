"""Keeps the daily usage equal to the segments."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q
from django.dispatch import Signal

from budgets.frozen import closed_quarters
from budgets.late import settle_late_usage
from budgets.models import DailyUsage, Segment
from budgets.quarters import Quarter
from budgets.rates import RateCard
from common import clock
from common.database import batches, insert_rows, lock, update_rows

AMOUNTS = ("part_seconds", "charged_ms", "cost_milli")
usage_changed = Signal()  # With `changed`: pairs of a cluster's name and a day.


class Dimensions(NamedTuple):
    """The columns that segments and daily usage share."""

    project_id: int
    account_id: int
    cluster: str
    user: str
    model_id: int
    funded: bool


class Rollup:
    """Gathers changes to usage, and writes their net effect. A closed quarter's go to rows of their own."""

    def __init__(self) -> None:
        self._part_seconds: dict[tuple[date, Dimensions], int] = defaultdict(int)

    def add(self, dimensions: Dimensions, parts: int, start_s: int, end_s: int) -> None:
        """Negative parts take usage away."""
        for day, seconds in clock.split_by_day(start_s, end_s):
            self._part_seconds[day, dimensions] += parts * seconds

    def add_all(
        self, dimensions: Sequence[Dimensions], parts: Sequence[int], starts_s: Sequence[int], ends_s: Sequence[int]
    ) -> None:
        """`add` for many spans, most of which lie within a day."""
        spans = zip(dimensions, parts, starts_s, ends_s, clock.days_at(starts_s), strict=True)
        for shared, held, start_s, end_s, (day, day_ends_s) in spans:
            if end_s <= day_ends_s:
                self._part_seconds[day, shared] += held * (end_s - start_s)
            else:
                self.add(shared, held, start_s, end_s)

    def discount(self, day: date, dimensions: Dimensions, part_seconds: int) -> None:
        self._part_seconds[day, dimensions] -= part_seconds

    def __len__(self) -> int:
        return len(self._part_seconds)

    def write(self) -> None:
        changes = {key: change for key, change in self._part_seconds.items() if change}
        self._part_seconds.clear()
        if not changes:
            return
        usage_changed.send(sender=DailyUsage, changed={(dimensions.cluster, day) for day, dimensions in changes})
        rates = RateCard()
        closed, changed_days = closed_quarters(), sorted({day for day, _ in changes})
        late_days = {day for day in changed_days if Quarter.containing(day) in closed}
        updates, emptied = [], []
        for days in batches(changed_days, 400):
            frozen = Q(day__in=late_days.intersection(days), is_late=False)
            stored = DailyUsage.objects.filter(~frozen, day__in=days).values_list(
                "id", "day", "part_seconds", *Dimensions._fields
            )
            for row_id, day, part_seconds, *columns in stored.iterator():
                dimensions = Dimensions(*columns)
                if change := changes.pop((day, dimensions), 0):
                    if total := part_seconds + change:
                        updates.append((*_amounts(rates, day, dimensions.model_id, dimensions.funded, total), row_id))
                    else:
                        emptied.append(row_id)
        update_rows(DailyUsage, AMOUNTS, updates)
        for ids in batches(emptied, 500):
            DailyUsage.objects.filter(pk__in=ids).delete()
        insert_rows(
            DailyUsage,
            ("day", "is_late", *Dimensions._fields, *AMOUNTS),
            (
                (
                    day.isoformat(),
                    day in late_days,
                    *dimensions,
                    *_amounts(rates, day, dimensions.model_id, dimensions.funded, total),
                )
                for (day, dimensions), total in changes.items()
            ),
        )
        if late_days:
            settle_late_usage()


def reprice(model_id: int, since: date) -> None:
    rates = RateCard()
    rows = DailyUsage.objects.filter(model_id=model_id, day__gte=since).values_list(
        "id", "day", "funded", "part_seconds"
    )
    update_rows(
        DailyUsage,
        AMOUNTS,
        [(*_amounts(rates, day, model_id, funded, total), row_id) for row_id, day, funded, total in rows],
    )


@transaction.atomic
def rebuild_usage() -> int:
    """Make the daily usage again from the segments, and return how many rows it has. Closed quarters keep theirs."""
    lock("budgets")
    reopened = DailyUsage.objects.all()
    for quarter in closed_quarters():
        reopened = reopened.exclude(day__range=(quarter.first_day, quarter.last_day), is_late=False)
    reopened.delete()
    rollup = Rollup()
    frozen = DailyUsage.objects.values_list("day", "part_seconds", *Dimensions._fields)
    for day, part_seconds, *columns in frozen.iterator():
        rollup.discount(day, Dimensions(*columns), part_seconds)
    segments = Segment.objects.values_list("parts", "start_s", "end_s", *Dimensions._fields)
    for parts, start_s, end_s, *columns in segments.iterator():
        rollup.add(Dimensions(*columns), parts, start_s, end_s)
    rollup.write()
    return DailyUsage.objects.count()


def _amounts(rates: RateCard, day: date, model_id: int, funded: bool, total: int) -> tuple[int, int, int | None]:
    terms = rates.on(day, model_id)
    return total, terms.gpu_ms(total) if funded else 0, terms.cost_milli(total)
