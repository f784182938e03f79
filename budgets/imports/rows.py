"""Reads a file of budgets, in any of its layouts, as one row for each project, quarter and earmark."""

from collections.abc import Sequence

from budgets.imports.associations import ASSOCIATIONS, read_associations
from budgets.imports.budget_row import BudgetRow, shown
from budgets.imports.sheets import read_sheet, sheet_layout
from budgets.quarters import Quarter
from tabular import Source
from tabular.faults import quoted
from tabular.table import Table, open_table


def read_budgets(source: Source, quarters: Sequence[Quarter] = ()) -> list[BudgetRow]:
    """Every budget of the file, or BadFile with all of its faults.

    A file that names no quarter funds each of `quarters`. Without those, Slurm's limits fund the current one.
    """
    periods = list(map(str, quarters))
    with open_table(source, ASSOCIATIONS, sheet_layout(needs_period=not periods)) as table:
        if table.layout is not ASSOCIATIONS:
            budgets = read_sheet(table, periods)
        elif (budgets := read_associations(table, periods or [str(Quarter.current())])) and not periods:
            source.warn(f"names no quarter, so its limits were read as budgets for {Quarter.current()}.")
        _check_agreement(table, _without_repeats(table, budgets))
        if not budgets and not table.faults:
            table.fault(None, None, "has a header and no budgets. Add a row for each project and quarter.")
    return budgets


def _without_repeats(table: Table, budgets: list[BudgetRow]) -> list[BudgetRow]:
    firsts: dict[tuple[object, ...], BudgetRow] = {}
    for budget in budgets:
        first = firsts.setdefault((budget.path, budget.period, budget.terms, budget.model_keys), budget)
        if first is not budget:  # Even with equal amounts: it may be a repeat, or a second funder's money.
            message = f"{shown(budget.path)} has another budget for {budget.period} in row {first.row}."
            fix = "Keep one row, with the whole amount and all its accounts, or give each its own award or model."
            table.fault(budget.row, "gpu_hours" if table.has("gpu_hours") else "path", f"{message} {fix}")
    return list(firsts.values())


def _check_agreement(table: Table, budgets: list[BudgetRow]) -> None:
    portfolios = {budget.path[:depth]: budget for budget in budgets for depth in range(1, len(budget.path))}
    owners: dict[tuple[str, str], BudgetRow] = {}
    spellings: dict[tuple[str, ...], tuple[tuple[str, ...], int]] = {}
    for budget in budgets:
        if child := portfolios.get(budget.path):
            message = f"{shown(budget.path)} is a portfolio, since row {child.row} lies below it."
            table.fault(budget.row, "path", f"{message} Remove this row: portfolios are funded to match.")
        for account in budget.accounts:
            owner = owners.setdefault((account, budget.period), budget)
            if owner.path != budget.path:
                message = f"{quoted(account)} belongs to {shown(owner.path)} in row {owner.row}."
                table.fault(budget.row, "account", f"{message} Give each account to one project.")
        for depth in range(1, len(budget.path) + 1):
            path = budget.path[:depth]
            spelling, row = spellings.setdefault(tuple(map(str.casefold, path)), (path, budget.row))
            if spelling != path:
                message = f"{shown(path)} is written {shown(spelling)} in row {row}. Use one spelling."
                table.fault(budget.row, "path", message)
                break
