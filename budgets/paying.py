"""Which source pays for a project's usage. It depends only on the earmarked grants and the usage of each day."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import accumulate
from math import inf
from typing import NamedTuple

from engine.units import HOUR_S

HOUR_MS = 1000 * HOUR_S


class Use(NamedTuple):
    """A day's funded usage of one model in one cluster, or a part of that."""

    day: date
    model_key: str
    cluster: str
    part_seconds: int
    charged_ms: int
    cost_milli: int | None

    def cut(self, charged_ms: int) -> tuple["Use", "Use"]:
        """So much of it and the rest, which add up to it exactly."""
        part_seconds = self.part_seconds * charged_ms // self.charged_ms
        cost, other_cost = self.cost_milli, None
        if self.cost_milli is not None:
            cost = self.cost_milli * charged_ms // self.charged_ms
            other_cost = self.cost_milli - cost
        return (
            Use(*self[:3], part_seconds, charged_ms, cost),
            Use(*self[:3], self.part_seconds - part_seconds, self.charged_ms - charged_ms, other_cost),
        )


class Deposit(NamedTuple):
    day: date
    gpu_seconds: int  # Below zero, it takes time back.
    split: int | None = None  # From that day on, if it is given. Zero ends a split.


class Purse:
    """One project's time from one award, or from one quarter's grants for the same models.

    With a price it holds money, in thousandths of the currency, and otherwise GPU-milliseconds.
    """

    def __init__(
        self,
        earmark_id: int,
        deposits: Iterable[Deposit],
        *,
        last_day: date,
        model_keys: Sequence[str] = (),
        price_milli: int | None = None,
    ) -> None:
        self.earmark_id, self.last_day, self.model_keys, self.price_milli = (
            earmark_id,
            last_day,
            model_keys,
            price_milli,
        )
        self.deposits = sorted(deposits, key=lambda deposit: deposit.day)
        self.rank = (len(model_keys) or inf, last_day, earmark_id)
        totals = accumulate(deposit.gpu_seconds for deposit in self.deposits)
        by_day = {deposit.day: total for deposit, total in zip(self.deposits, totals, strict=True)}
        self._days = list(by_day)
        # Time that was taken back later has gone to another holder, so usage that arrives late must not spend it too.
        self._limits = list(accumulate(reversed(by_day.values()), min))[::-1]
        self._splits = [deposit for deposit in self.deposits if deposit.split is not None]

    def terms(self) -> tuple[object, ...]:
        """All that paying depends on."""
        return self.rank, tuple(self.model_keys), self.price_milli, self.deposits

    def is_live(self, first_day: date, last_day: date) -> bool:
        return self._days[0] <= last_day and first_day <= self.last_day

    def covers(self, day: date, model_key: str) -> bool:
        return self._days[0] <= day <= self.last_day and (not self.model_keys or model_key in self.model_keys)

    def split_on(self, day: date) -> int:
        return next((deposit.split or 0 for deposit in reversed(self._splits) if deposit.day <= day), 0)

    def limit_on(self, day: date) -> int:
        """The most that it may have paid by the end of a day that it covers."""
        gpu_seconds = self._limits[bisect_right(self._days, day) - 1]
        return gpu_seconds * self.price_milli // HOUR_S if self.price_milli else gpu_seconds * 1000

    def to_gpu_seconds(self, drawn: int) -> int:
        return -(-drawn * HOUR_S // self.price_milli) if self.price_milli else round(drawn / 1000)


class Paid(NamedTuple):
    purse: Purse | None  # None is the project's ordinary time, which pays for the rest even if that overdraws it.
    use: Use
    drawn: int  # In the purse's own unit.


def pay(
    purses: Iterable[Purse], uses: Iterable[Use], spent_before: Mapping[Purse, int] | None = None
) -> Iterator[Paid]:
    """Day by day, the purse with the fewest models first, and of equals the soonest to end.

    When the turn comes to a purse with a split, all that have one share the use in proportion.
    A change to this rule needs a migration that deletes every `Checkpoint`.
    """
    ordered = sorted(purses, key=lambda purse: purse.rank)
    spent = {purse: spent_before.get(purse, 0) if spent_before else 0 for purse in ordered}
    for rest in sorted(uses, key=lambda use: use[:3]):
        day = rest.day
        able = [p for p in ordered if p.covers(day, rest.model_key) and spent[p] < p.limit_on(day)]
        while able and rest.charged_ms > 0:
            for purse, asked_ms in _turn(able, day, rest.charged_ms):
                paid, rest = _draw(purse, purse.limit_on(day) - spent[purse], rest, asked_ms)
                spent[purse] += paid.drawn
                if paid.use.charged_ms < asked_ms:
                    able.remove(purse)
                if paid.use.charged_ms:
                    yield paid
        if rest.part_seconds or rest.charged_ms or rest.cost_milli:
            yield Paid(None, rest, rest.charged_ms)


def _turn(able: list[Purse], day: date, charged_ms: int) -> list[tuple[Purse, int]]:
    """Who is asked next, and for how much."""
    if not able[0].split_on(day):
        return [(able[0], charged_ms)]
    splits = {purse: split for purse in able if (split := purse.split_on(day))}
    whole, asked = sum(splits.values()), []
    for purse, split in splits.items():
        if share := charged_ms * split // whole:
            asked.append((purse, share))
        charged_ms, whole = charged_ms - share, whole - split
    return asked


def _draw(purse: Purse, room: int, use: Use, asked_ms: int) -> tuple[Paid, Use]:
    """Money pays what the rate card asks, or where that has no price, the purse's own."""
    if not purse.price_milli:
        part, rest = use.cut(min(asked_ms, room))
        drawn = part.charged_ms
    elif use.cost_milli and use.cost_milli > 0:
        part, rest = use.cut(min(asked_ms, room * use.charged_ms // use.cost_milli))
        drawn = part.cost_milli or 0
    else:
        part, rest = use.cut(min(asked_ms, room * HOUR_MS // purse.price_milli))
        drawn = -(-part.charged_ms * purse.price_milli // HOUR_MS)
    return Paid(purse, part, drawn), rest
