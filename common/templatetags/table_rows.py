"""A table's rows as HTML. The library's own loop inspects a function and rebuilds attributes for every cell."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import django_tables2 as tables
from django import template
from django.utils.formats import localize
from django.utils.html import conditional_escape
from django.utils.safestring import SafeString
from django.utils.timezone import template_localtime  # type: ignore[attr-defined]
from django_tables2.rows import BoundRow
from django_tables2.utils import signature

register = template.Library()
_signature = lru_cache(maxsize=1024)(signature)


class QuickRow(BoundRow):
    def _get_and_render_with(self, bound_column: Any, render_func: Callable[..., Any], default: Any) -> Any:
        record = self.record
        if type(record) is dict and bound_column.accessor in record and not callable(record[bound_column.accessor]):
            value = record[bound_column.accessor]
            return default if value in bound_column.column.empty_values else render_func(bound_column, value)
        return super()._get_and_render_with(bound_column, render_func, default)

    def _call_render(self, bound_column: Any, value: Any = None) -> Any:
        offered = self._optional_cell_arguments(bound_column, value)
        content = _call(bound_column.render, offered)
        return bound_column.link(content, **offered) if bound_column.link else content

    def _call_value(self, bound_column: Any, value: Any = None) -> Any:
        return _call(bound_column.value, self._optional_cell_arguments(bound_column, value))


def _call(function: Callable[..., Any], offered: dict[str, Any]) -> Any:
    names, takes_all = _signature(getattr(function, "__func__", function))
    return function(**offered) if takes_all else function(**{name: offered[name] for name in names if name != "self"})


@register.simple_tag
def table_rows(table: tables.Table) -> SafeString:
    """A column's attributes are the same in every row."""
    openings = {column.name: f"<td {column.attrs['td'].as_html()}>" for column in table.columns}
    lines = []
    for record in table.paginated_rows.data:
        row = QuickRow(record, table=table)
        cells = "".join(f"{opening}{_shown(row.get_cell(name))}</td>" for name, opening in openings.items())
        lines.append(f"<tr {row.attrs.as_html()}>{cells}</tr>")
    return SafeString("\n".join(lines))


def _shown(value: Any) -> str:
    return conditional_escape(value if isinstance(value, str) else localize(template_localtime(value)))
