"""Periods and moments as people write them, in the site's zone and fiscal year."""

import calendar
import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import NamedTuple

from dateutil import parser
from dateutil.relativedelta import relativedelta

from budgets.periods import Days, Month
from budgets.quarters import Quarter
from common import clock

Period = Quarter | Days
_MONTHS = [name.lower() for name in (*calendar.month_name[1:], *calendar.month_abbr[1:], "Sept")]
_WEEKDAYS = [name.lower() for name in calendar.day_name]
_ORDINALS = ["first", "second", "third", "fourth"]
WORDS = [*_MONTHS, *_WEEKDAYS, "yesterday", "today", "tomorrow", "since", "between", "ago", "noon", "midnight"]
WORDS += ["year", "fiscal", "previous", "past", "weeks", "months", "days", "weekend", "minutes", "through", "until"]

MONTH = f"(?:{'|'.join(_MONTHS)})"
YEAR = r"20\d\d"
NTH = r"\d\d?(?:st|nd|rd|th)?"
CLOCK = r"(?:\d\d?(?::\d\d){1,2}(?: ?[ap]m)?|\d\d? [ap]m|noon|midday|midnight)(?: utc|z)?"
_STEPS = {"this": 0, "current": 0, "last": -1, "previous": -1, "prior": -1, "next": 1, "coming": 1, "upcoming": 1}
_DAY = timedelta(days=1)


class Found(NamedTuple):
    slot: str  # "period" or "at".
    value: str  # Empty if there is no such day or time.
    length: int  # In words.


def written(period: Period) -> str:
    """As a query has it."""
    if isinstance(period, Quarter | Month):
        return str(period)
    return str(period.first_day) if period.first_day == period.last_day else f"{period.first_day}..{period.last_day}"


class Times:
    """A month or a quarter with no year is the latest that has begun. Unless the tense is past, it may be the next."""

    def __init__(self, *, is_past: bool, is_comparing: bool) -> None:
        self.today, self.is_past, self.is_comparing = clock.today(), is_past, is_comparing
        steps, ordinals = "|".join(_STEPS), "|".join(_ORDINALS)
        self._forms: list[tuple[str, Callable[..., Period]]] = [
            (rf"({YEAR}-\d\d-\d\d)", lambda text: _one(date.fromisoformat(text))),
            (rf"({YEAR}-\d\d)", lambda text: Month.containing(date.fromisoformat(f"{text}-01"))),
            (rf"(?:fy ?)?({YEAR})[ -]?q([1-4])", lambda year, number: self._quarter(number, year)),
            (rf"q([1-4])(?:[ -](?:of )?(?:fy ?)?({YEAR}))?", self._quarter),
            (rf"({ordinals}) quarter(?: (?:of )?({YEAR}))?", lambda n, year: self._quarter(_ORDINALS.index(n) + 1,
             year)),
            (rf"(?:the )?({NTH}) (?:to|and|through|until) (?:the )?({NTH}) (?:of )?({MONTH})(?: ({YEAR}))?",
             self._days),
            (rf"({MONTH}) ({NTH}) (?:to|through) ({NTH})(?! {MONTH})(?: ({YEAR}))?", lambda m, a, b, y: self._days(a, b,
             m, y)),
            (rf"(?:\w+day )?(?:the )?({NTH}) (?:of )?({MONTH})(?: ({YEAR}))?", lambda n, m, y: self._days(n, n, m, y)),
            (rf"(?:\w+day )?({MONTH}) (?:the )?({NTH})(?: ({YEAR}))?", lambda m, n, y: self._days(n, n, m, y)),
            (rf"(?:the )?first week of ({MONTH})(?: ({YEAR}))?", lambda m, y: self._days("1", "7", m, y)),
            (rf"(?:the )?last week of ({MONTH})(?: ({YEAR}))?", self._last_week),
            (rf"(?:the month of |this )?({MONTH})(?: (?:of )?({YEAR}))?", self._month),
            (rf"last ({MONTH})", self._last_month_called),
            (r"(?:the )?day before yesterday", lambda: _one(self.today - 2 * _DAY)),
            (r"(yesterday|today|tomorrow)", lambda word: _one(self.today + _DAY * ("yes", "tod",
             "tom").index(word[:3]) - _DAY)),
            (r"(\d{1,3}) days? ago", lambda count: _one(self.today - int(count) * _DAY)),
            (r"(\d\d?) (week|month|quarter)s ago", lambda count, unit: self._shifted(-int(count), unit)),
            (rf"(last )?({'|'.join(_WEEKDAYS)})", self._weekday),
            (r"(?:the last|(?:the |this )?past) (week|month|fortnight)(?! of)", lambda unit: self._recent("1", unit)),
            (r"(?:the )?(?:last|past|previous) (\d{1,3}) (day|week|month)s?", self._recent),
            (r"(?:last )?(\d{1,3})d", lambda count: self._recent(count, "day")),
            (rf"(?:the )?({steps}) (week|month|quarter|year|fiscal year)(?! of)", self._stepped),
            (r"the (week|month|quarter) before last", lambda unit: self._shifted(-2, unit)),
            (r"(?:the )?(week|month|quarter|year) to date", lambda unit: self._shifted(0, unit)),
            (r"the (quarter)", lambda unit: self._shifted(0, unit)),
            (r"(?:for |during |(?<=start of )|(?<=beginning of ))the (week|month|year)(?! of| before)",
             lambda unit: self._shifted(0, unit)),
            (r"(?:last|the) weekend", self._weekend),
            (rf"fy ?({YEAR})", lambda year: _fiscal_year(int(year))),
            (rf"(?:in|during) ({YEAR})(?![ -]?q)", lambda year: Days(date(int(year), 1, 1), date(int(year), 12, 31))),
        ]  # fmt: skip

    def at_start_of(self, words: list[str]) -> Found | None:
        text = " ".join(words) + " "
        if re.match(r"may (i|we|you|be|have|not|it) ", text):
            return None
        try:
            found = self._moment(text) or self._range(text)
        except (ValueError, OverflowError):
            return Found("period", "", min(2, len(words)))
        if not found:
            return None
        value, length = found[0], len(text[: found[1]].split())
        if isinstance(value, datetime):
            return Found("at", value.isoformat(timespec="minutes"), length)
        return Found("period", written(value), length)

    def counterpart(self, words: str) -> str:
        """What "compared with last month" leaves unsaid."""
        unit = re.search(r"(?:last|previous|prior) (week|month|quarter)$", words)
        return written(self._shifted(0, unit[1])) if unit else ""

    def _single(self, text: str, start: int = 0) -> tuple[Period, int] | None:
        matches = ((re.compile(f"{form} ").match(text, start), make) for form, make in self._forms)
        match, make = max(matches, key=lambda pair: pair[0].end() if pair[0] else 0)
        return (make(*match.groups()), match.end()) if match else None

    def _range(self, text: str) -> tuple[Period, int] | None:
        opening = re.match(r"(from|between|since)( the (?:start|beginning) of)? ", text)
        if not (first := self._single(text, opening.end() if opening else 0)):
            return None
        if opening and opening[1] == "since":
            return Days(first[0].first_day, self.today), first[1]
        joints = "and|to" if opening and opening[1] == "between" else "to|through|thru|until"
        joint = None if self.is_comparing else re.compile(f"(?:{joints}) ").match(text, first[1])
        if joint and (last := self._single(text, joint.end())):
            return Days(first[0].first_day, last[0].last_day), last[1]
        return None if opening and opening[2] else first

    def _moment(self, text: str) -> tuple[datetime, int] | None:
        if match := re.match(rf"{YEAR}-\d\d-\d\dt\d\d:\d\d(:\d\d)?z? ", text):
            return parser.parse(match[0].upper()), match.end()
        if match := re.match(r"(\d{1,4}|an|one) (hour|minute)s? ago ", text):
            seconds = (int(match[1]) if match[1].isdigit() else 1) * (3600 if match[2] == "hour" else 60)
            return clock.moment(clock.now_s() - seconds), match.end()
        day = self._single(text)
        if day and (time := re.compile(rf"(?:(?:at|around|about) )*({CLOCK}) ").match(text, day[1])):
            return _on(day[0], time[1]), time.end()
        if time := re.match(rf"({CLOCK}) (?:on )?", text):
            day = self._single(text, time.end())
            return (_on(day[0], time[1]), day[1]) if day else (_on(_one(self.today), time[1]), time.end(1) + 1)
        return None

    def _quarter(self, number: str | int, year: str | None) -> Quarter:
        if year:
            return Quarter(int(year), int(number))
        latest = Quarter.current().plus(0 if self.is_past else 1)
        return latest.plus(-((latest.number - int(number)) % 4))

    def _month(self, name: str, year: str | None) -> Month:
        first = parser.parse(f"1 {name} {year or self.today.year + 1}").date()
        latest = self.today + relativedelta(months=0 if self.is_past else 2)
        while not year and first > latest:
            first -= relativedelta(years=1)
        return Month.containing(first)

    def _days(self, first: str, last: str, month: str, year: str | None) -> Days:
        start = self._month(month, year).first_day
        return Days(*(start.replace(day=int(nth.rstrip("stndrh"))) for nth in (first, last)))

    def _last_month_called(self, name: str) -> Month:
        first = parser.parse(f"1 {name} {self.today.year}").date()
        return Month.containing(first if first.month < self.today.month else first - relativedelta(years=1))

    def _last_week(self, month: str, year: str | None) -> Days:
        last = self._month(month, year).last_day
        return Days(last - 6 * _DAY, last)

    def _weekday(self, is_last: str | None, name: str) -> Days:
        back = (self.today.weekday() - _WEEKDAYS.index(name)) % 7
        return _one(self.today - (back or (7 if is_last else 0)) * _DAY)

    def _weekend(self) -> Days:
        sunday = self._weekday("last", "sunday").first_day
        return Days(sunday - _DAY, sunday)

    def _recent(self, count: str, unit: str) -> Days:
        """Today is one of them, as in the cockpit."""
        days = int(count) * {"day": 1, "week": 7, "fortnight": 14, "month": 30}[unit]
        return Days(self.today - (days - 1) * _DAY, self.today)

    def _stepped(self, step: str, unit: str) -> Period:
        return self._shifted(_STEPS[step], unit)

    def _shifted(self, steps: int, unit: str) -> Period:
        if unit == "quarter":
            return Quarter.current().plus(steps)
        if unit == "month":
            return Month.containing(self.today + relativedelta(months=steps))
        if unit == "week":
            monday = self.today + timedelta(days=7 * steps - self.today.weekday())
            return Days(monday, monday + 6 * _DAY)
        if unit == "year":
            return Days(date(self.today.year + steps, 1, 1), date(self.today.year + steps, 12, 31))
        return _fiscal_year(Quarter.current().year + steps)


def _one(day: date) -> Days:
    return Days(day, day)


def _fiscal_year(year: int) -> Days:
    return Days(Quarter(year, 1).first_day, Quarter(year, 4).last_day)


def _on(day: Period, time: str) -> datetime:
    if day.first_day != day.last_day:
        raise ValueError("A time of day needs one day.")
    time = re.sub("noon|midday", "12:00", time).replace("midnight", "00:00")
    return parser.parse(f"{day.first_day} {time.upper()}")
