"""Records the awards that a file names. For the holder of the lock."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, Decimal

from budgets.awards.funding import spread
from budgets.awards.terms import Terms, allotted, require_covered, store_terms, terms_of
from budgets.imports.budget_row import BudgetRow
from budgets.ledger import to_gpu_seconds
from budgets.models import Award
from budgets.quarters import Quarter
from engine.units import HOUR_S
from people.models import User


def record_award(actor: User | None, rows: Sequence[BudgetRow]) -> tuple[Award, bool]:
    """From the rows of one award, before they are funded. Also returns whether its terms changed.

    What the file does not state stays as it is. For a new award, it follows from the rows.
    """
    stated = rows[0].terms
    assert stated is not None
    first, last = (Quarter.parse(pick(row.period for row in rows)) for pick in (min, max))
    award = Award.objects.filter(key=stated.reference.casefold()).first()
    if award is None:
        award = Award(is_open_ended=True, has_open_days=True)
        terms = Terms(reference=stated.reference, first_day=first.first_day, last_day=last.last_day, gpu_seconds=0)
    else:
        terms = terms_of(award)
    if award.has_open_days and first.last_day < terms.first_day:
        terms = replace(terms, first_day=first.first_day)
    if award.has_open_days and last.first_day > terms.last_day:
        terms = replace(terms, last_day=last.last_day)
    if stated.first_day or stated.last_day:
        award.has_open_days = False
    if stated.gpu_hours is not None or stated.money is not None:
        award.is_open_ended = False
        gpu_seconds = None if stated.gpu_hours is None else to_gpu_seconds(stated.gpu_hours)
        terms = replace(terms, gpu_seconds=gpu_seconds, money=stated.money)
    elif award.is_open_ended and stated.money_of_rows:
        terms = replace(terms, gpu_seconds=None, money=terms.money or stated.money_of_rows)
    given = {name: value for name in ("funder", "first_day", "last_day", "price") if (value := getattr(stated, name))}
    return award, store_terms(actor, award, replace(terms, **given), stated.priced_models)


def spread_around(rows: Sequence[BudgetRow], closed: Mapping[str, int]) -> Sequence[BudgetRow]:
    """The parts of a row for a whole award, with closed quarters as they are, and the rest shared among the others."""
    quarters = [Quarter.parse(row.period) for row in rows if row.period not in closed]
    rest = sum(row.gpu_seconds - closed.get(row.period, 0) for row in rows)
    if not (quarters and rows[0].days and rest >= 0):
        return rows
    amounts = {str(quarter): amount for quarter, amount in spread(rest, quarters, *rows[0].days).items()}
    return [
        replace(row, gpu_seconds=closed[row.period], split=None)
        if row.period in closed
        else replace(row, gpu_seconds=amounts[row.period])
        for row in rows
    ]


def settle_amount(actor: User | None, award: Award, money_of_rows: Decimal | None = None) -> None:
    """Once its rows are funded. An award whose amount nobody has stated is what its projects have."""
    if award.is_open_ended:
        terms, gpu_seconds = terms_of(award), allotted(award)
        if award.price_milli:
            needed_milli = (Decimal(gpu_seconds * award.price_milli) / HOUR_S).to_integral_value(ROUND_CEILING)
            # Hours are rounded down from money, so they cannot give its last decimals back.
            money = next((m for m in (money_of_rows, terms.money) if m and 0 <= m - needed_milli / 1000 < 1), None)
            terms = replace(terms, money=money or needed_milli / 1000)
        else:
            terms = replace(terms, gpu_seconds=gpu_seconds)
        store_terms(actor, award, terms)
    require_covered(award)
