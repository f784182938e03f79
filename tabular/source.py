"""A file to read, with the options that settle what the file itself leaves open."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path


@dataclass
class Source:
    path: Path
    name: str  # Shown in errors; an upload's own name differs from its path.
    encoding: str | None = None
    sheet: str | None = None
    columns: list[str] | None = None  # For a file with no header.
    delimiter: str | None = None
    date_order: str | None = None  # dmy or mdy.
    decimal: str | None = None  # A point or a comma.
    zone: tzinfo = UTC  # For times that state no offset.
    on_progress: Callable[[int, int], None] | None = None  # Bytes done, and in all.
    warnings: list[str] = field(default_factory=list)

    def warn(self, message: str) -> None:
        warning = f"{self.name}: {message}"
        if warning not in self.warnings:
            self.warnings.append(warning)
