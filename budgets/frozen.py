"""Which quarters are closed."""

from budgets.models import Closing
from budgets.quarters import Quarter
from common.errors import Conflict


def closed_quarters() -> set[Quarter]:
    return set(map(Quarter.parse, Closing.objects.values_list("period", flat=True)))


def is_closed(quarter: Quarter) -> bool:
    return Closing.objects.filter(period=str(quarter)).exists()


def first_open(quarter: Quarter) -> Quarter:
    """The quarter itself, or the earliest after it that is not closed."""
    closed = closed_quarters()
    while quarter in closed:
        quarter = quarter.plus(1)
    return quarter


def require_open(quarter: Quarter) -> None:
    if is_closed(quarter):
        message = f"{quarter} is closed, so nothing in it can change. Use {first_open(quarter)} instead."
        raise Conflict(message, field="period", code="period_closed")
