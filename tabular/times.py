"""Times as Unix seconds, from local times that daylight saving may skip or repeat."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, tzinfo
from functools import cached_property

from tabular.cells import is_unset
from tabular.dates import evident_order, has_year_last, parse_datetime
from tabular.faults import BadFile, quoted
from tabular.source import Source

_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(Z|[-+]\d\d:?\d\d)?")
_INTO_HOUR_S = {f":{second // 60:02}:{second % 60:02}": second for second in range(3600)}


class RepeatedTime(int):
    """A local time that came twice, as the clocks went back. Its value is the first of the two."""

    second_s: int


def unix_seconds(moment: datetime, zone: tzinfo) -> int:
    if moment.tzinfo:
        return int(moment.timestamp())
    first, second = (int(moment.replace(tzinfo=zone, fold=fold).timestamp()) for fold in (0, 1))
    if first == second:
        return first
    if first > second:
        raise ValueError(f"{moment} never came in {zone}, as the clocks went forward. Check --timezone.")
    repeated = RepeatedTime(first)
    repeated.second_s = second
    return repeated


class TimeReader:
    """Reads the times of one file. `others` gives all of them, and is called only to settle one like 01/02/2026."""

    def __init__(self, source: Source, others: Callable[[], Iterable[str]]) -> None:
        if source.date_order not in (None, "", "dmy", "mdy"):
            raise BadFile.because(source.name, f"--date-order {quoted(source.date_order)} is neither dmy nor mdy.")
        self._source, self._others = source, others
        self._hours_s: dict[str, int] = {}  # A large file has few distinct hours.

    def read(self, text: str) -> int | None:
        """Unix seconds, or None for a time that is not set."""
        if len(text) == 10 and "1" <= text < "4" and text.isdecimal():
            return int(text)
        try:
            return self._hours_s[text[:13] + text[19:]] + _INTO_HOUR_S[text[13:19]]
        except KeyError:
            return None if text in ("", "Unknown", "0") or is_unset(text) else self._read_anew(text)

    def read_all(self, texts: Sequence[str]) -> list[int | None]:
        """`read` for a column, with no call for a local time in an hour that has been seen."""
        hour_s, into_hour_s = self._hours_s.get, _INTO_HOUR_S.get
        return [
            hour + into if (hour := hour_s(text[:13])) and (into := into_hour_s(text[13:])) else self.read(text)
            for text in texts
        ]

    def _read_anew(self, text: str) -> int:
        order = self._source.date_order or (self._order_seen if has_year_last(text) else None)
        moment = parse_datetime(text, order)
        zone = self._source.zone
        seconds = unix_seconds(moment, zone)
        if _ISO.fullmatch(text):
            edges = moment.replace(minute=0, second=0), moment.replace(minute=59, second=59)
            offsets = {e.replace(tzinfo=e.tzinfo or zone, fold=fold).utcoffset() for e in edges for fold in (0, 1)}
            if len(offsets) == 1:  # The clocks did not change in this hour.
                self._hours_s[text[:13] + text[19:]] = seconds - moment.minute * 60 - moment.second
        return seconds

    @cached_property
    def _order_seen(self) -> str | None:
        orders = {evident_order(text) for text in self._others()} - {None}
        return orders.pop() if len(orders) == 1 else None
