from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scheduler_bridge.models import Job

ITEM = "- "


class Link(NamedTuple):
    label: str
    url: str  # A path in the portal.


class Row(NamedTuple):
    name: str
    cells: list[str]
    values: dict[str, Any]  # The cells' figures, unrounded.
    bar: float | None = None  # Its first figure against the table's largest.
    url: str = ""


@dataclass(frozen=True, slots=True)
class Table:
    kind: str  # What the rows are, as in "project".
    headings: list[str]
    rows: list[Row]

    def lines(self) -> list[str]:
        def cells(row: Row) -> str:
            return ", ".join(
                f"{heading} {cell}".strip() for heading, cell in zip(self.headings, row.cells, strict=True) if cell
            )

        return [f"{ITEM}{row.name}: {cells(row)}".removesuffix(": ") for row in self.rows]


@dataclass(kw_only=True)
class Answer:
    lines: list[str]  # Paragraphs, and list items that begin with `ITEM`. The first is the answer itself.
    links: list[Link] = field(default_factory=list)
    suggestions: list[str] = field(default_factory=list)  # Questions to ask next.
    answered: bool = True
    table: Table | None = None
    figures: dict[str, Any] = field(default_factory=dict)  # Unrounded, the leading one first.
    job: Job | None = None  # The one that it was about, which a follow-up may leave unsaid.

    @property
    def text(self) -> str:
        return "\n".join([*self.lines, *(self.table.lines() if self.table else ())])


def cannot(*lines: str, suggestions: list[str] | None = None) -> Answer:
    return Answer(lines=list(lines), suggestions=suggestions or [], answered=False)


def job_link(job: Job) -> Link:
    return Link(f"{job} {job.name[:40]}".strip(), job.get_absolute_url())


def are(number: float) -> str:
    return "is" if number == 1 else "are"
