"""Groups of figures, ranked, bounded and cut short as a query asks."""

from collections.abc import Callable
from typing import Any, NamedTuple

from assistant.answer import Answer, Row, Table
from assistant.asked import Asked
from assistant.money import money
from assistant.query import OURS
from common.errors import Refused
from common.templatetags.figures import UNKNOWN, amount
from tabular.faults import counted

SHOWN = 20
MOST_SHOWN = 200
IN_TIME = ("day", "week", "month")


class Column(NamedTuple):
    heading: str
    show: Callable[[Any], str]
    noun: str = ""  # As in "the most …", where the heading would not do.

    def cell(self, value: Any) -> str:
        return UNKNOWN if value is None else self.show(value)


class Group(NamedTuple):
    name: str
    values: dict[str, Any]
    url: str = ""


def share(ratio: float | None) -> str:
    return UNKNOWN if ratio is None else f"{ratio:.1%}"


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


CARD_HOURS, GPU_HOURS, COST = Column("card-hours", amount), Column("GPU-hours", amount), Column("cost", money)


def table_of(kind: str, groups: list[Group], columns: dict[str, Column]) -> Table | None:
    groups, first = groups[:MOST_SHOWN], next(iter(columns))
    sizes = [value if isinstance(value := group.values[first], int | float) else None for group in groups]
    largest = max(filter(None, sizes), default=0)
    rows = [
        Row(
            group.name,
            [column.cell(group.values[key]) for key, column in columns.items()],
            {key: group.values[key] for key in columns},
            max(0, size) / largest if size is not None and largest > 0 else None,
            group.url,
        )
        for group, size in zip(groups, sizes, strict=True)
    ]
    return Table(kind, [column.heading for column in columns.values()], rows) if rows else None


def ranked(
    asked: Asked, kind: str, groups: list[Group], columns: dict[str, Column], figure: str, total: str = ""
) -> Answer:
    """`total` is the sentence about all the groups together. A group whose figure is unknown comes last."""
    query, column = asked.query, columns[figure]
    if query.order and len(groups) == 1 and getattr(query, kind, "") not in ("", OURS):
        raise Refused(f"One {kind} alone has no rank. Ask which is first, without naming one.")
    known = [group for group in groups if group.values[figure] is not None]
    if query.order or query.limit or kind not in IN_TIME:
        known.sort(key=lambda group: group.values[figure], reverse=query.order != "least")
    lines, noun = [], column.noun or column.heading
    if query.above is not None or query.below is not None:
        low, high = (
            -float("inf") if query.above is None else query.above,
            float("inf") if query.below is None else query.below,
        )
        kept = [group for group in known if low < group.values[figure] < high]
        bounds = [
            f"{name} {column.show(value)}" for name in ("above", "below") if (value := getattr(query, name)) is not None
        ]
        lines.append(
            f"Of {counted(len(groups), kind)}, {len(kept):,} {'is' if len(kept) == 1 else 'are'} "
            f"{' and '.join(bounds)} in {noun}."
        )
        known = groups = kept
    if query.order and known:
        best = known[0].values[figure]
        tied = [group.name for group in known if group.values[figure] == best]
        names = ", ".join(tied[:3]) + (f" and {len(tied) - 3:,} more" if len(tied) > 3 else "")
        end = "highest" if query.order == "most" else "lowest"
        lines.append(f"{names} {'is' if len(tied) == 1 else 'are'} {end} in {noun} {asked.when}: {column.show(best)}.")
    rows = [*known, *(group for group in groups if group.values[figure] is None)]
    shown = rows[: query.limit or (5 if query.order else MOST_SHOWN if kind in IN_TIME else SHOWN)]
    lines += [total] if total else []
    if rows:
        count = counted(len(rows), kind).replace("classs", "classes")
        lines.append(f"{count}:" if len(shown) == len(rows) else f"The first {len(shown):,} of {count}:")
    return Answer(
        lines=lines or [f"There is no such {kind} {asked.when}."],
        table=table_of(kind, shown, {figure: column} | columns),
    )
