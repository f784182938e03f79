from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from tabular.faults import quoted

NO_ACCOUNT = "(none)"  # In the column account: the row maps none, not even the default.


@dataclass(slots=True, eq=False)
class StatedTerms:
    """What a file says of an award, in any of its rows. None is what it leaves open."""

    reference: str
    row: int  # The first that names it.
    funder: str | None = None
    first_day: date | None = None
    last_day: date | None = None
    gpu_hours: Decimal | None = None
    money: Decimal | None = None
    price: Decimal | None = None
    money_of_rows: Decimal = Decimal(0)
    model_keys: list[tuple[str, ...]] = field(default_factory=list)  # Of each row.

    @property
    def priced_models(self) -> set[str]:
        """Empty if some of it is good for any model."""
        return set().union(*self.model_keys) if all(self.model_keys) else set()


@dataclass(frozen=True, slots=True)
class BudgetRow:
    row: int
    path: tuple[str, ...]
    period: str  # As in 2026Q4.
    gpu_seconds: int
    accounts: tuple[str, ...]  # Empty if the file gives none.
    maps_accounts: bool = True
    is_of_account: bool = False  # It funds the project that has its first account, and its path is for a new one.
    model_keys: tuple[str, ...] = ()  # Case-folded. With any, the time is good for those GPU models alone.
    terms: StatedTerms | None = None  # Of its award.
    days: tuple[date, date] | None = None  # Its award's first and last, if they are known.
    is_spread: bool = False  # It is one quarter's part of a row for a whole award.
    split: int | None = None
    cost_centre: str = ""

    @property
    def award(self) -> str:
        return self.terms.reference if self.terms else ""

    @property
    def is_ordinary(self) -> bool:
        return not (self.terms or self.model_keys)


def shown(path: tuple[str, ...]) -> str:
    return quoted("/".join(path))
