"""Which months have statements, and which is to be issued next."""

from datetime import date, timedelta

from django.db.models import Min

from budgets.models import Rate, SiteUsage
from budgets.periods import Month, parse_period
from budgets.statements.models import IssuedStatement
from common import clock
from common.errors import Refused


def has_statements() -> bool:
    """A lab that puts no price on its cards has no use for them."""
    return Rate.objects.filter(price_milli__isnull=False).exists() or IssuedStatement.objects.exists()


def parse_month(text: str) -> Month:
    if isinstance(period := parse_period(text), Month):
        return period
    raise Refused(f"A statement covers one month. Name one, as in {period.first_day:%Y-%m}.", field="period")


def first_unbilled_day(**signal: object) -> date | None:
    last = IssuedStatement.objects.last()
    return last.month.last_day + timedelta(days=1) if last else None


def next_to_issue() -> Month | None:
    """None until the first is issued, which may be any month that is over."""
    return Month.containing(day) if (day := first_unbilled_day()) else None


def last_ended() -> Month:
    return Month.containing(clock.today().replace(day=1) - timedelta(days=1))


def months_between(first_day: date, last_day: date) -> list[Month]:
    months = [Month.containing(first_day)]
    while months[-1].last_day < last_day:
        months.append(Month.containing(months[-1].last_day + timedelta(days=1)))
    return months


def first_used_month() -> Month | None:
    day = SiteUsage.objects.aggregate(day=Min("day"))["day"]
    return day and Month.containing(day)


def known_months() -> list[Month]:
    """From the first with usage or a statement to the current one, newest first."""
    issued = IssuedStatement.objects.first()
    first_days = [first.first_day for first in (first_used_month(), issued) if first]
    return months_between(min([*first_days, clock.today()]), clock.today())[::-1]
