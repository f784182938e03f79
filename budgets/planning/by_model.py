"""Sets what a plan's proposals ask of certain GPU models against the supply of those."""

from collections import Counter
from dataclasses import dataclass

from budgets.models import GpuModel, TreeNode
from budgets.planning.sheet import Sheet
from budgets.supply import healthy_supply, promised_by_models

Models = frozenset[str]  # Their keys.


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelLine:
    """In GPU-seconds. It counts all that can go only to these models, so the line of two includes that of each."""

    names: list[str]
    supply: int | None  # None for one who does not draw on the supply.
    promised: int
    minimum: int
    full: int
    planned: int  # For the projects that asked for them.

    @property
    def shortfall(self) -> int:
        return 0 if self.supply is None else max(0, self.planned + self.promised - self.supply)


def lines_by_model(sheet: Sheet) -> list[ModelLine]:
    """Empty if no proposal names a model, and none is promised."""
    asks = [(frozenset(map(str.casefold, row.proposal.gpu_models)), row) for row in sheet.projects if row.proposal]
    nodes = None if sheet.from_supply else TreeNode.objects.under(sheet.draft.portfolio)
    promised: Counter[Models] = promised_by_models(sheet.quarter, nodes)
    groups = {models for models, _ in asks if models} | set(promised)
    names = dict(GpuModel.objects.values_list("key", "name")) if groups else {}
    lines = []
    for group in sorted(groups, key=lambda models: (len(models), sorted(models))):
        rows = [row for models, row in asks if models and models <= group]
        line = ModelLine(
            names=[names.get(key, key) for key in sorted(group)],
            supply=healthy_supply(sheet.quarter, group) if sheet.from_supply else None,
            promised=sum(amount for models, amount in promised.items() if models <= group),
            minimum=sum(row.minimum for row in rows),
            full=sum(row.full for row in rows),
            planned=sum(row.total for row in rows),
        )
        lines.append(line)
    return lines
