"""Checks the books against themselves: the ledger, the runs, their segments and the daily usage."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import islice

from django.db.models import Count, Exists, F, OuterRef, Q, Subquery, Sum, Value
from django.db.models.functions import Coalesce, Greatest

from budgets.awards.report import reports_of
from budgets.awards.terms import allotted
from budgets.checkpoints import wrong_checkpoints
from budgets.models import Award, DailyUsage, Entry, Segment
from budgets.rates import RateCard
from budgets.rollup import used_quarters
from budgets.summaries import Dimensions, Summaries
from common import clock
from common.database import consistent_read
from scheduler_bridge.models import Run

SHOWN = 20  # At most this many faults of each kind are listed.


def find_faults() -> dict[str, list[str]]:
    """By what was checked. All empty means that the books are sound."""
    from dashboards.summaries.audit import drifted_summaries  # pandas is slow to load.

    checks = {
        "Every ledger entry balances": _unbalanced_entries,
        **({"No award pays outside its days or beyond its amount": _misspent_awards} if Award.objects.exists() else {}),
        "Every run is charged once, for what it held": _mischarged_runs,
        "Daily usage equals the runs' segments": _drifted_usage,
        "Summaries equal the daily usage": _drifted_summaries,
        "The summaries of Operations equal the records": drifted_summaries,
    }
    with consistent_read():
        return {title: list(islice(check(), SHOWN)) for title, check in checks.items()}


def _unbalanced_entries() -> Iterator[str]:
    entries = Entry.objects.annotate(total=Sum("lines__gpu_seconds", default=0), sides=Count("lines"))
    for entry in entries.filter(~Q(total=0) | Q(sides__lt=2))[:SHOWN]:
        yield f"Entry {entry.pk} has {entry.sides} lines, which add up to {entry.total} GPU-seconds."


def _misspent_awards() -> Iterator[str]:
    for report in reports_of(Award.objects.all()):
        award = report.award
        if (excess := allotted(award) - award.gpu_seconds) > 0:
            yield f"{award} has handed out {excess} GPU-seconds more than its amount. Amend it, or fund less."
        if report.left < 0:
            yield f"{award} has paid {-report.left:,.3f} {report.unit} more than its amount."
        if outside := [paid.day for paid in report.payments if not award.first_day <= paid.day <= award.last_day]:
            yield f"{award} has paid for {outside[0]}, which is not one of its days."


def _mischarged_runs() -> Iterator[str]:
    segments = Segment.objects.filter(run_id=OuterRef("pk")).values("run_id")
    charged = segments.annotate(total=Sum(F("parts") * (F("end_s") - F("start_s")))).values("total")
    length_s = Greatest(Coalesce("end_s", "seen_until_s") - F("suspended_s") - F("start_s"), Value(0))
    # A run with no end and no sighting grows with the clock, so there is nothing to hold it to.
    runs = Run.objects.exclude(end_s=None, seen_until_s=None)
    runs = runs.annotate(held=F("parts") * length_s, charged=Coalesce(Subquery(charged), Value(0)))
    for key, held, total in runs.exclude(held=F("charged")).values_list("pk", "held", "charged")[:SHOWN]:
        yield f"Run {key} held {held} part-seconds, and its segments come to {total}."
    # With NOT IN, PostgreSQL would read all runs for each segment once they outgrow its memory.
    orphans = Segment.objects.filter(~Exists(Run.objects.filter(pk=OuterRef("run_id"))))
    for key in orphans.values_list("pk", flat=True)[:SHOWN]:
        yield f"Segment {key} belongs to no run."


def _drifted_usage() -> Iterator[str]:
    """One account at a time, so that memory stays small."""
    rates = RateCard()
    accounts = {
        key for model in (Segment, DailyUsage) for key in model.objects.values_list("account_id", flat=True).distinct()
    }
    for account_id in sorted(accounts):
        drift: Counter[tuple[date, tuple[object, ...]]] = Counter()
        segments = Segment.objects.filter(account_id=account_id)
        for parts, start_s, end_s, *columns in segments.values_list("parts", "start_s", "end_s", *Dimensions._fields):
            for day, seconds in clock.split_by_day(start_s, end_s):
                drift[day, tuple(columns)] -= parts * seconds
        rows = DailyUsage.objects.filter(account_id=account_id)
        for day, part_seconds, charged_ms, *columns in rows.values_list(
            "day", "part_seconds", "charged_ms", *Dimensions._fields
        ):
            drift[day, tuple(columns)] += part_seconds
            dimensions = Dimensions(*columns)
            rate = rates.on(day, dimensions.cluster, dimensions.model_id)
            if charged_ms != (rate.gpu_ms(part_seconds) if dimensions.funded else 0):
                yield f"Account {account_id} on {day} is not charged at that day's rate. Run rebuild_usage."
        for (day, _), excess in drift.items():
            if excess:
                yield f"Account {account_id} on {day} is off by {excess:+} part-seconds. Run rebuild_usage."


def _drifted_summaries() -> Iterator[str]:
    for quarter in used_quarters():
        summaries = Summaries()
        summaries.add_stored(DailyUsage.objects.filter(day__range=(quarter.first_day, quarter.last_day)))
        yield from (f"{row} is off. Run rebuild_usage." for row in summaries.differences(quarter))
    yield from (f"{row} is off. Run rebuild_usage." for row in wrong_checkpoints())
