"""The runs of whole local days that a report can cover."""

import calendar
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

from budgets.quarters import MONTH, Quarter
from common import clock
from common.errors import Refused


@dataclass(frozen=True, slots=True)
class Days:
    first_day: date
    last_day: date

    def __str__(self) -> str:
        return f"{self.first_day} to {self.last_day}"

    @property
    def start_s(self) -> int:
        return clock.midnight_s(self.first_day)

    @property
    def end_s(self) -> int:
        return clock.midnight_s(self.last_day + timedelta(days=1))


class Month(Days):
    def __str__(self) -> str:
        return f"{self.first_day:%Y-%m}"

    @classmethod
    def containing(cls, day: date) -> Self:
        return cls(day.replace(day=1), day.replace(day=calendar.monthrange(day.year, day.month)[1]))


def parse_period(text: str) -> Quarter | Month:
    if match := MONTH.fullmatch(text.strip()):
        return Month.containing(date(int(match[1]), int(match[2]), 1))
    try:
        return Quarter.parse(text)
    except Refused:
        message = f'"{text[:40]}" is not a quarter or a month. Put the year first, as in 2026Q4 or 2026-08.'
        raise Refused(message, field="period") from None


def months_of(quarter: Quarter) -> list[Month]:
    return [Month.containing(quarter.first_day + timedelta(days=31 * number)) for number in range(3)]


def quarters_between(start_s: int, until_s: int) -> list[Quarter]:
    quarters = [Quarter.containing(clock.moment(start_s).date())]
    while quarters[-1].end_s < until_s:
        quarters.append(quarters[-1].plus(1))
    return quarters
