"""The budgets as rows that `import_budgets` reads back with no change."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from budgets.attribution import Attribution
from budgets.awards.terms import terms_of
from budgets.cost_centres import CostCentres
from budgets.imports.budget_row import NO_ACCOUNT
from budgets.imports.grants import base_grants, earmarked_grants, stated_splits
from budgets.models import Account, Earmark, TreeNode
from budgets.quarters import Quarter
from budgets.sources import all_earmarks
from common.database import consistent_read
from engine.units import HOUR_S
from people.models import User
from tabular.export import csv_lines

ExportedBudget = dict[str, Any]
COLUMNS = ("path", "period", "gpu_hours", "account")
# Each of these appears only if some row fills it.
OPTIONAL = (
    "model",
    "award",
    "funder",
    "first_day",
    "last_day",
    "award_gpu_hours",
    "award_money",
    "award_price",
    "split",
    "cost_centre",
)


def export_budgets(*, actor: User | None, quarter: Quarter | None = None) -> list[ExportedBudget]:
    """Each base grant above zero that the actor may see, with its project's accounts as the quarter began."""
    attribution = Attribution()  # Outside the read-only view, as a new site's first one makes the node Unassigned.
    with consistent_read():
        nodes = TreeNode.objects.visible_to(actor) if actor else TreeNode.objects.all()
        paths = dict(nodes.projects().values_list("pk", "path"))
        grants, accounts = base_grants(), list(Account.objects.values_list("pk", "name"))
        earmarked, earmarks, splits, centres = earmarked_grants(), all_earmarks(), stated_splits(), CostCentres()

    @cache
    def accounts_in(period: str) -> dict[int, list[str]]:
        start_s, found = Quarter.parse(period).start_s, defaultdict(list)
        for account_id, name in accounts:
            if not set(name) & set(",;"):  # The cell could not hold it, and an import leaves it where it is.
                found[attribution.project_at(account_id, start_s)].append(name)
        return found

    amounts = [((*key, 0), gpu_seconds) for key, gpu_seconds in grants.items()] + sorted(earmarked.items())
    rows: list[ExportedBudget] = [
        {
            "path": paths[key],
            "period": period,
            "gpu_hours": _hours(gpu_seconds),
            "account": ";".join(accounts_in(period)[key]) or NO_ACCOUNT,
            **(_earmark_cells(earmarks[earmark_id]) if earmark_id else {}),
            "split": splits.get((key, period, earmark_id)),
            "cost_centre": centres.own_in(Quarter.parse(period), key) or None,
        }
        for (key, period, earmark_id), gpu_seconds in amounts
        if key in paths and gpu_seconds > 0 and (quarter is None or period == str(quarter))
    ]
    columns = [*COLUMNS, *(name for name in OPTIONAL if any(row.get(name) is not None for row in rows))]
    rows.sort(key=lambda row: (row["period"], row["path"].casefold().split("/")))
    return [{name: row.get(name) for name in columns} for row in rows]


def columns_of(rows: Sequence[ExportedBudget]) -> list[str]:
    return list(rows[0] if rows else COLUMNS)


def as_csv(rows: Sequence[ExportedBudget]) -> Iterator[str]:
    cells = ([_unambiguous(cell) if isinstance(cell, float) else cell for cell in row.values()] for row in rows)
    return csv_lines([columns_of(rows), *cells])


def _earmark_cells(earmark: Earmark) -> ExportedBudget:
    cells: ExportedBudget = {"model": ";".join(earmark.model_names) or None}
    if award := earmark.award:
        terms = terms_of(award)
        cells |= {"award": award.reference, "funder": award.funder or None}
        cells |= {"first_day": str(award.first_day), "last_day": str(award.last_day)}
        if terms.money is not None and terms.price:
            cells |= {"award_money": float(terms.money), "award_price": float(terms.price)}
        elif not award.is_open_ended:
            cells["award_gpu_hours"] = _hours(award.gpu_seconds)
    return cells


def _hours(gpu_seconds: int) -> float:
    return round(gpu_seconds / HOUR_S, 4)  # Finer than half a second.


def _unambiguous(figure: float) -> str:
    """Never three decimals, which could be read as thousands."""
    return f"{figure:.4f}".removesuffix("00").removesuffix(".00")
