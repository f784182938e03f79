import io

import pytest

from tabular import Source


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes, and return the Source that reads them."""

    def save(content, **options):
        path = tmp_path / "file"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Source(path, "file.csv", **options)

    return save


@pytest.fixture
def workbook(saved):
    """Save a dict of sheets, each a list of rows."""
    import openpyxl

    def save(sheets, **options):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        buffer = io.BytesIO()
        book.save(buffer)
        return saved(buffer.getvalue(), **options)

    return save
