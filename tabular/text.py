"""Turns a file's bytes into text, and text into lines."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TextIO

from tabular import limits
from tabular.faults import BadFile, quoted
from tabular.source import Source

# Unicode and the code pages in which Windows saves CSV. Some are left out, above all cp1250 and Big5,
# which chardet would choose for Western files with few accents: Muñoz would become Muńoz.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "cp1252", "latin-1", "cp1251", "cp1253", "cp1254", "cp1255", "cp932", "cp949", "gb18030",
)  # fmt: skip
_BLOCK_CHARS = 2**18


@contextmanager
def open_text(source: Source, content: bytes) -> Iterator[TextIO]:
    """The text, with every line end as a line feed. The source's warnings name any encoding but UTF-8."""
    import chardet  # Most commands read no file.

    # It names none for text with many control characters, such as a terminal's colours.
    guess = partial(chardet.detect, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    encoding = source.encoding or guess(content)["encoding"] or "utf-8"
    try:
        file = io.TextIOWrapper(io.BytesIO(content), encoding)
    except (LookupError, ValueError):
        message = f"--encoding {quoted(encoding)} is not known. Use a name such as utf-8 or cp1252."
        raise BadFile.because(source.name, message) from None
    if codecs.lookup(encoding).name not in ("ascii", "utf-8", "utf-8-sig"):
        source.warn(f"was read as {encoding}. If names look wrong, set --encoding.")
    try:
        yield file
    except UnicodeError:
        message = f"is binary, or not valid {encoding} text. Save it as UTF-8, or name its encoding with --encoding."
        raise BadFile.because(source.name, message) from None


def read_lines(source: Source, content: bytes) -> Iterator[str]:
    """The lines, without their ends."""
    done = 0
    with open_text(source, content) as file:
        while text := file.read(_BLOCK_CHARS) + file.readline(limits.LINE_CHARS + 1):
            # Files that were joined have a byte-order mark at each seam, and DOS tools end a file with Ctrl-Z.
            lines = text.replace("\ufeff", "").removesuffix("\x1a").removesuffix("\n").split("\n")
            if b"\0" in text.encode():  # Encoding it also refuses half a surrogate pair, which UTF-7 can hold.
                message = "holds a NUL byte, so the file is binary or damaged. Export the table again as CSV or .xlsx."
                raise BadFile.because(source.name, message, done + text.count("\n", 0, text.index("\0")) + 1)
            done += len(lines)
            if len(lines[-1]) > limits.LINE_CHARS:  # Any other line lies within the block.
                message = f"is longer than {limits.LINE_CHARS:,} characters. Put each record on its own line."
                raise BadFile.because(source.name, message, done)
            if source.on_progress:
                source.on_progress(file.buffer.tell(), len(content))
            yield from lines
