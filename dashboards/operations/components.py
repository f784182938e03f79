"""Blocks as Dash components, in the portal's own markup."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from dash import dcc, html

from common.templatetags.figures import column_format
from dashboards.operations.blocks import (
    FORMATS,
    Age,
    Block,
    Chart,
    Column,
    Figures,
    Lead,
    Link,
    Map,
    Note,
    Rows,
    SideBySide,
    Steps,
    Table,
    Tag,
    remainder_of,
)
from dashboards.operations.scope import Scope

PAGE_ROWS = 12
COMMAND = re.compile(r"`(gpufolio [^`]+)`")
CONFIG: Any = {"displayModeBar": False, "displaylogo": False, "showSendToCloud": False}


def component(block: Block, scope: Scope) -> Any:
    match block:
        case Lead():
            return html.P(_with_link(block), className="lead")
        case Note():
            return note(block)
        case Age():
            return html.P(block.text, className="help")
        case Figures():
            items = [
                html.Div([html.Dt(item.label), html.Dd([FORMATS[item.kind](item.value), html.Small(item.note)])])
                for item in block.items
            ]
            return html.Dl(items, className="figures")
        case SideBySide():
            return html.Div([component(item, scope) for item in block.blocks], className="columns")
        case Table():
            return _card(block.title, block.action, block.note, _table(block, scope))
        case Chart():
            return _card(block.title, block.table.action, block.note, _chart(block, scope))
        case Map():
            return _card("Node map", None, block.note, _map(block, scope))
        case Steps():
            steps = [
                html.A(text, href=url, className="button") if url else html.Button(text, disabled=True)
                for text, url in block.links
            ]
            label: Any = {"aria-label": "Steps in time"}
            return html.Nav(steps, className="steps", **label)


def note(block: Note) -> Any:
    return html.P(_with_link(block), className=f"note {block.tone}", role="status")


def _with_link(block: Lead | Note) -> list[Any]:
    words = [html.Code(part) if place % 2 else part for place, part in enumerate(COMMAND.split(block.text))]
    return [*words, " ", _cell(block.link)] if block.link else words


def _card(title: str, action: Link | None, remark: str, content: list[Any]) -> Any:
    heading = html.Div([html.H2(title), *([_cell(action)] if action else [])], className="heading")
    return html.Section([heading, *([html.P(remark, className="help")] if remark else []), *content], className="card")


def _chart(chart: Chart, scope: Scope) -> list[Any]:
    graph = dcc.Graph(
        id={"chart": chart.title},
        figure=chart.figure,
        config=CONFIG,
        responsive=True,
        style={"height": chart.height, "minWidth": chart.min_width},
    )
    attributes: Any = {"role": "img", "aria-label": chart.title}
    return [html.Div(graph, className="scroll plot", **attributes), *_on_request(chart.table, scope)]


def _map(block: Map, scope: Scope) -> list[Any]:
    """`operations.js` puts the markup in. As components, a thousand nodes would take over a second."""
    data: Any = {"data-html": block.html}
    return [html.Div(id="node-map", key="node-map", **data), *_on_request(block.table, scope)]


def _on_request(table: Table, scope: Scope) -> list[Any]:
    """Its rows are sent only when asked for, which keeps the view quick to draw."""
    if scope.query.get("table") == table.name:
        return [html.A("Hide the table", href=_url(scope, table=None), className="toggle"), *_table(table, scope)]
    return [html.A("Show as a table", href=_url(scope, table=table.name), className="toggle")]


def _table(table: Table, scope: Scope) -> list[Any]:
    if not table.rows and not remainder_of(table.rows, slice(0)):
        return [html.P(table.empty, className="empty")]
    sort_name, page_name = f"{table.name}-sort", f"{table.name}-page"
    order, rows = scope.query.get(sort_name, ""), table.rows
    key, is_descending = order.removeprefix("-"), order.startswith("-")
    sortable = table.sortable or [column.key for column in table.columns]
    if key in sortable:
        rows = (rows if isinstance(rows, Rows) else Rows(rows, dict)).sorted_by(key, is_descending)
    pages = math.ceil(len(rows) / PAGE_ROWS) or 1
    page = min(pages, scope.key(page_name) or 1)
    first = (page - 1) * PAGE_ROWS
    shown = slice(first, first + PAGE_ROWS)

    def header(column: Column) -> Any:
        if column.label and column.key not in sortable:
            return html.Th(column.label, scope="col", **_class(column))
        is_sorted = column.key == key
        descends_next = not is_descending if is_sorted else column.kind != "text"
        url = _url(scope, **{sort_name: f"-{column.key}" if descends_next else column.key, page_name: None})
        sort: Any = {"aria-sort": "descending" if is_descending else "ascending"} if is_sorted else {}
        label = html.A(column.label, href=url) if column.label else html.Span("Action", className="unseen")
        return html.Th(label, scope="col", **_class(column), **sort)

    def line(row: dict[str, Any]) -> Any:
        cells = [_cell(row[c.key], formats[c.key]) if c.key in row else "" for c in table.columns]
        return html.Tr([html.Td(cell, **_class(column)) for cell, column in zip(cells, table.columns, strict=True)])

    listed = rows[shown]
    formats = {column.key: _format_of(column, listed) for column in table.columns}
    body, rest = list(map(line, listed)), list(map(line, remainder_of(rows, shown)))
    foot: list[Any] = []
    if pages > 1:
        foot.append(html.Span(f"{first + 1:,}–{first + len(body):,} of {len(rows):,}"))
        for label, other in (("Previous", page - 1), ("Next", page + 1)):
            foot += [html.A(label, href=_url(scope, **{page_name: other}))] if 1 <= other <= pages else []
    foot.append(html.A("Export CSV", href=_url(scope, csv=table.name), className="export"))
    head = html.Thead(html.Tr([header(column) for column in table.columns]))
    grid = html.Table([head, html.Tbody(body), *([html.Tfoot(rest)] if rest else [])])
    return [html.Div(grid, className="scroll", id=f"table-{table.name}"), html.Div(foot, className="table-foot")]


def _url(scope: Scope, **changes: Any) -> str:
    return scope.url(**scope.query | changes)


def _class(column: Column) -> dict[str, Any]:
    return {"className": f"cell-{column.key}" if column.kind == "text" else "number"}


def _format_of(column: Column, rows: Sequence[dict[str, Any]]) -> Callable[[Any], str] | None:
    if column.kind == "money" or (column.kind == "number" and column.label != "Cards"):  # Those keep their slices.
        return column_format((row.get(column.key) for row in rows), is_money=column.kind == "money")
    return FORMATS.get(column.kind)


def _cell(value: Any, written: Callable[[Any], str] | None = None) -> Any:
    if isinstance(value, Link):
        return html.A(value.text, href=value.url)
    if isinstance(value, Tag):
        return html.Span(value.text, className=f"tag {value.tone}")
    if value is None:
        return html.Span("unknown", className="muted")
    return written(value) if written and not isinstance(value, str) else value
