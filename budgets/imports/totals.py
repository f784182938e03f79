"""Tells a sheet's subtotals and grand totals from its projects, by their names and their sums."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import accumulate, groupby

from budgets.imports.budget_row import BudgetRow, shown
from budgets.imports.units import split_quarter
from budgets.imports.unlabelled_totals import unlabelled_totals
from tabular.table import Table

_TOTAL = re.compile(
    r"(sub|grand)?total(s|e|es)?|(sub)?totaal|(gesamt|zwischen)?summe|(ins)?gesamt(ergebnis)?|[合总総小][计計]"
)
_VAGUE = {"sum", "somme", "suma", "all", "overall", "combined", "ergebnis"}  # These are in projects' names too.
_FILLER = {"grand", "sub", "sous", "for", "of", "the", "portfolio", "portfolios", "projects", "budget", "général"}
ROUNDING = 0.02  # A sheet may add up exact figures, and show them all rounded.
NAMED = 10


class Sign(Enum):
    """How much a name says."""

    NONE = auto()
    FAINT = auto()  # Total Recall, the name of a portfolio from elsewhere in the file, or an unlabelled total.
    LIKELY = auto()  # Imaging Total, where the file has no portfolio Imaging.
    PLAIN = auto()  # Grand total, or Vision Total beside a portfolio Vision.


def name_sign(name: str, portfolios: set[str]) -> Sign:
    words = _words(name)
    rest = [word for word in words if not (_TOTAL.fullmatch(word) or word in _VAGUE)]
    if len(rest) == len(words):
        return Sign.NONE
    if (subject := _subject(rest)) in portfolios or not subject:
        return Sign.PLAIN
    is_labelled = _TOTAL.fullmatch(words[0]) and (words[0] not in ("total", "totale") or words[1] in ("for", "of"))
    return Sign.LIKELY if _TOTAL.fullmatch(words[-1]) or is_labelled else Sign.FAINT


def without_totals(table: Table, budgets: Sequence[BudgetRow], nameless: set[int]) -> list[BudgetRow]:
    """Totals are named in a warning, and a row that may be either is a fault. `nameless` rows name no project."""
    portfolios = {_subject(_words(name)) for name in {name for budget in budgets for name in budget.path[:-1]}}
    lines = [list(cells) for _, cells in groupby(budgets, lambda budget: budget.row)]
    signs = {cells[0].row: Sign.PLAIN if cells[0].row in nameless else _sign(cells[0], portfolios) for cells in lines}
    unlabelled = unlabelled_totals(budget for budget in budgets if signs[budget.row] in (Sign.NONE, Sign.FAINT))
    signs |= {cells[0].row: Sign.FAINT for cells in lines if unlabelled.issuperset(cells)}
    if all(sign == Sign.NONE for sign in signs.values()):
        return list(budgets)
    sums = _Sums([b for b in budgets if signs[b.row] in (Sign.NONE, Sign.FAINT) or b.accounts])
    kept, left_out = [], []
    for cells in lines:
        first, sign = cells[0], signs[cells[0].row]
        is_sum = sign != Sign.NONE and all(sums.explain(cell, sign) for cell in cells)
        name = shown(first.path) if first.path else "a row with no name"
        if first.row not in nameless and (first.accounts or not first.maps_accounts):
            # An account marks a project, unless both its name and its amount speak against that.
            is_sum = sign == Sign.PLAIN and all(sums.explain(cell, Sign.FAINT) for cell in cells)
            sign = sign if is_sum else Sign.NONE
        if sign == Sign.NONE or (sign == Sign.FAINT and not is_sum):
            kept += cells
        elif is_sum and sign != Sign.FAINT:
            left_out.append(f"{name} (row {first.row})")
        elif first.row in nameless:
            table.fault(first.row, "path", "is empty, and the row is no sum of others. Name its project, or remove it.")
        else:
            doubt = "is the sum of other rows" if is_sum else "is named like a total, but is no sum of other rows"
            fix = "If it is a total, remove it. If it is a project, give its account in a column account."
            table.fault(first.row, "path", f"{name} {doubt}. {fix}")
    if left_out:
        more = f", and {len(left_out) - NAMED:,} more" if len(left_out) > NAMED else ""
        table.source.warn(f"left out as a total: {', '.join(left_out[:NAMED])}{more}.")
    return kept


def _sign(budget: BudgetRow, portfolios: set[str]) -> Sign:
    *above, name = budget.path
    if (sign := name_sign(name, portfolios)) != Sign.NONE:
        return sign
    if above and name_sign(above[-1], portfolios) == Sign.PLAIN:  # Total under Portfolio, and Vision under Project.
        return Sign.LIKELY if _subject(_words(name)) in portfolios else Sign.NONE
    return Sign.FAINT if not above and _subject(_words(name)) in portfolios else Sign.NONE


def _words(name: str) -> list[str]:
    rest = found[1] if (found := split_quarter(name)) else name
    return re.findall(r"[合总総小][计計]|[^\W_合总総小]+", rest.casefold())


def _subject(words: Sequence[str]) -> str:
    return " ".join(word for word in words if word not in _FILLER and not re.fullmatch(r"(fy)?20\d\d", word))


class _Sums:
    """What a total may add up in its quarter: the rows just above or just below it, a portfolio, or all."""

    def __init__(self, budgets: Sequence[BudgetRow]) -> None:
        self._rows: dict[str, list[int]] = defaultdict(list)
        amounts: dict[str, list[int]] = defaultdict(list)
        groups: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
        for budget in budgets:
            self._rows[budget.period].append(budget.row)
            amounts[budget.period].append(budget.gpu_seconds)
            for depth in range(len(budget.path)):
                groups[budget.period][budget.path[:depth]] += budget.gpu_seconds
        self._running = {period: [0, *accumulate(found)] for period, found in amounts.items()}
        self._groups = {period: sorted(found.values()) for period, found in groups.items()}

    def explain(self, budget: BudgetRow, sign: Sign) -> bool:
        """A faint sign needs an exact sum of several rows, as equal and empty budgets are common."""
        amount, is_faint = budget.gpu_seconds, sign == Sign.FAINT
        if not amount or budget.period not in self._rows:
            return not amount and not is_faint
        slack = 1 if is_faint else amount * ROUNDING
        rows, running = self._rows[budget.period], self._running[budget.period]
        above, below = bisect_left(rows, budget.row), bisect_left(rows, budget.row + 1)
        least = 2 if is_faint else 1
        return (
            any(above - start >= least for start in _near(running, running[above] - amount, slack))
            or any(end - below >= least for end in _near(running, running[below] + amount, slack))
            or (not is_faint and any(True for _ in _near(self._groups[budget.period], amount, slack)))
        )


def _near(ascending: Sequence[int], value: int, slack: float) -> Iterator[int]:
    """The place of the first that lies so near to the value, if one does."""
    place = bisect_left(ascending, value - slack)
    if place < len(ascending) and ascending[place] <= value + slack:
        yield place
