"""The spellings of a date and a time of day."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta, timezone

from tabular import limits
from tabular.faults import quoted

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, None)}
_CLOCK = re.compile(
    r"(?:t|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)? ?(?P<half>[ap])?(?(half)\.?m\.?)"
    r" ?(?P<utc>z|utc|gmt)? ?(?P<offset>[-+]\d\d?(?::?[0-5]\d)?)?(?: utc)?(?P<year> \d{4})?$"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)[.日]?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_NAMED = (
    re.compile(r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /](?P<month>[a-z]+)\.?,?[- /](?P<year>\d{4}|\d\d)"),
    re.compile(r"(?P<month>[a-z]+)\.?[- ](?P<day>\d\d?)(?:st|nd|rd|th)?,?[- ](?P<year>\d{4})"),
)
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")


class _AmbiguousDate(ValueError):
    pass


def parse_datetime(text: str, date_order: str | None = None) -> datetime:
    """The moment as written, with a zone only if the text states one."""
    try:
        moment = _parse(_tidy(text), date_order)
    except _AmbiguousDate:
        message = "may have the day or the month first. Say which with --date-order dmy or --date-order mdy."
        raise ValueError(f"{quoted(text)} {message}") from None
    except (ValueError, OverflowError, KeyError):
        raise ValueError(f"{quoted(text)} is not a time. Write it as in 2026-10-01T09:30:00Z.") from None
    if not limits.FIRST_YEAR <= moment.year <= limits.LAST_YEAR:
        years = f"{limits.FIRST_YEAR} to {limits.LAST_YEAR}"
        raise ValueError(f"{quoted(text)} is outside the years {years}. Write it as in 2026-10-01T09:30:00Z.")
    return moment


def has_year_last(text: str) -> bool:
    return bool(_YEAR_LAST.match(_tidy(text)))


def evident_order(text: str) -> str | None:
    """dmy or mdy, if this date can be read in only one of them."""
    match = _YEAR_LAST.match(_tidy(text))
    if not match or (int(match[1]) > 12) == (int(match[3]) > 12):
        return None
    return "dmy" if int(match[1]) > 12 else "mdy"


def _tidy(text: str) -> str:
    return _WEEKDAY.sub("", " ".join(unicodedata.normalize("NFKC", text[:100]).lower().split()))


def _parse(text: str, date_order: str | None) -> datetime:
    if re.fullmatch(r"20\d{6}(t\d{6}(z|[-+]\d{4})?)?", text):
        return datetime.fromisoformat(text.upper())
    if re.fullmatch(r"\d+([.,]\d+)?", text):
        return _from_number(float(text.replace(",", ".")))
    clock = _CLOCK.search(text)
    if not clock:
        return _parse_day(text, date_order)
    hour = int(clock["hour"])
    if clock["half"]:
        if hour > 12:
            raise ValueError(text)
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    zone = UTC if clock["utc"] else None
    if offset := clock["offset"]:
        digits = offset[1:].replace(":", "")
        hours, minutes = (digits, "0") if len(digits) <= 2 else (digits[:-2], digits[-2:])
        zone = timezone(int(offset[0] + "1") * timedelta(hours=int(hours), minutes=int(minutes)))
    day = _parse_day(text[: clock.start()] + (clock["year"] or ""), date_order)
    return day.replace(hour=hour, minute=int(clock["minute"]), second=int(clock["second"] or 0), tzinfo=zone)


def _from_number(number: float) -> datetime:
    """Within the years that are allowed, spreadsheet days, Unix seconds and milliseconds do not overlap."""
    if number < 100_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=int(number if number < 1e11 else number / 1000))


def _parse_day(text: str, date_order: str | None) -> datetime:
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = match[1], int(match[2]), int(match[3])
    elif match := _YEAR_LAST.fullmatch(text):
        year, day, month = match[4], int(match[1]), int(match[3])
        order = date_order or evident_order(text) or ("dmy" if match[2] == "." or day == month else None)
        if order is None and max(day, month) <= 12:
            raise _AmbiguousDate(text)
        if order == "mdy":
            day, month = month, day
    elif match := _NAMED[0].fullmatch(text) or _NAMED[1].fullmatch(text):
        year, month, day = match["year"], _MONTHS[match["month"]], int(match["day"])
    else:
        raise ValueError(text)
    return datetime(int(year) + (2000 if len(year) == 2 else 0), month, day)  # noqa: DTZ001  # The caller knows the zone.
