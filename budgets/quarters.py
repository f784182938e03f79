"""Quarters in the site's time zone and fiscal year."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

from django.conf import settings

from common import clock
from common.errors import Refused

MONTH = re.compile(r"(19[7-9][0-9]|2[01][0-9][0-9])-(0[1-9]|1[0-2])")


@dataclass(frozen=True, order=True, slots=True)
class Quarter:
    year: int
    number: int

    def __str__(self) -> str:
        return f"{self.year}Q{self.number}"

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(19[7-9][0-9]|2[01][0-9][0-9])[-_ ]?Q([1-4])", text.strip().upper())
        if month := MONTH.fullmatch(text.strip()):
            quarter = cls.containing(date(int(month[1]), int(month[2]), 1))
            message = f"{month[0]} is a month, but budgets are kept by the quarter. Its quarter is {quarter}."
            raise Refused(message, field="period")
        if not match:
            raise Refused(f'"{text[:40]}" is not a quarter. Put the year first, as in 2026Q4.', field="period")
        return cls(int(match[1]), int(match[2]))

    @classmethod
    def containing(cls, day: date) -> Self:
        year, index = divmod((day.year * 12 + day.month - 1 - _shift_months()) // 3, 4)
        return cls(year, index + 1)

    @classmethod
    def current(cls) -> Self:
        return cls.containing(clock.today())

    def plus(self, quarters: int) -> Self:
        year, index = divmod(self.year * 4 + self.number - 1 + quarters, 4)
        return type(self)(year, index + 1)

    @property
    def first_day(self) -> date:
        year, month = divmod(self.year * 12 + (self.number - 1) * 3 + _shift_months(), 12)
        return date(year, month + 1, 1)

    @property
    def last_day(self) -> date:
        return self.plus(1).first_day - timedelta(days=1)

    @property
    def days(self) -> int:
        return (self.last_day - self.first_day).days + 1

    @property
    def start_s(self) -> int:
        return clock.midnight_s(self.first_day)

    @property
    def end_s(self) -> int:
        return self.plus(1).start_s

    def elapsed(self, now_s: int) -> float:
        """The part of the quarter that has passed, from 0 to 1."""
        return min(1.0, max(0.0, (now_s - self.start_s) / (self.end_s - self.start_s)))


def _shift_months() -> int:
    """How far the fiscal year lies from the calendar year of the same name."""
    shift = settings.FISCAL_YEAR_START_MONTH - 1
    return shift - 12 if shift and settings.FISCAL_YEAR_NAMED_BY == "end" else shift
