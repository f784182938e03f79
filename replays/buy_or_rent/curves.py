"""Options that differ only in size, as curves of cards against the p90 wait."""

from collections import defaultdict
from typing import Any

from replays.buy_or_rent.question import Question, label_of

Row = dict[str, Any]


def curves_of(question: Question, rows: list[Row]) -> dict[str, list[Row]]:
    """By name, with the fewest cards first. Only the last change may differ. A lone change's curve begins at today."""
    today, *others = rows
    curves: dict[str, list[Row]] = defaultdict(list)
    for (*first, last), row in zip(question.options, others, strict=True):
        curve = curves[label_of(*first, last.described())]
        curve += [row] if curve or first else [today, row]
    return {name: sorted(curve, key=lambda row: row["extra_cards"]) for name, curve in curves.items()}


def cards_needed(curves: dict[str, list[Row]]) -> list[dict[str, Any]]:
    """For each curve: the extra cards of the first size that meets the target, and of the size before it."""
    found = []
    for name, curve in curves.items():
        place = next((place for place, row in enumerate(curve) if row["meets_target"]), len(curve))
        too_few = curve[place - 1]["extra_cards"] if place else None
        enough = curve[place]["extra_cards"] if place < len(curve) else None
        found.append({"curve": name, "too_few": too_few, "enough": enough})
    return found
