"""Reads the summaries of a run of days."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from common.database import InList
from dashboards.summaries.calendar import BLOCK_DAYS, FIRST_DAY, LAST_DAY, Calendar, Day, calendar_of, days_between
from dashboards.summaries.models import Sheet, Summary
from dashboards.summaries.sheets import FORMAT, LAYOUTS, SUMMED
from dashboards.summaries.storage import unpack, unpack_numbers
from scheduler_bridge.models import ChangedSpan, Cluster


class SummaryRow(NamedTuple):
    pk: int
    cluster_id: int
    first_day: int
    days: int
    start_s: int
    end_s: int
    basis: str
    made_s: int
    is_stale: bool


class OutdatedDay(NamedTuple):
    """A day whose summary is missing or outdated."""

    calendar: Calendar
    day: Day
    made_s: int | None


class Gap(NamedTuple):
    cluster: Cluster
    days: tuple[date, date]  # The first and the last.


class Period:
    """Use it within `consistent_read`, or a summary may be replaced between two reads."""

    def __init__(self, calendars: Sequence[Calendar], first: int = FIRST_DAY, last: int = LAST_DAY) -> None:
        self.calendars, self.first, self.last = {c.cluster.pk: c for c in calendars}, first, last
        self._frames: dict[str, pd.DataFrame] = {}

    @cached_property
    def stored(self) -> dict[tuple[int, int, int], SummaryRow]:
        """By cluster, first day and length. Those of days that the records no longer reach are left out."""
        rows = Summary.objects.filter(cluster__in=list(self.calendars), first_day__range=(self.first, self.last))
        rows = rows.filter(basis__startswith=f"{FORMAT} ")
        return {
            (row.cluster_id, row.first_day, row.days): row
            for row in map(SummaryRow._make, rows.values_list(*SummaryRow._fields))
            if row.first_day in (numbers := self.calendars[row.cluster_id].numbers)
            and row.first_day + row.days <= min(numbers.stop, self.last + 1)
        }

    @property
    def days(self) -> list[SummaryRow]:
        return [row for row in self.stored.values() if row.days == 1]

    @property
    def covered(self) -> tuple[int, int] | None:
        """From when to when the summaries tell what ran."""
        days = [row for row in self.days if row.start_s < row.end_s]
        return (min(row.start_s for row in days), max(row.end_s for row in days)) if days else None

    def lags(self) -> Iterator[OutdatedDay]:
        changed: dict[int, set[int]] = defaultdict(set)
        for key, since_s, until_s in set(ChangedSpan.objects.values_list("cluster", "since_s", "until_s")):
            if key in self.calendars:
                days, numbers = days_between(since_s, until_s), self.calendars[key].numbers
                changed[key].update(range(max(days.start, numbers.start), min(days.stop, numbers.stop)))
        for key, calendar in self.calendars.items():
            for day in calendar.days(self.first, self.last):
                row = self.stored.get((key, day.number, 1))
                if row is None or row.is_stale or row.basis != day.basis or day.number in changed[key]:
                    yield OutdatedDay(calendar, day, row.made_s if row else None)

    def sheet(self, name: str) -> pd.DataFrame:
        if name not in self._frames:
            rows = self._fewest() if name in SUMMED else self.days
            self._frames[name] = read_sheet(name, [row.pk for row in rows])
        return self._frames[name]

    def up_to_date(self, name: str) -> tuple[pd.DataFrame, list[Gap]]:
        """The sheet for the days that do not lag, and the gaps that those leave, to be read from the records."""
        lagging = dict.fromkeys((lag.calendar.cluster.pk, lag.day.number) for lag in self.lags())
        gaps = []
        for (key, _), run in groupby(enumerate(lagging), lambda item: (item[1][0], item[1][1] - item[0])):
            days = [date.fromordinal(number) for _, (_, number) in run]
            gaps.append(Gap(self.calendars[key].cluster, (days[0], days[-1])))
        return read_sheet(name, [row.pk for row in self.days if (row.cluster_id, row.first_day) not in lagging]), gaps

    def sheets_by_cluster(self, name: str) -> Iterator[tuple[Calendar, pd.DataFrame]]:
        for calendar in self.calendars.values():
            alone = self if len(self.calendars) == 1 else Period([calendar], self.first, self.last)
            yield calendar, alone.sheet(name)

    def each_day(self, name: str) -> Iterator[tuple[SummaryRow, NDArray[np.void]]]:
        """A sheet that has no text, as it is stored for each cluster's day."""
        days = sorted(self.days, key=lambda row: (row.first_day, row.cluster_id))
        archives = _archives(name, [row.pk for row in days]) if days else {}
        return ((row, unpack_numbers(archives[row.pk])) for row in days)

    def _fewest(self) -> Iterator[SummaryRow]:
        """The fewest summaries that cover each day once."""
        reached: dict[int, int] = defaultdict(int)
        for row in sorted(self.stored.values(), key=lambda row: (row.first_day, -row.days)):
            if row.first_day >= reached[row.cluster_id] and row.days in (1, *BLOCK_DAYS):
                reached[row.cluster_id] = row.first_day + row.days
                yield row


def site_period(first_day: date, last_day: date) -> Period:
    return Period(list(map(calendar_of, Cluster.objects.all())), first_day.toordinal(), last_day.toordinal())


def read_sheet(name: str, summary_keys: Sequence[int]) -> pd.DataFrame:
    """The rows of that sheet in all these summaries."""
    return unpack(list(_archives(name, summary_keys).values())) if summary_keys else LAYOUTS[name].frame()


def _archives(name: str, summary_keys: Sequence[int]) -> dict[int, bytes]:
    """In the order of the keys."""
    found = dict(Sheet.objects.filter(summary__in=InList(summary_keys), name=name).values_list("summary", "frame"))
    return {key: bytes(found[key]) for key in summary_keys}
