"""Finds the rows of a sheet that look like totals although their names do not say so."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import gcd, isqrt, remainder

from budgets.imports.budget_row import BudgetRow
from engine.units import HOUR_S

ROUND_DIGITS = 3  # People choose amounts with no more significant digits than this.
ROUND_UNITS = 100  # Or they give out so few of some unit, such as the 2,208 hours of one card for a quarter.
ODDS = 20  # At most one true total in so many may pass for a share.


def unlabelled_totals(budgets: Iterable[BudgetRow]) -> set[BudgetRow]:
    """Real budgets such as 100, 200 and 300 often add up by chance, so a sum counts only with a second sign."""
    by_period = defaultdict(list)
    for budget in budgets:
        by_period[budget.period].append(budget)
    found: set[BudgetRow] = set()
    for rows in by_period.values():
        for sums in (_sums_of_rows_before(rows), _sums_of_rows_before(rows[::-1])):
            covers_sheet = sum(1 + len(parts) for parts in sums.values()) == len(rows)
            is_pattern = covers_sheet and len({total.gpu_seconds for total in sums}) > 1
            found.update(total for total, parts in sums.items() if is_pattern or _stands_out(total, parts))
    return found


def _sums_of_rows_before(rows: Sequence[BudgetRow]) -> dict[BudgetRow, Sequence[BudgetRow]]:
    """Each row that adds up all rows since the last sum, or those of the portfolio just before it, with those rows."""
    sums: dict[BudgetRow, Sequence[BudgetRow]] = {}
    running, block_start, portfolio_start = [0], 0, 0
    for place, row in enumerate(rows):
        for start in (portfolio_start, block_start):
            if place - start >= 2 and running[place] - running[start] == row.gpu_seconds > 0:
                if sum(part.gpu_seconds > 0 for part in rows[start:place]) >= 2:
                    sums[row], block_start, portfolio_start = rows[start:place], place + 1, place + 1
                break
        if row not in sums and row.path[:-1] != rows[portfolio_start].path[:-1]:
            portfolio_start = place
        running.append(running[place] + row.gpu_seconds)
    return sums


def _stands_out(total: BudgetRow, parts: Sequence[BudgetRow]) -> bool:
    alone_lacks_account = not total.accounts and all(part.accounts for part in parts)
    alone_names_portfolio = _names_portfolio(total, parts[0]) and not any(_names_portfolio(p, p) for p in parts)
    lies_above_several = len(parts) > 2 and all(len(part.path) > len(total.path) for part in parts)
    return alone_lacks_account or alone_names_portfolio or lies_above_several or not _is_round(total, parts)


def _is_round(total: BudgetRow, parts: Sequence[BudgetRow]) -> bool:
    digits = f"{total.gpu_seconds / HOUR_S:.2f}".replace(".", "").strip("0")
    has_unit = total.gpu_seconds <= ROUND_UNITS * gcd(*(part.gpu_seconds for part in parts))
    return len(digits) <= ROUND_DIGITS or has_unit or _are_rounded_shares(total, parts)


def _are_rounded_shares(total: BudgetRow, parts: Sequence[BudgetRow]) -> bool:
    """As 10% and 20% of a supply are beside 30%, in whole hours. Of n steps, chance fits n² times in so many hours."""
    most_steps = min(ROUND_UNITS, isqrt(total.gpu_seconds // HOUR_S // ODDS))
    return any(
        all(abs(remainder(part.gpu_seconds, total.gpu_seconds / steps)) <= HOUR_S for part in parts)
        for steps in range(2, most_steps + 1)
    )


def _names_portfolio(row: BudgetRow, project: BudgetRow) -> bool:
    """Whether the row's name holds that of the project's portfolio."""
    return len(project.path) > 1 and _words(project.path[-2]) <= _words(row.path[-1])


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold()))
