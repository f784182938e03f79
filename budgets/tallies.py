"""What each purse has paid in each quarter, without reading every day of an award's life.

Paying takes up from a quarter's checkpoint, if it has one that still holds. A change to the usage of its days deletes a
checkpoint (`budgets.summaries`), and any other change shows in its basis. `budgets.checkpoints` writes them.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import date, timedelta
from hashlib import sha256
from itertools import chain
from typing import NamedTuple

from budgets.models import Checkpoint
from budgets.paying import Purse, Use, pay
from budgets.purses import first_day_of, uses_of
from budgets.quarters import Quarter
from common.database import InList


class Tally(NamedTuple):
    """A purse's quarter. What was drawn is in the purse's own unit."""

    drawn_before: int
    drawn: int
    charged_ms: int

    @property
    def drawn_in_all(self) -> int:
        return self.drawn_before + self.drawn


class Progress(NamedTuple):
    """How far a project's quarter has been paid. The fields are those of a `Checkpoint`."""

    last_day: date
    basis: str
    sums: list[list[int]]


Stored = Mapping[tuple[str, int], Progress]  # By period and project id.


class PaidQuarter(NamedTuple):
    quarter: Quarter
    project_id: int
    progress: Progress
    tallies: dict[Purse, Tally]


def tallies(purses: Mapping[int, list[Purse]], last_day: date) -> dict[Purse, dict[Quarter, Tally]]:
    """For each quarter in which a purse is live, up to that day. `purses` is by project id."""
    found: dict[Purse, dict[Quarter, Tally]] = defaultdict(dict)
    for paid in paid_quarters(purses, last_day, stored_progress(purses)) if purses else ():
        for purse, tally in paid.tallies.items():
            found[purse][paid.quarter] = tally
    return found


def stored_progress(project_ids: Collection[int]) -> Stored:
    rows = Checkpoint.objects.filter(project__in=InList(project_ids))
    return {row[:2]: Progress(*row[2:]) for row in rows.values_list("period", "project_id", *Progress._fields)}


def paid_quarters(purses: Mapping[int, list[Purse]], last_day: date, stored: Stored) -> Iterator[PaidQuarter]:
    """The earliest first. `stored` only saves work: the results are the same without it."""
    if not purses:
        return
    terms = {purse: repr(purse.terms()) for purse in chain(*purses.values())}
    spent: Counter[Purse] = Counter()
    quarter = Quarter.containing(first_day_of(terms))
    while quarter.first_day <= last_day:
        period, begins, ends = str(quarter), quarter.first_day, quarter.last_day
        until, live, starts = min(ends, last_day), {}, {}
        for key, own in purses.items():
            if able := sorted((purse for purse in own if purse.is_live(begins, ends)), key=lambda purse: purse.rank):
                basis = sha256("".join(f"{terms[purse]}{spent[purse]}" for purse in able).encode()).hexdigest()
                start = stored.get((period, key))
                if not (start and start.basis == basis and start.last_day <= until):
                    start = Progress(begins - timedelta(days=1), basis, [[0, 0] for _ in able])
                live[key], starts[key] = able, start
        uses = _uses_after(starts, until)
        for key, able in live.items():
            sums = _pay_on(able, uses.get(key, []), spent, starts[key])
            tallied = {purse: Tally(spent[purse], *sums[purse]) for purse in able}
            yield PaidQuarter(quarter, key, Progress(until, starts[key].basis, list(sums.values())), tallied)
            for purse, tally in tallied.items():
                spent[purse] = tally.drawn_in_all
        quarter = quarter.plus(1)


def _uses_after(starts: Mapping[int, Progress], last_day: date) -> dict[int, list[Use]]:
    """Nearly all checkpoints are of the same day, so this takes few queries."""
    project_ids, uses = defaultdict(list), {}
    for project_id, start in starts.items():
        if start.last_day < last_day:
            project_ids[start.last_day].append(project_id)
    for day, alike in project_ids.items():
        uses.update(uses_of(alike, day + timedelta(days=1), last_day))
    return uses


def _pay_on(purses: list[Purse], uses: list[Use], spent: Counter[Purse], start: Progress) -> dict[Purse, list[int]]:
    """The sums of `start`, with these later uses added. `spent` is of earlier quarters."""
    sums = {purse: list(pair) for purse, pair in zip(purses, start.sums, strict=True)}
    for payer, use, drawn in pay(purses, uses, {p: spent[p] + sums[p][0] for p in purses}) if uses else ():
        if payer:
            sums[payer][0] += drawn
            sums[payer][1] += use.charged_ms
    return sums
