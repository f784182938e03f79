"""The rows of a table. A template's loop over every cell would take a third of a list page's time."""

from typing import Any

from django import template
from django.utils.formats import localize
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import mark_safe

register = template.Library()


@register.simple_tag
def table_rows(table: Any) -> str:
    """All cells of a column have the same attributes."""
    openings = {column.name: format_html("<td {}>", column.attrs["td"].as_html()) for column in table.columns}
    pieces: list[str] = []
    for row in table.paginated_rows:
        pieces.append(format_html("<tr {}>", row.attrs.as_html()))
        for column, cell in row.items():
            pieces += openings[column.name], conditional_escape(localize(cell)), "</td>"
        pieces.append("</tr>\n")
    return mark_safe("".join(pieces))
