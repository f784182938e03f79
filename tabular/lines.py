"""Turns a file's bytes into lines of text: gzip, encodings, line ends and progress."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from tabular import limits
from tabular.faults import BadFile, quoted
from tabular.files import GZIP
from tabular.source import Source

_BLOCK_BYTES = 1 << 18
_MARKS = (  # UTF-32 first: its mark starts with UTF-16's.
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
# Western text has an accent here and there. Runs of them mean Cyrillic, Greek or an Asian script.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{3}|[\x81\x8d\x8f\x90\x9d]|(?:[\x81-\x9f][\x40-\xfc]){3}")


def line_blocks(source: Source, file: BinaryIO, magic: bytes, size: int) -> Iterator[list[str]]:
    """The file's lines without their ends, many at a time so that each check runs once a block."""
    decoder = None
    rest = ""
    lines_done = 0
    for data in _byte_blocks(source, file, magic, size):
        if decoder is None:
            encoding = _encoding(source, data)
            errors = "surrogateescape" if encoding is None else "strict"
            decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding or "utf-8")(errors), True)
        try:
            text = rest + decoder.decode(data, final=not data)
        except UnicodeError:
            message = f"is not valid {encoding} text. Save it as UTF-8, or name its encoding with --encoding."
            raise BadFile.because(source.name, message) from None
        if not text.isascii():
            text = text.replace("\ufeff", "")  # Files that were joined have a mark at each seam.
        lines = text.split("\n")
        _check(source, text, lines, lines_done)
        rest = lines.pop() if data else ""
        if not data and lines[-1] in ("", "\x1a"):  # DOS tools end a file with Ctrl-Z.
            lines.pop()
        if not text.isascii() and _STRAY_BYTE.search(text):
            lines = [_as_western(source, line, row) for row, line in enumerate(lines, lines_done + 1)]
        lines_done += len(lines)
        yield lines


def _byte_blocks(source: Source, file: BinaryIO, magic: bytes, size: int) -> Iterator[bytes]:
    """Blocks of unpacked bytes, the last of them empty."""
    stream = gzip.GzipFile(fileobj=file) if magic.startswith(GZIP) else file
    unpacked = 0
    while True:
        try:
            data = stream.read(_BLOCK_BYTES)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise BadFile.because(source.name, "is a damaged or cut-off gzip file. Copy it again.") from None
        except OSError as error:
            raise BadFile.because(source.name, f"cannot be read: {error.strerror}.") from None
        unpacked += len(data)
        if stream is not file and unpacked > max(limits.GZIP_FREE_BYTES, limits.GZIP_RATIO * file.tell()):
            raise BadFile.because(source.name, f"unpacks to over {limits.GZIP_RATIO} times its size. Unpack it first.")
        yield data
        if source.on_progress:
            source.on_progress(min(file.tell(), size), size)
        if not data:
            return


def _encoding(source: Source, start: bytes) -> str | None:
    """The stated or evident encoding. None means UTF-8, with Windows-1252 for lines that are not."""
    if source.encoding:
        try:
            "a".encode(source.encoding)  # Also refuses codecs that are not for text, such as zip.
        except (LookupError, ValueError):
            message = f"--encoding {quoted(source.encoding)} is not known. Use a name such as utf-8 or cp1252."
            raise BadFile.because(source.name, message) from None
        return source.encoding
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[0:200:2], start[1:200:2]
    if odd.count(0) > len(odd) / 2 and even.count(0) < len(even) / 10:
        return "utf-16-le"
    if even.count(0) > len(even) / 2 and odd.count(0) < len(odd) / 10:
        return "utf-16-be"
    return None


def _check(source: Source, text: str, lines: list[str], lines_done: int) -> None:
    if "\0" in text:
        row = lines_done + text.count("\n", 0, text.index("\0")) + 1
        message = "holds a NUL byte, so the file is binary or damaged. Export the table again as CSV or .xlsx."
        raise BadFile.because(source.name, message, row)
    if len(text) > limits.LINE_CHARS:
        for row, line in enumerate(lines, lines_done + 1):
            if len(line) > limits.LINE_CHARS:
                message = f"is longer than {limits.LINE_CHARS:,} characters. Put each record on its own line."
                raise BadFile.because(source.name, message, row)
    if lines_done > limits.ROWS:
        raise BadFile.because(source.name, f"has more than {limits.ROWS:,} lines. Split it.")


def _as_western(source: Source, line: str, row: int) -> str:
    if not _STRAY_BYTE.search(line):
        return line
    data = line.encode("utf-8", "surrogateescape")
    if _NOT_WESTERN.search(data):
        raise BadFile.because(
            source.name,
            "is neither UTF-8 nor Western text. Save the file as CSV UTF-8, or name its encoding, "
            "as in --encoding cp1251, gb18030, cp932 or latin-1.",
            row,
        )
    source.warn("is not UTF-8, and was read as Windows-1252. If accents look wrong, set --encoding.")
    return data.decode("cp1252")
