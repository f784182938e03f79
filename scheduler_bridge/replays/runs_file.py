"""Writes a file of runs whole or not at all."""

import csv
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from uuid import uuid4

from common.errors import Refused


def check_writable(name: str, inputs: Iterable[Path]) -> None:
    """Refuse now what would otherwise fail after the replay."""
    path = Path(name)
    try:
        if path.exists():
            if not path.is_file():
                raise Refused(f"--runs {name} is a folder, a pipe or a device. Name a file.")
            if any(other.exists() and path.samefile(other) for other in inputs):
                raise Refused(f"--runs {name} is one of the input files, and would be overwritten. Name another.")
            path.open("a").close()
        draft = _draft(path.resolve())
        draft.touch()
        draft.unlink()
    except OSError as error:
        raise _unwritable(name, error) from error


def write_rows(name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    path = Path(name).resolve()
    draft = _draft(path)
    try:
        with draft.open("x", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(header)
            writer.writerows(rows)
        os.replace(draft, path)
    except OSError as error:
        raise _unwritable(name, error) from error
    finally:
        draft.unlink(missing_ok=True)


def _draft(path: Path) -> Path:
    return path.with_name(f".runs-{uuid4().hex}.part")


def _unwritable(name: str, error: OSError) -> Refused:
    return Refused(f"--runs {name} cannot be written: {error.strerror}. Check the folder and its rights.")
