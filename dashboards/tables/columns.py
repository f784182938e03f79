from typing import Any

from django_tables2 import Table
from django_tables2.columns import BoundColumn

from common.links import address, link
from common.tables import NumberColumn


class UsageColumn(NumberColumn):
    """A figure that links to the runs behind it. Each record holds the filters that select them, as `runs`."""

    def __init__(self, verbose_name: str, *, funded: str | None = None, **options: Any) -> None:
        super().__init__(verbose_name, **options)
        self.funded = funded

    def render(self, value: float, table: Table, bound_column: BoundColumn, record: dict[str, Any]) -> str:  # type: ignore[override]
        text = super().render(value, table, bound_column)
        return link(address("runs", funded=self.funded, **record["runs"]), text) if value else text
