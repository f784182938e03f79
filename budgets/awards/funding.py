"""Hands an award's time to projects."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date

from django.db import transaction
from django.db.models import Sum

from budgets.awards.terms import lines_of, require_covered
from budgets.earmarks import keys_of
from budgets.entries import NewEntries, shift
from budgets.frozen import closed_quarters
from budgets.models import Award, Earmark, Entry, TreeNode
from budgets.quarters import Quarter
from common.database import lock
from common.errors import Conflict, Refused
from common.templatetags.figures import hours
from people.access import require_admin
from people.models import User

MAX_SPLIT = 100


@transaction.atomic
def fund_project(
    *,
    actor: User | None,
    award: Award,
    project: TreeNode,
    gpu_seconds: int,
    models: Iterable[str] = (),
    split: int | None = None,
    quarter: Quarter | None = None,
) -> None:
    """Set what the project has of the award for these models: in one quarter, or in all, spread evenly by days.

    Closed quarters keep what they have. So do those that are over, once the award has funded the project.
    """
    require_admin(actor, "fund a project from an award")
    lock("budgets")
    award.refresh_from_db()
    project.refresh_from_db()
    if project.kind != TreeNode.Kind.PROJECT:
        raise Refused(f"{project} is not a project, and only projects draw on awards.", field="project")
    if gpu_seconds < 0:
        raise Refused("The amount cannot be below zero.", field="gpu_hours", code="invalid_amount")
    earmark = Earmark.of(keys_of(models), award)
    lines = lines_of(award).filter(node=project, entry__earmark=earmark)
    own = lines.filter(entry__kind=Entry.Kind.AWARD).values_list("entry__period").annotate(Sum("gpu_seconds"))
    stored = Counter({Quarter.parse(period): int(total) for period, total in own})
    wanted = {quarter: gpu_seconds} if quarter else _spread_again(award, stored, gpu_seconds)
    splits = dict(lines.exclude(entry__split=None).order_by("pk").values_list("entry__period", "entry__split"))
    entries = NewEntries(actor)
    for where, amount in wanted.items():
        require_within(award, where)
        is_new_split = require_split(split) is not None and split != splits.get(str(where), 0)
        if amount != stored[where] or is_new_split:
            movement = shift(Entry.Kind.AWARD, where, None, project, amount - stored[where], earmark)
            entries.add(replace(movement, split=split), reason=f"Set to {hours(amount)} from {award}")
    entries.write()
    require_covered(award)


def quarters_of(first_day: date, last_day: date) -> list[Quarter]:
    quarters = [Quarter.containing(first_day)]
    while quarters[-1].last_day < last_day:
        quarters.append(quarters[-1].plus(1))
    return quarters


def spread(amount: int, quarters: Sequence[Quarter], first_day: date, last_day: date) -> dict[Quarter, int]:
    """In proportion to each quarter's days between these two. The parts add up to the amount."""
    days = {q: (min(q.last_day, last_day) - max(q.first_day, first_day)).days + 1 for q in quarters}
    whole, parts = sum(days.values()), {}
    for quarter, own in days.items():
        parts[quarter] = amount * own // whole
        amount, whole = amount - parts[quarter], whole - own
    return parts


def require_within(award: Award, quarter: Quarter) -> None:
    if quarter.last_day < award.first_day or award.last_day < quarter.first_day:
        message = f"{award} runs from {award.first_day} to {award.last_day}, so it cannot fund {quarter}."
        raise Refused(message, field="period")


def require_split(split: int | None) -> int | None:
    if split is not None and not 0 <= split <= MAX_SPLIT:
        raise Refused(f"A split is a whole number from 0 to {MAX_SPLIT}.", field="split")
    return split


def _spread_again(award: Award, stored: Counter[Quarter], gpu_seconds: int) -> dict[Quarter, int]:
    closed = closed_quarters()
    quarters = [quarter for quarter in quarters_of(award.first_day, award.last_day) if quarter not in closed]
    if not quarters:
        raise Conflict(f"Every quarter of {award} is closed.", field="period", code="period_closed")
    ahead = [quarter for quarter in quarters if quarter >= Quarter.current()]
    if ahead and stored.total() > 0 and gpu_seconds >= stored.total() - sum(stored[quarter] for quarter in ahead):
        quarters = ahead
    fixed = stored.total() - sum(stored[quarter] for quarter in quarters)
    if gpu_seconds < fixed:
        raise Conflict(f"Closed quarters keep their {hours(fixed)} GPU-hours. Give at least that.", field="gpu_hours")
    return spread(gpu_seconds - fixed, quarters, award.first_day, award.last_day)
