"""Reads budgets as people lay them out: quarters in a column or as columns, and paths or columns of portfolios."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from typing import TypeVar

from budgets.imports.budget_row import NO_ACCOUNT, BudgetRow, shown
from budgets.imports.earmarking import DAYS, UNIT_TITLES, WHOLE_AWARD, Cells, Earmarking, earmarking_columns
from budgets.imports.totals import Sign, name_sign, without_totals
from budgets.imports.units import Unit, period_of, split_quarter, unit_in
from budgets.ledger import MAX_GPU_HOURS
from budgets.tree import MAX_DEPTH
from engine.units import HOUR_S
from tabular import limits
from tabular.cells import label, labels
from tabular.export import unguarded
from tabular.faults import quoted
from tabular.layout import Layout, key
from tabular.table import Table

T = TypeVar("T")
MAX_ROWS = 100_000
_TOO_MANY = f"has more than {MAX_ROWS:,} budgets. Split it."

_PATH, _PERIOD = ("path", "projectpath"), ("period", "quarter")
_LEVEL = re.compile(r"(parent|sub)*portfolio(path|name|level)?\d?|level\d")
_PLAIN = Layout(
    columns={
        "path": ("project path", "project", "project name"),
        "period": ("quarter",),
        "gpu_hours": ("gpu hour", "gpu hrs", "gpu h"),
        "account": ("accounts",),
    },
    required=(("path",), ("period",), ("gpu_hours",)),
    advice="A file of budgets has the columns path, period and gpu_hours, or a column for each quarter.",
    numbers=("gpu_hours",),
    times=DAYS,
    reads_units=True,
)


def sheet_layout(*, needs_period: bool) -> Layout:
    """`numbers` lists the columns of amounts. Those of portfolios go by their titles."""

    def fitted(titles: Sequence[str]) -> Layout:
        columns, keys = dict(_PLAIN.columns) | earmarking_columns(titles), list(map(key, titles))
        if not set(_PATH).intersection(keys):
            columns |= {name: () for name in keys if _LEVEL.fullmatch(name)}
        quarters = [t for t in titles if (found := split_quarter(t)) and unit_in(found[1]) is not None]
        has_path = not {"path", *map(key, _PLAIN.columns["path"])}.isdisjoint(keys)  # Or any row would be a header.
        if quarters and has_path and not set(_PERIOD).intersection(keys):
            del columns["period"], columns["gpu_hours"]
            columns |= dict.fromkeys(quarters, ())
            if any(_quarter_in(title).startswith("Q") for title in quarters):
                columns["year"] = ("fiscal year", "fy")
            return replace(_PLAIN, columns=columns, required=(("path",),), numbers=tuple(quarters))
        units = {
            title: unit for title in titles if key(title) and key(title) not in _PERIOD and (unit := unit_in(title))
        }
        columns["gpu_hours"] += tuple(sorted(units, key=lambda title: (not units[title].names_gpus, len(title) < 3)))
        if "unit" in columns:
            columns["gpu_hours"] += tuple(UNIT_TITLES)
            if "cardhours" not in keys and not any(unit.seconds for unit in units.values()):
                columns["unit"] = ("currency",)  # Beside a column of hours, it is that of some other figure.
        is_open = not needs_period or "last_day" in columns  # An award's days can stand for its quarters.
        required = [group for group in _PLAIN.required if not (is_open and group == ("period",))]
        return replace(_PLAIN, columns=columns, required=tuple(required))

    return replace(_PLAIN, fitted=fitted)


def read_sheet(table: Table, periods: Sequence[str]) -> list[BudgetRow]:
    """`periods` are for a sheet that names no quarter."""
    rows = []
    for row, cells in table:
        rows.append((row, dict(zip(table.layout.columns, cells, strict=True))))
        if len(rows) * len(table.layout.numbers) > MAX_ROWS:
            table.fault(None, None, _TOO_MANY)
            return []
    sheet = _Sheet(table, rows, periods)
    budgets = [] if table.faults else list(islice(sheet.budgets(), MAX_ROWS + 1))
    if len(budgets) > MAX_ROWS:  # A row for a whole award is a budget for each of its quarters.
        table.fault(None, None, _TOO_MANY)
        return []
    if table.faults:  # No sum can be checked with rows missing, but the projects' rows can.
        return [b for b in budgets if b.row not in sheet.nameless and name_sign(b.path[-1], set()) == Sign.NONE]
    return without_totals(table, budgets, sheet.nameless)


class _Sheet:
    def __init__(self, table: Table, rows: list[tuple[int, Cells]], periods: Sequence[str]) -> None:
        self.table, self.rows, self.periods = table, rows, periods
        self.nameless: set[int] = set()
        self.levels = [column for column in table.layout.columns if _LEVEL.fullmatch(column)]
        self.is_wide = not table.has("gpu_hours")
        if "year" in table.layout.columns and not table.has("year"):
            bare = next(title for title in table.layout.numbers if _quarter_in(title).startswith("Q"))
            table.fault(table.header.row or None, bare, "names no year. Write it as in 2026Q4, or add a column year.")
        self.units = self._take_units()
        # Merged cells, and those left blank under their value, never repeat it. Elsewhere a blank is a blank.
        self.filled_down = {
            column
            for column in (*self.levels, "path", "period", "year")
            if self.levels and table.has(column) and not self._repeats(column)
        }
        self.above: Cells = {}
        self.earmarking = Earmarking(table, self.rows)

    def _repeats(self, column: str) -> bool:
        return any(a[column].strip() and a[column] == b[column] for (_, a), (_, b) in pairwise(self.rows))

    def _take_units(self) -> dict[str, Unit]:
        """From the titles, and from a row of units below them. One cell of that row may span several quarters."""
        table, (row, first) = self.table, self.rows[0] if self.rows else (0, {})
        texts = [first.get(column, "").strip() for column in table.layout.numbers]
        if has_units := self._holds_units(first, texts):
            del self.rows[0]
            if first["path"].strip():
                table.note(row, "row", "read as the units of the columns.")
        units, stated = {}, Unit()
        for column, text in zip(table.layout.numbers, texts, strict=True):
            if has_units and text:
                if (found := unit_in(text)) is None:
                    table.fault(
                        row, column, f"{quoted(text)} is not a unit of GPU time. Give the amounts in GPU-hours."
                    )
                stated = found or Unit()
            title = table.header.title(column)
            unit = units[column] = stated.over(unit_in(_rest_of(title)) or Unit())
            is_named = unit.names_gpus or stated.seconds or table.has("unit") or key(title) in UNIT_TITLES
            if not (self.is_wide or table.faults or is_named):
                table.fault(
                    table.header.row or None, column, "names no unit. If it holds GPU-hours, call it gpu_hours."
                )
            if unit.gpu_seconds != HOUR_S:
                table.source.warn(
                    f"1 in the column {quoted(title)} was read as {unit.gpu_seconds / HOUR_S:,g} GPU-hours."
                )
        return units

    def _holds_units(self, cells: Cells, amounts: list[str]) -> bool:
        """Any words count in a row that names neither a project nor a quarter, so that a wrong unit is refused."""
        filled = list(filter(None, amounts))
        if not filled or re.search(r"\d", cells.get("period", "")):
            return False
        if all((unit := unit_in(text)) and (unit.scale or unit.seconds) for text in filled) and not all(
            re.fullmatch(r"[\d.,]+", text) for text in filled
        ):
            return True
        return not (re.search(r"\d", "".join(filled)) or all(map(_is_blank, filled))) and (
            "period" in cells or key(cells["path"]) in ("", "unit", "units")
        )

    def budgets(self) -> Iterator[BudgetRow]:
        seen: set[tuple[tuple[str, ...], str]] = set()
        for row, cells in self.rows:
            faults = len(self.table.faults)
            levels, project = self._portfolios(row, cells), self._read(row, "path", _path, cells) or ()
            if len(self.table.faults) == faults and self._is_no_budget(row, cells, (*levels, *project)):
                continue
            for column in self.filled_down.intersection(("period", "year")):
                cells[column] = self.above[column] = cells[column].strip() or self.above.get(column, "")
            amounts, accounts = (
                self._amounts(row, cells),
                self._read(row, "account", lambda text: labels(unguarded(text)), cells) or (),
            )
            if project:
                self.above["path"] = cells["path"]
            elif "path" in self.filled_down and not self.is_wide and (last := _path(self.above.get("path", ""))):
                is_new = seen.isdisjoint((_joined(levels, last), period) for period, _ in amounts)
                project = last if is_new or cells["model"].strip() or cells["award"].strip() else ()
            path = _joined(levels, project)
            if not project:
                self.nameless.add(row)
                self.above.pop("path", None)  # The blanks below a subtotal are not the project above it.
            if len(path) > MAX_DEPTH:
                self.table.fault(row, "path", f"{shown(path)} is more than {MAX_DEPTH} levels deep. Flatten the tree.")
            if len(self.table.faults) == faults:
                maps_accounts = accounts != (NO_ACCOUNT,)
                for period, gpu_seconds in amounts:
                    seen.add((path, period))
                    budget = BudgetRow(row, path, period, gpu_seconds, accounts if maps_accounts else (), maps_accounts)
                    yield from self.earmarking.complete(budget, cells)

    def _portfolios(self, row: int, cells: Cells) -> tuple[str, ...]:
        """A blank takes the portfolio of the row above, unless a higher level has just changed."""
        path: tuple[str, ...] = ()
        has_changed = False
        for column in self.levels:
            text, earlier = cells[column].strip(), self.above.get(column, "")
            if not text and not has_changed and column in self.filled_down:
                text = earlier
            if text != earlier:
                has_changed = True
                self.above.pop("path", None)
            self.above[column] = text
            path += self._read(row, column, _path, {column: text}) or ()
        return path

    def _is_no_budget(self, row: int, cells: Cells, path: tuple[str, ...]) -> bool:
        """A heading, or a total over all quarters."""
        has_period = self.is_wide or not self.table.has("period") or re.search(r"\d", cells["period"])
        if all(_is_blank(cells[column]) for column in self.units):
            if cells["path"].strip() and self.is_wide:
                self.table.note(row, "row", "skipped, as no quarter has an amount.")
            return self.is_wide or (bool(self.levels) and not cells["path"].strip())
        if has_period:
            return False
        names = (*path[-1:], cells.get("period", ""))
        is_named = any(name_sign(name, set()) in (Sign.PLAIN, Sign.LIKELY) for name in names)
        if is_named or not path:
            self.table.source.warn(f"left out as a total: {shown(path)} (row {row}).")
            return True
        return False

    def _amounts(self, row: int, cells: Cells) -> list[tuple[str, int]]:
        """GPU-seconds by quarter. Where quarters are columns, an empty cell is no budget."""
        found = []
        for column, unit in self.units.items():
            periods: Sequence[str | None] = self.periods
            if self.is_wide:
                if _is_blank(cells[column]):
                    continue
                quarter = _quarter_in(column)
                source, year = ("year", cells["year"].strip()) if quarter.startswith("Q") else (column, "")
                periods = [self._read(row, source, period_of, {source: year + quarter})]
            elif not cells["period"].strip() and self.earmarking.has_days(cells):
                periods = [WHOLE_AWARD]
            elif self.table.has("period"):
                periods = [self._read(row, "period", _award_period if cells["award"].strip() else period_of, cells)]
            elif not periods:
                fix = "Add a column period, or give its award a first_day and a last_day."
                self.table.fault(row, None, f"names no quarter. {fix}")
            amount = self._read(row, column, partial(self._gpu_seconds, unit), cells)
            found += [(period, amount) for period in periods if period and amount is not None]
        return found

    def _gpu_seconds(self, unit: Unit, text: str) -> int:
        most = MAX_GPU_HOURS * HOUR_S // unit.gpu_seconds
        return round(
            self.table.numbers.read(text, most=most, below="To remove the budget, set it to 0.") * unit.gpu_seconds
        )

    def _read(self, row: int, column: str, parse: Callable[[str], T], cells: Cells) -> T | None:
        try:
            return parse(cells[column])
        except ValueError as error:
            self.table.fault(row, column, str(error))
            return None


def _award_period(text: str) -> str:
    try:
        return period_of(text)
    except ValueError as error:
        raise ValueError(f"{error} For a whole award, leave this empty, and give its first_day and last_day.") from None


def _is_blank(amount: str) -> bool:
    """Accounting formats show nothing as a dash. `n/a` and `NaN` say that the amount is unknown, which is a fault."""
    return not amount.strip().strip("-–—")


def _quarter_in(title: str) -> str:
    return found[0] if (found := split_quarter(title)) else ""


def _rest_of(title: str) -> str:
    return found[1] if (found := split_quarter(title)) else title


def _joined(levels: tuple[str, ...], project: tuple[str, ...]) -> tuple[str, ...]:
    """A project's cell may hold its whole path already."""
    return project if levels and levels[-1] in project[:-1] else (*levels, *project)


def _path(text: str) -> tuple[str, ...]:
    """Empty for an empty cell. An export puts a quote before a name that a spreadsheet would take for a formula."""
    tidy = label(unguarded(text), limits.NAME_CHARS)
    mark = "/" if "/" in tidy else "\\"
    path = tuple(" ".join(label(part).split()) for part in tidy.strip(mark).split(mark)) if tidy else ()
    if any(part in ("", ".", "..") for part in path):
        raise ValueError(f"{quoted(text)} has a level with no name. Write it as in Lab/Vision/ocr.")
    return path
