"""One of the two things that a replay compares: a policy under a set of budgets, or what really happened."""

from dataclasses import asdict, dataclass, replace
from datetime import date
from enum import StrEnum
from typing import Any, Self

from django.db import models

from budgets.imports.budget_row import BudgetRow
from engine.policy import PolicyName


class Recorded(StrEnum):
    """Stands in the place of a policy."""

    ACTUAL = "actual"


POLICIES: dict[PolicyName | Recorded, tuple[str, str]] = {
    Recorded.ACTUAL: ("Real history", "what really happened"),
    PolicyName.FIFO: ("FIFO", "first come, first served"),
    PolicyName.PRIORITY: ("Priority", "priorities that inflate"),
    PolicyName.QUOTA: ("Quota", "each project capped at its share"),
    PolicyName.SLURM: ("Slurm", "fair tree, and backfill by time limits"),
    PolicyName.FAIRSHARE: ("Fairshare", "budgets decide, spare cards are lent"),
    PolicyName.PLANNER: ("Look-ahead", "fairshare, laid out 24 hours ahead around serving"),
}


def policy_named(name: str) -> PolicyName | Recorded:
    return Recorded.ACTUAL if name == Recorded.ACTUAL else PolicyName(name)


class Budgets(models.TextChoices):
    LEDGER = "ledger", "The ledger's, as they are"
    QUARTER = "quarter", "Another quarter's"
    EQUAL = "equal", "Equal shares"
    PAST_USE = "past_use", "Shares by past use"
    FILE = "file", "From a file"


@dataclass(frozen=True, slots=True, kw_only=True)
class Side:
    policy: PolicyName | Recorded = PolicyName.FAIRSHARE
    budgets: Budgets = Budgets.LEDGER
    quarter: str = ""  # For `Budgets.QUARTER`.
    file_name: str = ""  # These three are for `Budgets.FILE`.
    rows: tuple[BudgetRow, ...] = ()
    warnings: tuple[str, ...] = ()
    is_draft: bool = False  # Its rows name the site's own projects, which keep their accounts.
    portfolio: str = ""  # A draft's. Outside it, the ledger's grants hold.

    def to_json(self) -> dict[str, Any]:
        """Of an award, a replay needs only the days."""
        rows = [asdict(replace(row, terms=None)) | {"days": row.days and list(map(str, row.days))} for row in self.rows]
        return asdict(replace(self, rows=())) | {"rows": rows}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            policy=policy_named(stored["policy"]),
            budgets=Budgets(stored["budgets"]),
            quarter=stored["quarter"],
            file_name=stored["file_name"],
            warnings=tuple(stored.get("warnings", ())),
            is_draft=stored.get("is_draft", False),
            portfolio=stored.get("portfolio", ""),
            rows=tuple(map(_row_from, stored["rows"])),
        )

    @property
    def is_actual(self) -> bool:
        return self.policy == Recorded.ACTUAL

    @property
    def policy_label(self) -> str:
        return POLICIES[self.policy][0]

    @property
    def budgets_label(self) -> str:
        named = {Budgets.LEDGER: "Ledger", Budgets.QUARTER: f"{self.quarter} budgets", Budgets.FILE: self.file_name}
        return named.get(self.budgets, self.budgets.label)


def labels(a: Side, b: Side) -> tuple[str, str]:
    """Each side by what sets it apart."""
    if a.budgets_label == b.budgets_label and a.rows == b.rows:
        first, second = a.policy_label, b.policy_label
    elif a.policy == b.policy:
        first, second = a.budgets_label, b.budgets_label
    else:
        first, second = (s.policy_label if s.is_actual else f"{s.policy_label} ({s.budgets_label})" for s in (a, b))
    return (first, second) if first != second else (f"A: {first}", f"B: {second}")


def _row_from(stored: dict[str, Any]) -> BudgetRow:
    values: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
    }
    if days := values.get("days"):
        values["days"] = tuple(map(date.fromisoformat, days))
    return BudgetRow(**values)
