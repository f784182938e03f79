"""The figures of a whole replay, as the command and the page name and write them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from common.templatetags.figures import amount


def percentage(ratio: float | None) -> str:
    """A dash where there is nothing to divide by."""
    return "–" if ratio is None else f"{ratio:,.1%}"


def signed(show: Callable[[Any], str], change: float) -> str:
    """A difference between two values that `show` writes. That of two ratios is in points."""
    size = f"{100 * abs(change):,.1f} pts" if show is percentage else show(abs(change))
    return "0" if show(abs(change)) == show(0) else f"{'+' if change > 0 else '−'}{size}"


class Measure(NamedTuple):
    key: str
    label: str
    meaning: str
    show: Callable[[Any], str] = percentage


MEASURES = (
    Measure("occupancy", "Occupancy", "Useful card-time ÷ card-time both installed and asked for"),
    Measure("owed_delivered", "Delivered of owed", "Over all projects; a surplus for one makes up for no other"),
    Measure("worst_team", "Worst-served project", "The lowest share of what a project was owed"),
    Measure("preemptions", "Preemptions", "Runs stopped and requeued", amount),
    Measure("lost_card_hours", "Lost card-hours", "Spent on restarts, and on work that a preemption destroyed", amount),
    Measure("lost_to_restarts", "Lost share", "Lost card-time ÷ held card-time"),
    Measure("unfunded_share", "Unfunded share", "Held card-time that no budget paid for"),
    Measure(
        "worst_charged_over_budget", "Highest charge of budget", "The most that a project was charged ÷ its budget"
    ),
    Measure("completed_jobs", "Jobs completed", "By the end of the replay", amount),
)
