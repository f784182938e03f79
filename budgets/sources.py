"""What each project holds, has used and has left of its earmarked time. `budgets.paying` has the rule."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import chain
from typing import NamedTuple

from budgets.frozen import closed_quarters, is_closed
from budgets.models import Award, ClosedSource, Earmark, GpuModel
from budgets.paying import Purse, pay
from budgets.purses import first_day_of, purses_of, uses_of
from budgets.quarters import Quarter
from budgets.tallies import Tally, tallies
from common import clock


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    """A node's time with one earmark in one quarter, in weighted GPU-seconds."""

    earmark: Earmark
    first_day: date  # Both days lie in the quarter.
    last_day: date
    granted: int  # By the quarter's entries.
    kept: int = 0  # What earlier quarters left of an award. It is known once the quarter has begun.
    charged_ms: int = 0
    drawn: int = 0  # What its use took from it. For money that goes by cost, and so may differ from the hours.
    split: int = 0

    @property
    def award(self) -> Award | None:
        return self.earmark.award

    @property
    def model_keys(self) -> tuple[str, ...]:
        return self.earmark.model_keys

    @property
    def amount(self) -> int:
        return self.granted + self.kept

    @property
    def used(self) -> int:
        return round(self.charged_ms / 1000)

    @property
    def unspent(self) -> int:
        return self.amount - self.drawn

    @property
    def left(self) -> int:
        """What can still be spent."""
        return self.unspent if clock.today() <= self.last_day else 0

    @property
    def repriced(self) -> int:
        """What money paid beyond its own price, or below zero what it saved."""
        return self.drawn - self.used if self.award and self.award.price_milli else 0

    @property
    def expired(self) -> int:
        return self.unspent - self.left

    def covers(self, day: date, model_key: str) -> bool:
        return self.first_day <= day <= self.last_day and (not self.model_keys or model_key in self.model_keys)


class Payment(NamedTuple):
    day: date
    project_id: int
    cluster: str
    model_id: int
    earmark: Earmark | None  # None is ordinary time.
    part_seconds: int
    charged_ms: int
    cost_milli: int | None
    drawn: int  # From an award in money, thousandths of the currency. Otherwise the same as `charged_ms`.

    @property
    def award(self) -> Award | None:
        return self.earmark.award if self.earmark else None


def sources_in(quarter: Quarter, node_ids: Collection[int] | None = None) -> dict[int, list[Source]]:
    """By node id, in the order in which they pay. A closed quarter's are as it was closed."""
    if not (earmarks := all_earmarks()):
        return {}
    first_day, last_day = quarter.first_day, quarter.last_day
    purses = purses_of(earmarks, node_ids, first_day, last_day)
    closed = ClosedSource.objects.filter(closing__period=str(quarter))
    frozen = {(row.node_id, row.earmark_id): row for row in closed}
    is_frozen = is_closed(quarter)
    tallied = {} if is_frozen else tallies(purses, last_day)
    found = defaultdict(list)
    for node_id, own in purses.items():
        for purse in sorted(own, key=lambda purse: purse.rank):
            earmark = earmarks[purse.earmark_id]
            if not purse.is_live(first_day, last_day):
                continue
            if row := frozen.get((node_id, earmark.pk)):
                use = {"kept": row.kept_gpu_seconds, "charged_ms": row.charged_ms, "drawn": row.drawn_gpu_seconds}
            else:
                use = {} if is_frozen else _use_of(purse, quarter, tallied[purse][quarter])
            source = Source(
                earmark=earmark,
                first_day=max(first_day, earmark.award.first_day) if earmark.award else first_day,
                last_day=min(last_day, purse.last_day),
                granted=sum(d.gpu_seconds for d in purse.deposits if first_day <= d.day <= last_day),
                split=purse.split_on(last_day),
                **use,
            )
            if source.granted or source.kept or source.charged_ms:
                found[node_id].append(source)
    return dict(found)


def kept_by_quarter() -> Counter[tuple[str, int]]:
    """Each project's `Source.kept` in every quarter, by period and project id."""
    kept: Counter[tuple[str, int]] = Counter()
    earmarks = all_earmarks()
    if not any(earmark.award for earmark in earmarks.values()):
        return kept
    current = Quarter.current()
    purses = purses_of(earmarks, None, date.min, current.plus(-1).last_day, of_awards=True)
    closed = set(map(str, closed_quarters()))
    for period, node_id, amount in ClosedSource.objects.values_list("closing__period", "node_id", "kept_gpu_seconds"):
        kept[period, node_id] += amount
    tallied = tallies(purses, current.plus(-1).last_day)
    for node_id, own in purses.items():
        for purse in own:
            for earlier, tally in tallied[purse].items():
                quarter = earlier.plus(1)
                if quarter.first_day <= purse.last_day and str(quarter) not in closed:
                    kept[str(quarter), node_id] += _kept(purse, quarter, tally.drawn_in_all)
    return kept


def payments(
    first_day: date, last_day: date, *, earmarked_only: bool = False, project_ids: Collection[int] | None = None
) -> list[Payment]:
    """The funded usage of these days, late or not, cut by the source that pays for it."""
    earmarks = all_earmarks()
    purses = purses_of(earmarks, project_ids, first_day, last_day) if earmarks else {}
    since, spent = first_day, {}
    if purses:  # Paying takes up from the start of a quarter, with what the earlier ones have spent.
        since = Quarter.containing(max(first_day, first_day_of(chain(*purses.values())))).first_day
        for purse, own in tallies(purses, since - timedelta(days=1)).items():
            spent[purse] = sum(tally.drawn for tally in own.values())
    if earmarked_only:
        uses = uses_of(purses, since, last_day) if purses else {}
    else:
        uses = uses_of(project_ids, min(since, first_day), last_day)
    model_ids = dict(GpuModel.objects.values_list("key", "pk")) if uses else {}
    return [
        Payment(
            use.day,
            project_id,
            use.cluster,
            model_ids[use.model_key],
            earmarks[purse.earmark_id] if purse else None,
            *use[3:],
            drawn,
        )
        for project_id in sorted(uses)
        for purse, use, drawn in pay(purses.get(project_id, ()), uses[project_id], spent)
        if use.day >= first_day and (purse or not earmarked_only)
    ]


def all_earmarks() -> dict[int, Earmark]:
    return Earmark.objects.select_related("award").in_bulk()


def _use_of(purse: Purse, quarter: Quarter, tally: Tally) -> dict[str, int]:
    """The fields of its `Source` that follow from usage."""
    return {
        "kept": _kept(purse, quarter, tally.drawn_before) if quarter.first_day <= clock.today() else 0,
        "charged_ms": tally.charged_ms,
        "drawn": purse.to_gpu_seconds(tally.drawn_in_all) - purse.to_gpu_seconds(tally.drawn_before),
    }


def _kept(purse: Purse, quarter: Quarter, drawn_before: int) -> int:
    first_day = quarter.first_day
    return sum(d.gpu_seconds for d in purse.deposits if d.day < first_day) - purse.to_gpu_seconds(drawn_before)
