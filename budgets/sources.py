"""What each project holds, has used and has left of its earmarked time. `budgets.paying` has the rule."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import NamedTuple

from django.db.models import Sum

from budgets.models import Award, ClosedSource, DailyUsage, Earmark, GpuModel, Line
from budgets.paying import Deposit, Paid, Purse, Use, pay
from budgets.quarters import Quarter
from common import clock
from common.database import InList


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
    purses = _purses(earmarks, node_ids, quarter.first_day, quarter.last_day)
    closed = ClosedSource.objects.filter(closing__period=str(quarter))
    frozen = {(row.node_id, row.earmark_id): row for row in closed}
    paid = {} if frozen else dict(_paid(purses, quarter.last_day))
    found = defaultdict(list)
    for node_id, own in purses.items():
        for purse in sorted(own, key=lambda purse: purse.rank):
            earmark = earmarks[purse.earmark_id]
            if not _is_live(purse, quarter.first_day, quarter.last_day):
                continue
            if row := frozen.get((node_id, earmark.pk)):
                use = {"kept": row.kept_gpu_seconds, "charged_ms": row.charged_ms, "drawn": row.drawn_gpu_seconds}
            else:
                use = {} if frozen else _use_of(purse, quarter, paid[node_id])
            source = Source(
                earmark=earmark,
                first_day=max(quarter.first_day, earmark.award.first_day) if earmark.award else quarter.first_day,
                last_day=min(quarter.last_day, purse.last_day),
                granted=sum(d.gpu_seconds for d in purse.deposits if quarter.first_day <= d.day <= quarter.last_day),
                split=purse.split_on(quarter.last_day),
                **use,
            )
            if source.granted or source.kept or source.charged_ms:
                found[node_id].append(source)
    return dict(found)


def kept_by_quarter() -> Counter[tuple[str, int]]:
    """Each project's `Source.kept` in every quarter, by period and project id, from one reading of the usage."""
    kept: Counter[tuple[str, int]] = Counter()
    earmarks = all_earmarks()
    if not any(earmark.award for earmark in earmarks.values()):
        return kept
    current = Quarter.current()
    purses = _purses(earmarks, None, date.min, current.plus(-1).last_day, of_awards=True)
    closed = set()
    for period, node_id, amount in ClosedSource.objects.values_list("closing__period", "node_id", "kept_gpu_seconds"):
        kept[period, node_id] += amount
        closed.add(period)
    for node_id, paid in _paid(purses, current.plus(-1).last_day):
        for purse in purses[node_id]:
            quarter = Quarter.containing(purse.deposits[0].day)
            while (quarter := quarter.plus(1)) <= current and quarter.first_day <= purse.last_day:
                if str(quarter) not in closed:
                    kept[str(quarter), node_id] += _use_of(purse, quarter, paid)["kept"]
    return kept


def payments(
    first_day: date, last_day: date, *, earmarked_only: bool = False, project_ids: Collection[int] | None = None
) -> list[Payment]:
    """The funded usage of these days, late or not, cut by the source that pays for it."""
    earmarks = all_earmarks()
    purses = _purses(earmarks, project_ids, first_day, last_day) if earmarks else {}
    paid = dict(_paid(purses, last_day))
    if not earmarked_only:  # Before a project's first purse, and in other projects, all is paid with ordinary time.
        for project_id, uses in _uses(project_ids, first_day, last_day).items():
            since = _first_day_of(purses[project_id]) if project_id in purses else date.max
            paid[project_id] = [*pay((), (use for use in uses if use.day < since)), *paid.get(project_id, ())]
    model_ids = dict(GpuModel.objects.values_list("key", "pk")) if paid else {}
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
        for project_id, own in sorted(paid.items())
        for purse, use, drawn in own
        if use.day >= first_day and (purse or not earmarked_only)
    ]


def all_earmarks() -> dict[int, Earmark]:
    return Earmark.objects.select_related("award").in_bulk()


def _purses(
    earmarks: Mapping[int, Earmark],
    node_ids: Collection[int] | None,
    first_day: date,
    last_day: date,
    *,
    of_awards: bool = False,
) -> dict[int, list[Purse]]:
    """Those that can pay for these days, by node id. What an award has left depends on all the earlier ones too."""
    lines = Line.objects.filter(entry__earmark__in=InList(earmarks), node__isnull=False).order_by("pk")
    if node_ids is not None:
        lines = lines.filter(node__in=InList(node_ids))
    deposits: dict[tuple[int, int, date], list[Deposit]] = defaultdict(list)
    days = cache(_days_of)
    for node_id, earmark_id, period, opens, gpu_seconds, split in lines.values_list(
        "node_id", "entry__earmark_id", "entry__period", "entry__first_day", "gpu_seconds", "entry__split"
    ):
        begins, ends = days(period)
        if award := earmarks[earmark_id].award:
            begins, ends = max(begins, award.first_day), award.last_day
        deposits[node_id, earmark_id, ends].append(Deposit(opens or begins, gpu_seconds, split))
    everything = defaultdict(list)
    for (node_id, key, ends), own in deposits.items():
        award = earmarks[key].award
        price_milli = award.price_milli if award else None
        purse = Purse(key, own, last_day=ends, model_keys=earmarks[key].model_keys, price_milli=price_milli)
        everything[node_id].append(purse)
    found = {}
    for node_id, purses in everything.items():
        live = [purse for purse in purses if _is_live(purse, first_day, last_day)]
        if any(earmarks[purse.earmark_id].award for purse in live):
            found[node_id] = [purse for purse in purses if purse.deposits[0].day <= last_day]
        elif live and not of_awards:
            # An award that ended earlier in the quarter may have spared these.
            since = _first_day_of(live)
            ended = any(p.last_day >= since and earmarks[p.earmark_id].award for p in purses)
            found[node_id] = [p for p in purses if p.deposits[0].day <= last_day] if ended else live
    return found


def _days_of(period: str) -> tuple[date, date]:
    quarter = Quarter.parse(period)
    return quarter.first_day, quarter.last_day


def _is_live(purse: Purse, first_day: date, last_day: date) -> bool:
    return purse.deposits[0].day <= last_day and first_day <= purse.last_day


def _first_day_of(purses: list[Purse]) -> date:
    return Quarter.containing(min(purse.deposits[0].day for purse in purses)).first_day


def _paid(purses: Mapping[int, list[Purse]], last_day: date) -> Iterator[tuple[int, list[Paid]]]:
    node_ids = defaultdict(list)
    for node_id, own in purses.items():
        node_ids[_first_day_of(own)].append(node_id)
    for since, alike in node_ids.items():
        uses = _uses(alike, since, last_day)
        for node_id in alike:
            yield node_id, list(pay(purses[node_id], uses[node_id]))


def _uses(project_ids: Collection[int] | None, first_day: date, last_day: date) -> dict[int, list[Use]]:
    rows = DailyUsage.objects.filter(funded=True, day__range=(first_day, last_day))
    if project_ids is not None:
        rows = rows.filter(project__in=InList(project_ids))
    sums = rows.values_list("project_id", "day", "model__key", "cluster").annotate(
        Sum("part_seconds"), Sum("charged_ms"), Sum("cost_milli")
    )
    uses = defaultdict(list)
    for project_id, day, model_key, cluster, part_seconds, charged_ms, cost in sums.order_by():
        cost_milli = None if cost is None else int(cost)
        uses[project_id].append(Use(day, model_key, cluster, int(part_seconds), int(charged_ms), cost_milli))
    return uses


def _use_of(purse: Purse, quarter: Quarter, paid: list[Paid]) -> dict[str, int]:
    """The fields of its `Source` that follow from usage."""
    before = within = charged_ms = 0
    first_day, last_day = quarter.first_day, quarter.last_day
    for payer, use, drawn in paid:
        if payer is purse and use.day < first_day:
            before += drawn
        elif payer is purse and use.day <= last_day:
            within += drawn
            charged_ms += use.charged_ms
    earlier = sum(deposit.gpu_seconds for deposit in purse.deposits if deposit.day < first_day)
    return {
        "kept": earlier - purse.to_gpu_seconds(before) if first_day <= clock.today() else 0,
        "charged_ms": charged_ms,
        "drawn": purse.to_gpu_seconds(before + within) - purse.to_gpu_seconds(before),
    }
