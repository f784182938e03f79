"""Opens a file and tells its kind by its content, since names and extensions mislead."""

import stat
from typing import BinaryIO

from tabular.faults import BadFile
from tabular.source import Source

GZIP = b"\x1f\x8b"
ZIP = b"PK\x03\x04"
_UNREAD_KINDS = {
    b"\xd0\xcf\x11\xe0": "is an old or password-protected Excel file. Save it as .xlsx or CSV, with no password.",
    b"%PDF-": "is a PDF. Export the table as CSV or .xlsx.",
    b"PAR1\x15": "is a Parquet file. Export the table as CSV.",
    b"\xfd7zXZ": "is packed with xz. Unpack it, or pack it with gzip.",
    b"BZh91AY": "is packed with bzip2. Unpack it, or pack it with gzip.",
    b"\x28\xb5\x2f\xfd": "is packed with zstd. Unpack it, or pack it with gzip.",
}


def open_bytes(source: Source) -> tuple[BinaryIO, bytes, int]:
    """The open file, its first bytes and its size."""
    try:
        status = source.path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise BadFile.because(source.name, "is a folder. Name a file in it.")
        if not stat.S_ISREG(status.st_mode):
            raise BadFile.because(source.name, "is a pipe or a device. Save the output to a file, and name that.")
        file = source.path.open("rb")
        magic = file.peek(8)[:8]
    except FileNotFoundError:
        raise BadFile.because(source.name, "there is no such file. Check the name and the folder.") from None
    except OSError as error:
        raise BadFile.because(source.name, f"cannot be read: {error.strerror}.") from None
    for start, message in _UNREAD_KINDS.items():
        if magic.startswith(start):
            file.close()
            raise BadFile.because(source.name, message)
    return file, magic, status.st_size
