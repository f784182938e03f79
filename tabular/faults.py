"""What is wrong with a file, in words that say where, why and how to mend it."""

from collections.abc import Iterable
from dataclasses import dataclass

from tabular import limits


@dataclass(frozen=True, slots=True)
class Fault:
    row: int | None  # As in a spreadsheet. None for a fault of the whole file.
    column: str | None
    message: str

    def describe(self, file_name: str) -> str:
        row = f", row {self.row}" if self.row else ""
        column = f", column {self.column}" if self.column else ""
        return f"{file_name}{row}{column}: {self.message}"


class BadFile(Exception):
    def __init__(self, name: str, faults: Iterable[Fault]) -> None:
        self.name = name
        self.faults = list(faults)
        super().__init__(name, self.faults)

    @classmethod
    def because(cls, name: str, message: str, row: int | None = None) -> "BadFile":
        return cls(name, [Fault(row, None, message)])

    def __str__(self) -> str:
        lines = [fault.describe(self.name) for fault in self.faults[: limits.FAULTS_SHOWN]]
        if hidden := len(self.faults) - len(lines):
            at_least = "at least " if len(self.faults) >= limits.FAULTS_KEPT else ""
            lines.append(f"... and {at_least}{hidden:,} more.")
        rows = {fault.row for fault in self.faults if fault.row}
        if rows:
            which = "this row" if len(rows) == 1 else f"these {len(rows):,} rows"
            lines.append(f"Nothing was imported. Correct {which} and run the command again.")
        else:
            lines.append("Nothing was imported.")
        return "\n".join(lines)


def quoted(text: str, longest: int = 60) -> str:
    """A value as a message shows it: short, on one line, and harmless to a terminal."""
    short = text if len(text) <= longest else text[: longest - 3] + "..."
    return '"' + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in short) + '"'


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
