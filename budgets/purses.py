"""Reads what `budgets.paying` works on: each project's earmarked time, and its usage by day."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import date
from functools import cache

from django.db.models import Sum

from budgets.models import DailyUsage, Earmark, Line
from budgets.paying import Deposit, Purse, Use
from budgets.quarters import Quarter
from common.database import InList


def purses_of(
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
        deposits[node_id, earmark_id, ends].append(Deposit(max(begins, opens or begins), gpu_seconds, split))
    everything = defaultdict(list)
    for (node_id, key, ends), own in deposits.items():
        award = earmarks[key].award
        price_milli = award.price_milli if award else None
        purse = Purse(key, own, last_day=ends, model_keys=earmarks[key].model_keys, price_milli=price_milli)
        everything[node_id].append(purse)
    found = {}
    for node_id, purses in everything.items():
        live = [purse for purse in purses if purse.is_live(first_day, last_day)]
        if any(earmarks[purse.earmark_id].award for purse in live):
            found[node_id] = [purse for purse in purses if purse.deposits[0].day <= last_day]
        elif live and not of_awards:
            # An award that ended earlier in the quarter may have spared these.
            since = first_day_of(live)
            ended = any(p.last_day >= since and earmarks[p.earmark_id].award for p in purses)
            found[node_id] = [p for p in purses if p.deposits[0].day <= last_day] if ended else live
    return found


def _days_of(period: str) -> tuple[date, date]:
    quarter = Quarter.parse(period)
    return quarter.first_day, quarter.last_day


def first_day_of(purses: Iterable[Purse]) -> date:
    """Of the quarter in which the first of them begins."""
    return Quarter.containing(min(purse.deposits[0].day for purse in purses)).first_day


def uses_of(project_ids: Collection[int] | None, first_day: date, last_day: date) -> dict[int, list[Use]]:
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
