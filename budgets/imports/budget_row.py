from dataclasses import dataclass

from tabular.faults import quoted

NO_ACCOUNT = "(none)"  # In the column account: the row maps none, not even the default.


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


def shown(path: tuple[str, ...]) -> str:
    return quoted("/".join(path))
