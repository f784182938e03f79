"""Tables that sort, page and export as CSV, with their state in the URL."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import django_tables2 as tables
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.utils.encoding import force_str
from django.utils.http import content_disposition_header
from django_tables2.columns import BoundColumn
from django_tables2.rows import BoundRow

from common import clock
from common.database import InList, batches
from common.long_lists import COUNTED, keys_if_short, newest_keys
from common.templatetags.figures import UNKNOWN, amount, column_format, percent, when
from tabular.export import csv_lines

NUMERIC = {"th": {"class": "number"}, "td": {"class": "number"}}
EXPORT_ROWS = 2_000  # Read from the database, and sent, at a time.


class Download(Exception):
    """Ends a view early with a file, so that a page needs no code to export its tables."""

    def __init__(self, response: HttpResponseBase) -> None:
        self.response = response


class NumberColumn(tables.Column):
    """Its numbers on one page have the same decimals. Each table has a copy of the column, so it may remember them."""

    written: Callable[[float], str] | None = None

    def __init__(self, verbose_name: str, **options: Any) -> None:
        super().__init__(verbose_name, attrs=NUMERIC, initial_sort_descending=True, **options)

    def render(self, value: float, table: tables.Table, bound_column: BoundColumn) -> str:
        if self.written is None:
            accessor = tables.A(bound_column.accessor)
            self.written = column_format(accessor.resolve(row.record, quiet=True) for row in table.paginated_rows)
        return self.written(value)

    def value(self, value: float | None) -> float | None:
        return None if value is None else round(value, 3)


class CardsColumn(NumberColumn):
    """Cards are whole, but for a slice, which must not be rounded away beside a large job."""

    def render(self, value: float) -> str:  # type: ignore[override]
        return amount(value)


class PercentColumn(NumberColumn):
    """Takes a ratio."""

    def __init__(self, verbose_name: str, **options: Any) -> None:
        super().__init__(verbose_name, **{"default": UNKNOWN, **options})

    def render(self, value: float) -> str:  # type: ignore[override]
        return percent(value)


class TimeColumn(tables.Column):
    """Shows Unix seconds in the site's zone."""

    def __init__(self, verbose_name: str, **options: Any) -> None:
        super().__init__(verbose_name, attrs={"td": {"class": "time"}}, initial_sort_descending=True, **options)

    def render(self, value: int) -> str:
        return when(value)

    def value(self, value: int | None) -> str | None:
        return None if value is None else clock.moment(value).isoformat()


class LargeTable(tables.Table):
    """For a queryset that grows without end. Its export reads plain values, as objects take ten times as long."""

    def exported(self) -> dict[str, tuple[Any, ...]]:
        """For each column that is not exported as it is stored: a function, then the fields that it takes."""
        return {}

    def export_rows(self, columns: Sequence[BoundColumn]) -> Iterator[Sequence[object]]:
        special = self.exported()
        makers = [special.get(column.name) or (_plain_value(column), str(column.accessor)) for column in columns]
        fields = list(dict.fromkeys(field for _, *taken in makers for field in taken))
        for rows in batches(self.data.data.values_list(*fields).iterator(EXPORT_ROWS), EXPORT_ROWS):
            stored = dict(zip(fields, zip(*rows, strict=True), strict=True))
            cells = [map(make, *(stored[field] for field in taken)) for make, *taken in makers]
            yield from zip(*cells, strict=True)


def _plain_value(column: BoundColumn) -> Callable[[Any], object]:
    return column.column.value if isinstance(column.column, NumberColumn | TimeColumn) else lambda value: value


def show(request: HttpRequest, table: tables.Table, name: str, *, per_page: int = 50) -> tables.Table:
    """Sort and page a table by the URL. `?csv=NAME` downloads all its rows instead."""
    table.name = name
    table.prefix = f"{name}-"
    exporting = request.GET.get("csv") == name
    # RequestConfig's own paging would take any page size from the URL, even 0.
    tables.RequestConfig(request, paginate=False).configure(table)
    if exporting:
        raise Download(csv_response(_rows(table), f"{name}.csv"))
    table.paginate(per_page=per_page)
    table.page = table.paginator.get_page(request.GET.get(table.prefixed_page_field))
    if rows_with := getattr(table, "rows_with", None):
        # SQLite would work out the subqueries for all rows before it sorts them, so the page's keys are found first.
        shown = table.page.object_list
        keys = list(shown.data.values_list("pk", flat=True))
        found = {row.pk: row for row in rows_with(InList(keys))}
        shown.data = [found[key] for key in keys if key in found]
    return table


def show_newest(
    request: HttpRequest,
    rows: QuerySet[Any],
    newest: str,
    make_table: Callable[[QuerySet[Any], bool], tables.Table],
    name: str,
    *,
    per_page: int = 50,
    below: int | None = None,
) -> tables.Table:
    """As `show`, for what piles up over the years. A long list goes by the column `newest`, and does not sort.

    `make_table` is given the rows to show, and whether they are one page of a long list.
    """
    if request.GET.get("csv") == name:
        return show(request, make_table(rows, False), name)
    everything = rows.model._default_manager
    if (all_keys := keys_if_short(rows)) is not None:
        return show(request, make_table(everything.filter(pk__in=InList(all_keys)), False), name, per_page=per_page)
    asked = request.GET.get(f"{name}-page", "")
    for number in (max(1, int(asked)) if asked.isdecimal() and len(asked) < 7 else 1, 1):
        start = (number - 1) * per_page
        if keys := newest_keys(rows, newest, start, start + per_page + 1, below):
            break
    table = make_table(everything.filter(pk__in=InList(keys[:per_page])), True)
    table.name, table.prefix, table.orderable, table.request = name, f"{name}-", False, request
    table.is_long = len(keys) > per_page  # On the last page the count is known.
    known = start + len(keys)
    table.more_than = max(COUNTED, known - 1)
    table.paginator = Paginator(range(known), per_page)
    table.page = Page(table.rows[:per_page], number, table.paginator)
    return table


def page_of(request: HttpRequest, rows: Sequence[Any]) -> Page:
    """For a table that is written by hand, with `parts/pager.html` below it. Up to 200 rows stay on one page."""
    is_whole = len(rows) <= 200 or request.GET.get("page") == "all"
    return Paginator(rows, len(rows) + 1 if is_whole else 100).get_page(request.GET.get("page"))


def csv_response(rows: Iterable[Sequence[object]], filename: str) -> StreamingHttpResponse:
    def lines() -> Iterator[str]:
        yield "\ufeff"  # Without it Excel misreads UTF-8.
        yield from map("".join, batches(csv_lines(rows), EXPORT_ROWS))

    disposition = content_disposition_header(as_attachment=True, filename=filename) or ""
    return StreamingHttpResponse(
        lines(), content_type="text/csv; charset=utf-8", headers={"Content-Disposition": disposition}
    )


def _rows(table: tables.Table) -> Iterator[Sequence[object]]:
    columns = [column for column in table.columns.iterall() if not column.column.exclude_from_export]
    yield [str(column.header) for column in columns]
    if isinstance(table, LargeTable):
        yield from table.export_rows(columns)
        return
    data = table.data.data
    for record in data.iterator(EXPORT_ROWS) if isinstance(data, QuerySet) else table.data:
        row = BoundRow(record, table=table)
        yield [force_str(row.get_cell_value(column.name), strings_only=True) for column in columns]
