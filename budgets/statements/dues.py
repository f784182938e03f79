"""What is due for some months, as the books stand now. Prices come from the daily usage, as the cockpit's do."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from fractions import Fraction
from functools import cache, partial
from itertools import pairwise
from typing import Any

from django.db.models import F, Max, Q, QuerySet, Sum

from budgets.cost_centres import CostCentres
from budgets.models import DailyUsage, Entry, GpuModel, Line
from budgets.periods import Days, Month
from budgets.quarters import Quarter
from budgets.refunds import award_price, day_of_refund
from budgets.sources import payments
from budgets.statements.lines import Amounts, Subject
from budgets.statements.models import Kind, UnfundedBilling
from budgets.statements.unfunded import is_unfunded_billed
from common.database import InList

ONE_DAY = timedelta(days=1)


def dues(months: list[Month], project_ids: list[int] | None = None) -> dict[Subject, Amounts]:
    """Of those projects, or of all. Each subject is rounded to the cent once, from its exact sum."""
    centres = CostCentres()
    sums: dict[Subject, list[Any]] = defaultdict(lambda: [0] * len(Amounts._fields))
    for subject, amounts in (*_usage(months, project_ids, centres), *_credits(months, project_ids, centres)):
        sums[subject] = [before + more for before, more in zip(sums[subject], amounts, strict=True)]
    return {subject: Amounts._make([*time, _in_cents(milli)]) for subject, (*time, milli) in sums.items()}


def _in_cents(milli: Fraction) -> int:
    """Half a cent rounds away from zero, so that a full refund cancels its charge."""
    cents = int((abs(milli) + 5) // 10)
    return cents if milli >= 0 else -cents


def _usage(
    months: list[Month], project_ids: list[int] | None, centres: CostCentres
) -> Iterator[tuple[Subject, tuple[Any, ...]]]:
    """With amounts as in `Amounts`, but for money in thousandths. Rows that came after a closing count too."""
    models = dict(GpuModel.objects.values_list("pk", "name"))
    changes = centres.days_of_change() | set(UnfundedBilling.objects.values_list("since", flat=True))
    usage = DailyUsage.objects.all()
    if project_ids is not None:
        usage = usage.filter(project__in=InList(project_ids))
    for month in months:
        for days in _cut(month, changes):
            bills_unfunded = is_unfunded_billed(days.first_day)
            for project_id, model_id, funded, held, unpriced, milli in _sums(usage, days):
                if not (funded or bills_unfunded):
                    unpriced = milli = 0
                centre, kind = centres.on(days.first_day, project_id), Kind.FUNDED if funded else Kind.UNFUNDED
                subject = Subject(str(month), project_id, centre, None, models[model_id], kind.value)
                yield subject, (int(held), int(unpriced), 0, 0, int(milli))
    # What an award paid moves from the project's line to one of its own.
    for paid in payments(months[0].first_day, months[-1].last_day, earmarked_only=True, project_ids=project_ids):
        if award := paid.award:
            centre, model = centres.on(paid.day, paid.project_id), models[paid.model_id]
            subject = Subject(f"{paid.day:%Y-%m}", paid.project_id, centre, award.pk, model, Kind.FUNDED.value)
            amounts = (paid.part_seconds, paid.part_seconds * (paid.cost_milli is None), 0, 0, paid.cost_milli or 0)
            yield subject, amounts
            yield subject._replace(award_id=None), tuple(-amount for amount in amounts)


def _cut(month: Month, changes: set[date]) -> list[Days]:
    inside = sorted(day for day in changes if month.first_day < day <= month.last_day)
    return [
        Days(first, after - ONE_DAY) for first, after in pairwise([month.first_day, *inside, month.last_day + ONE_DAY])
    ]


def _sums(usage: QuerySet[DailyUsage], days: Days) -> QuerySet[Any]:
    # Without the "+ 0", SQLite would read all of history in the order of the index by project.
    rows = usage.filter(day__range=(days.first_day, days.last_day)).values_list(
        F("project_id") + 0, "model_id", "funded"
    )
    return rows.annotate(
        held=Sum("part_seconds"),
        unpriced=Sum("part_seconds", filter=Q(cost_milli=None), default=0),
        milli=Sum("cost_milli", default=0),
    )


def _credits(
    months: list[Month], project_ids: list[int] | None, centres: CostCentres
) -> Iterator[tuple[Subject, tuple[Any, ...]]]:
    refunds = Line.objects.filter(entry__kind=Entry.Kind.REFUND, entry__at_s__gte=months[0].start_s, node__isnull=False)
    if project_ids is not None:
        refunds = refunds.filter(node__in=InList(project_ids))
    by_month: dict[Month, list[tuple[int, int | None, date, int]]] = {month: [] for month in months}
    for project_id, award_id, period, at_s, gpu_seconds in refunds.values_list(
        "node_id", "entry__earmark__award_id", "entry__period", "entry__at_s", "gpu_seconds"
    ):
        day = day_of_refund(period, at_s)
        by_month.get(Month.containing(day), []).append((project_id, award_id, day, gpu_seconds))
    of_awards = {key for refunded in by_month.values() for key, award_id, _, _ in refunded if award_id}
    paid = payments(date.min, months[-1].last_day, earmarked_only=True, project_ids=of_awards) if of_awards else []
    price_of_award = cache(partial(award_price, paid))
    for month, refunded in by_month.items():
        prices = _prices_paid(month, {project_id for project_id, award_id, _, _ in refunded if not award_id})
        for project_id, payer_id, day, gpu_seconds in refunded:
            subject = Subject(str(month), project_id, centres.on(day, project_id), payer_id, "", Kind.CREDIT.value)
            price = price_of_award(payer_id, project_id, month) if payer_id else prices.get(project_id)
            yield subject, (0, 0, gpu_seconds, gpu_seconds if price is None else 0, -gpu_seconds * (price or 0))


def _prices_paid(month: Month, project_ids: set[int]) -> dict[int, Fraction]:
    """Thousandths for a GPU-second: what each project paid on average in the quarter, up to the month's end.

    For a project that has not been charged in that quarter yet, it is the last quarter in which it was.
    """
    prices = {}
    for project_id in project_ids:
        charged = DailyUsage.objects.filter(project_id=project_id, funded=True, day__lte=month.last_day)
        if last_day := charged.aggregate(day=Max("day"))["day"]:
            in_quarter = charged.filter(day__gte=Quarter.containing(last_day).first_day)
            milli, charged_ms = in_quarter.aggregate(Sum("cost_milli"), Sum("charged_ms")).values()
            if milli is not None and charged_ms > 0:
                prices[project_id] = Fraction(int(milli) * 1000, int(charged_ms))
    return prices
