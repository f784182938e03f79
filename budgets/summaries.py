"""Keeps the summaries equal to the daily usage, from each change to it."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from struct import Struct
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import QuerySet

from budgets.models import Checkpoint, DailyUsage, ProjectUsage, QuarterUsage, SiteUsage
from budgets.quarters import Quarter
from common.database import InList, batches, update_rows

QUARTER_DAYS = 92
DAYS = Struct(f"<{QUARTER_DAYS}q")  # A number for each day of a quarter, from its first.
AMOUNTS = ("part_seconds", "charged_ms", "cost_milli")
SUMS = (*AMOUNTS, "priced_rows")
NOTHING = (0, 0, None)

Amounts = tuple[int, int, int | None]
Sums = dict[tuple[Any, ...], list[int]]


class Dimensions(NamedTuple):
    """The columns that segments and daily usage share."""

    project_id: int
    account_id: int
    cluster: str
    user: str
    model_id: int
    funded: bool


KEYS: dict[Any, tuple[str, ...]] = {
    QuarterUsage: ("period", "is_late", *Dimensions._fields),
    ProjectUsage: ("period", "is_late", "project_id"),
    SiteUsage: ("day", "is_late", "cluster", "model_id", "funded"),
}


class Summaries:
    """Gathers changes to rows of daily usage, and writes their net effect. Hold the budgets' lock."""

    def __init__(self) -> None:
        self._by_quarter: Sums = defaultdict(_zeros)
        self._by_day: Sums = defaultdict(_zeros)
        self._daily_ms: Sums = defaultdict(lambda: [0] * QUARTER_DAYS)
        self._places: dict[date, tuple[str, int, str]] = {}
        self._may_empty_rows = False

    def add(self, day: date, is_late: bool, dimensions: Dimensions, new: Amounts, old: Amounts = NOTHING) -> None:
        """A row that held `old` now holds `new`."""
        if day not in self._places:
            quarter = Quarter.containing(day)
            self._places[day] = (str(quarter), (day - quarter.first_day).days, day.isoformat())
        period, place, iso_day = self._places[day]
        part_seconds, charged_ms, cost_milli = new[0] - old[0], new[1] - old[1], (new[2] or 0) - (old[2] or 0)
        priced_rows = (0 if new[2] is None else 1) - (0 if old[2] is None else 1)
        project_id, _, cluster, _, model_id, funded = dimensions
        for sums in (
            self._by_quarter[period, is_late, *dimensions],
            self._by_day[iso_day, is_late, cluster, model_id, funded],
        ):
            sums[0] += part_seconds
            sums[1] += charged_ms
            sums[2] += cost_milli
            sums[3] += priced_rows
        self._daily_ms[period, is_late, project_id][place] += charged_ms
        self._may_empty_rows |= part_seconds < 0 or is_late

    def add_stored(self, rows: QuerySet[DailyUsage]) -> None:
        for day, is_late, *values in rows.values_list("day", "is_late", *Dimensions._fields, *AMOUNTS).iterator():
            self.add(day, is_late, Dimensions(*values[:-3]), tuple(values[-3:]))

    def write(self) -> None:
        if not self._daily_ms:
            return
        for model, sums in self._sums().items():
            _add_to_rows(model, sums)
        periods, project_ids = {key[0] for key in self._daily_ms}, {key[2] for key in self._daily_ms}
        changed = {"period__in": periods, "project__in": InList(project_ids)}
        Checkpoint.objects.filter(last_day__gte=min(self._places), **changed).delete()
        rows = ProjectUsage.objects.filter(**changed)
        updates = []
        for row_id, packed, *key in rows.values_list("id", "daily_charged_ms", *KEYS[ProjectUsage]):
            if changes := self._daily_ms.get(tuple(key)):
                days = map(int.__add__, DAYS.unpack(packed), changes) if packed else changes
                updates.append((DAYS.pack(*days), row_id))
        update_rows(ProjectUsage, ["daily_charged_ms"], updates)
        if self._may_empty_rows:
            empty = {"part_seconds": 0, "charged_ms": 0, "priced_rows": 0}
            QuarterUsage.objects.filter(period__in=periods, **empty).delete()
            rows.filter(daily_charged_ms=bytes(DAYS.size), **empty).delete()
            SiteUsage.objects.filter(**empty).delete()

    def differences(self, quarter: Quarter) -> Iterator[str]:
        """The stored rows of a quarter that differ from what was gathered, which should be all its daily usage."""
        for model, sums in self._sums().items():
            within: dict[str, Any] = {"period": str(quarter)}
            if model is SiteUsage:
                within = {"day__range": (quarter.first_day, quarter.last_day)}
            rows = model.objects.filter(**within).values_list(*KEYS[model], *SUMS)
            stored = {(str(row[0]), *row[1:-4]): [value or 0 for value in row[-4:]] for row in rows}
            yield from (f"{model.__name__} {key}" for key in _unequal(sums, stored))
        rows = ProjectUsage.objects.filter(period=str(quarter)).values_list("daily_charged_ms", *KEYS[ProjectUsage])
        stored = {tuple(key): list(DAYS.unpack(packed)) for packed, *key in rows}
        yield from (f"ProjectUsage {key}, by day" for key in _unequal(self._daily_ms, stored))

    def _sums(self) -> dict[Any, Sums]:
        by_project: Sums = defaultdict(_zeros)
        for key, sums in self._by_quarter.items():
            by_project[key[:3]] = list(map(int.__add__, by_project[key[:3]], sums))
        return {QuarterUsage: self._by_quarter, ProjectUsage: by_project, SiteUsage: self._by_day}


def clear_summaries() -> None:
    for model in (*KEYS, Checkpoint):
        model.objects.all().delete()


def _zeros() -> list[int]:
    return [0] * len(SUMS)


def _unequal(wanted: Sums, stored: Sums) -> list[tuple[Any, ...]]:
    ours, theirs = ({key: sums for key, sums in side.items() if any(sums)} for side in (wanted, stored))
    return sorted(key for key in ours.keys() | theirs.keys() if ours.get(key) != theirs.get(key))


def _add_to_rows(model: Any, sums: Sums) -> None:
    """In SQL, as the ORM's upsert can only replace a value."""
    table, keys = model._meta.db_table, ", ".join(map(connection.ops.quote_name, KEYS[model]))
    extra = {"daily_charged_ms": b""} if model is ProjectUsage else {}
    added = {name: f"COALESCE({table}.{name}, 0) + COALESCE(excluded.{name}, 0)" for name in SUMS}
    added["cost_milli"] = f"CASE WHEN {added['priced_rows']} > 0 THEN {added['cost_milli']} END"
    statement = (
        f"INSERT INTO {table} ({keys}, {', '.join([*SUMS, *extra])}) "
        f"VALUES ({', '.join(['%s'] * (len(KEYS[model]) + len(SUMS) + len(extra)))}) "
        f"ON CONFLICT ({keys}) DO UPDATE SET {', '.join(f'{name} = {total}' for name, total in added.items())}"
    )
    rows = (
        (*key, part_seconds, charged_ms, cost_milli if cost_milli or priced else None, priced, *extra.values())
        for key, (part_seconds, charged_ms, cost_milli, priced) in sums.items()
    )
    for batch in batches(rows):
        with connection.cursor() as cursor:
            cursor.executemany(statement, batch)
