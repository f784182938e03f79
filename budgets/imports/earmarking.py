"""Reads the columns of a sheet that say whose money a budget is, and which cards it is for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from functools import cache, partial
from typing import Any

from django.conf import settings

from budgets.awards.funding import MAX_SPLIT, quarters_of, spread
from budgets.awards.terms import MAX_MONEY, bought_by, card_price_milli
from budgets.earmarks import weight_of
from budgets.imports.budget_row import BudgetRow, StatedTerms
from budgets.ledger import MAX_GPU_HOURS
from budgets.models import Award
from budgets.periods import parse_period
from budgets.pricing import MAX_PRICE
from budgets.quarters import MONTH, Quarter
from common.errors import Refused
from engine.units import HOUR_S
from tabular import limits
from tabular.cells import is_unset, label, labels
from tabular.export import unguarded
from tabular.faults import quoted
from tabular.layout import key
from tabular.table import Table

Cells = dict[str, str]  # By column.
WHOLE_AWARD = "all"  # Stands for the period of a row that is spread over its award's days.
DAYS = ("first_day", "last_day")
FIGURES = ("award_gpu_hours", "award_money", "award_price")

_NAMING = {
    "model": ("models", "gpu model", "gpu models", "gpu type"),
    "award": ("award reference", "award ref"),
    "cost_centre": ("cost center",),
}
_OF_AWARDS = {
    "funder": ("sponsor", "award funder"),
    "first_day": ("award first day", "award start", "start date", "start", "starts", "from"),
    "last_day": ("award last day", "award end", "end date", "end", "ends", "until", "to"),
    **dict.fromkeys(FIGURES, ()),
    "split": (),
}
UNIT_TITLES = {"cardhours": "card", "money": "money"}  # Of a column of amounts.
_UNITS = {"": "gpu", "gpuhours": "gpu", **UNIT_TITLES}


def earmarking_columns(titles: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Titles such as `unit` and `end` may mean anything, so they are read only beside a model or an award."""
    keys = set(map(key, titles))
    named = {column for column, others in _NAMING.items() if keys.intersection(map(key, (column, *others)))}
    columns: dict[str, tuple[str, ...]] = dict(_NAMING)
    if named & {"model", "award"}:
        columns["unit"] = ()
    return columns | _OF_AWARDS if "award" in named else columns


class Earmarking:
    """An award's terms may stand in any one of its rows, or in all."""

    def __init__(self, table: Table, rows: Sequence[tuple[int, Cells]]) -> None:
        self._table = table
        self._is_used = any(map(table.has, _NAMING))
        self._weight_of = cache(weight_of)
        self._terms: dict[str, StatedTerms] = {}
        self._stored = {award.key: award for award in Award.objects.all()} if table.has("award") else {}
        if table.has("award"):
            stated: dict[str, dict[str, tuple[int, Any]]] = {}
            for row, cells in rows:
                self._gather(row, cells, stated)

    def has_days(self, cells: Cells) -> bool:
        terms = self._terms.get(_name_or_nothing(cells.get("award", "")).casefold())
        return terms is not None and self._days(terms) is not None

    def complete(self, budget: BudgetRow, cells: Cells) -> Iterator[BudgetRow]:
        """The row with its earmark, in GPU-seconds, and as one for each quarter if it is for a whole award."""
        if not self._is_used:
            yield budget
            return
        row, terms = budget.row, self._terms.get(_name_or_nothing(cells["award"]).casefold())
        budget = replace(
            budget,
            model_keys=self._models(row, cells),
            terms=terms,
            days=self._days(terms) if terms else None,
            split=self._read(row, "split", lambda text: self._table.numbers.read_whole(text, most=MAX_SPLIT), cells),
            cost_centre=self._read(row, "cost_centre", _name, cells) or "",
        )
        try:
            budget = replace(budget, gpu_seconds=self._gpu_seconds(budget, cells.get("unit", "")))
        except Refused as error:
            self._table.fault(row, "model" if error.field == "models" else "unit", str(error))
            return
        if budget.period != WHOLE_AWARD:
            yield budget
        elif days := budget.days:
            for place, (quarter, amount) in enumerate(spread(budget.gpu_seconds, quarters_of(*days), *days).items()):
                part = replace(budget, period=str(quarter), gpu_seconds=amount, is_spread=True)
                # Mapping the accounts years ahead would undo any move of them that is made meanwhile.
                is_ahead = place and quarter > Quarter.current()
                yield replace(part, accounts=(), maps_accounts=False) if is_ahead else part

    def _gather(self, row: int, cells: Cells, stated: dict[str, dict[str, tuple[int, Any]]]) -> None:
        numbers = self._table.numbers
        parsers: dict[str, Callable[[str], Any]] = {
            "funder": _name,
            **{column: partial(self._day, column) for column in DAYS},
            "award_gpu_hours": lambda text: numbers.read(text, most=MAX_GPU_HOURS),
            "award_money": lambda text: numbers.read(text, most=MAX_MONEY),
            "award_price": lambda text: numbers.read(text, most=MAX_PRICE),
        }
        if not (reference := self._read(row, "award", _name, cells)):
            if column := next((name for name in (*parsers, "split") if not is_unset(cells[name])), None):
                self._table.fault(row, column, "is for an award, and this row names none. Name it, or empty the cell.")
            return
        terms = self._terms.setdefault(reference.casefold(), StatedTerms(reference, row))
        terms.model_keys.append(self._models(row, cells, quietly=True))
        known = stated.setdefault(reference.casefold(), {})
        for column, parse in parsers.items():
            if (value := self._read(row, column, parse, cells)) is not None:
                first_row, first = known.setdefault(column, (row, value))
                setattr(terms, column.removeprefix("award_"), first)
                if first != value:
                    self._table.fault(row, column, f"differs from row {first_row}, of the same award. Use one value.")
        if terms.first_day and terms.last_day and terms.last_day < terms.first_day:
            self._table.fault(row, "last_day", "comes before the first day. Correct one of them.")

    def _days(self, terms: StatedTerms) -> tuple[date, date] | None:
        stored = self._stored.get(terms.reference.casefold())
        first, last = terms.first_day or (stored and stored.first_day), terms.last_day or (stored and stored.last_day)
        return (first, last) if first and last and first <= last else None

    def _gpu_seconds(self, budget: BudgetRow, text: str) -> int:
        """The sheet has read the amount as hours, whatever it counts."""
        names = {key(settings.CURRENCY): "money"} | {f"{key(model)}hours": "card" for model in budget.model_keys}
        unit = (names | _UNITS).get(key(text))
        if not text.strip():
            unit = UNIT_TITLES.get(key(self._table.header.title("gpu_hours")), unit)
        if unit is None or (text.strip() and not key(text)):
            raise Refused(f"{quoted(text)} is not a unit. Use GPU-hours, card-hours or {settings.CURRENCY}.")
        day = budget.days[0] if budget.days else date.min
        if budget.period != WHOLE_AWARD:
            day = max(day, Quarter.parse(budget.period).first_day)
        if unit == "card":
            return round(budget.gpu_seconds * self._weight_of(budget.model_keys, day))
        if unit == "gpu":
            return budget.gpu_seconds
        if (terms := budget.terms) is None:
            raise Refused("Only an award can be in money. Name one in the column award.")
        if not terms.price:
            stored = self._stored.get(terms.reference.casefold())
            days = budget.days or (day, date.max)
            price_milli = (stored and stored.price_milli) or card_price_milli(terms.priced_models, *days)
            terms.price = Decimal(price_milli) / 1000
        money = round(Decimal(budget.gpu_seconds) / HOUR_S, 3)
        terms.money_of_rows += money
        return bought_by(money, max(1, round(terms.price * 1000)))

    def _models(self, row: int, cells: Cells, *, quietly: bool = False) -> tuple[str, ...]:
        try:
            names = {name.casefold() for name in labels(unguarded(cells["model"]).replace("|", ";"))}
        except ValueError as error:
            if not quietly:
                self._table.fault(row, "model", str(error))
            return ()
        return () if names & {"any", "all", "*"} or is_unset(cells["model"]) else tuple(sorted(names))

    def _day(self, column: str, text: str) -> date | None:
        """A month stands for its first day or its last."""
        if MONTH.fullmatch(text):
            month = parse_period(text)
            return month.first_day if column == "first_day" else month.last_day
        at_s = self._table.times.read(text)
        return None if at_s is None else datetime.fromtimestamp(at_s, self._table.source.zone).date()

    def _read(self, row: int, column: str, parse: Callable[[str], Any], cells: Cells) -> Any:
        """None for a cell that is empty or at fault."""
        try:
            text = cells.get(column, "").strip()
            return None if is_unset(text) else parse(text.removesuffix("%") if column == "split" else text)
        except ValueError as error:
            self._table.fault(row, column, str(error))
            return None


def _name(text: str) -> str:
    return " ".join(label(unguarded(text), limits.NAME_CHARS).split())


def _name_or_nothing(text: str) -> str:
    try:
        return _name(text)
    except ValueError:  # It has been reported already.
        return ""
