"""CSV and xlsx that a spreadsheet can open without running any of it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_NEVER_FORMULAS = {int, float, type(None)}
_NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")


class _Echo:
    """A file that keeps nothing, so that csv's writer returns each line."""

    def write(self, line: str) -> str:
        return line


def csv_lines(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """One line of CSV for each row, with its line end. None becomes an empty cell."""
    write = csv.writer(_Echo()).writerow
    for row in rows:
        yield write([value if type(value) in _NEVER_FORMULAS else _inert(str(value)) for value in row])


def xlsx_bytes(sheets: Mapping[str, Iterable[Sequence[Any]]]) -> bytes:
    """Each sheet's first row is its header. A Decimal is shown as money."""
    from openpyxl import Workbook  # Importing it takes 0.2 s.
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell, WriteOnlyCell
    from openpyxl.utils import get_column_letter

    def cell(value: Any) -> Cell:
        made = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value) if isinstance(value, str) else value)
        if isinstance(value, str):
            made.data_type = "s"  # Or else text that starts with = would be a formula.
        elif isinstance(value, Decimal):
            made.number_format = "#,##0.00"
        return made

    book, file = Workbook(write_only=True), io.BytesIO()
    for name, given in sheets.items():
        sheet, rows = book.create_sheet(name), list(given)
        sheet.freeze_panes = "A2"
        for place in range(len(rows[0])):
            longest = max(len(str(row[place])) for row in rows if len(row) == len(rows[0]))
            sheet.column_dimensions[get_column_letter(place + 1)].width = min(longest + 4, 60)
        for row in rows:
            sheet.append([cell(value) for value in row])
    book.save(file)
    return file.getvalue()


def _inert(text: str) -> str:
    return "'" + text if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def unguarded(cell: str) -> str:
    """The text that `csv_lines` was given, for a cell that it may have put a quote before."""
    return cell[1:] if cell.startswith("'") and _inert(cell[1:]) == cell else cell
