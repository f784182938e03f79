"""CSV that a spreadsheet can open without running any of it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

_NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")


def csv_lines(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """One line of CSV for each row, with its line end. None becomes an empty cell."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    for row in rows:
        writer.writerow([_inert(value) for value in row])
        yield buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()


def _inert(value: object) -> str:
    text = "" if value is None else str(value)
    return "'" + text if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text
