"""How an award stands over its whole life, and what it paid for."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Q, Sum

from budgets.models import Award, Entry, GpuModel, Line, TreeNode
from budgets.periods import Days, Month
from budgets.quarters import Quarter
from budgets.refunds import award_price, day_of_refund
from budgets.sources import Payment, payments
from common import clock
from engine.units import HOUR_S
from people.models import User

PACE_DAYS = 56
REFUND = "Refund"  # Stands in place of a model.


class ReportLine(NamedTuple):
    month: str
    project: str
    model: str
    part_seconds: int
    gpu_seconds: int
    cost_milli: int | None


@dataclass
class AwardReport:
    """Of the projects that its reader may see. Figures are in the award's own unit: its currency, or GPU-hours."""

    award: Award
    is_whole: bool = True  # No project of the award is hidden from the reader.
    funding: Counter[tuple[TreeNode, int]] = field(default_factory=Counter)  # GPU-seconds by project and earmark id.
    payments: list[Payment] = field(default_factory=list)  # A refund is one below zero, with no model.

    @property
    def is_money(self) -> bool:
        return self.award.money_milli is not None

    @property
    def unit(self) -> str:
        return str(settings.CURRENCY) if self.is_money else "GPU-hours"

    @property
    def amount(self) -> float:
        if not self.is_whole:
            return self.value_of(self.funding.total())
        return self.award.gpu_seconds / HOUR_S if self.award.money_milli is None else self.award.money_milli / 1000

    @property
    def not_handed_out(self) -> float:
        return self.value_of(self.award.gpu_seconds - self.funding.total()) if self.is_whole else 0

    @cached_property
    def spent(self) -> float:
        return self.spent_on(self.payments)

    @property
    def left(self) -> float:
        return self.amount - self.spent

    @property
    def days_left(self) -> int:
        """With today."""
        return max(0, (self.award.last_day - max(clock.today(), self.award.first_day)).days + 1)

    @property
    def has_begun(self) -> bool:
        return self.award.first_day <= clock.today()

    @cached_property
    def daily_pace(self) -> float | None:
        """The mean of its last whole days."""
        today = clock.today()
        since = max(self.award.first_day, today - timedelta(days=PACE_DAYS))
        if not self.days_left or today <= since:
            return None
        return self.spent_on(paid for paid in self.payments if since <= paid.day < today) / (today - since).days

    @property
    def left_at_end(self) -> float | None:
        return None if self.daily_pace is None else max(0.0, self.left - self.daily_pace * self.days_left)

    @property
    def runs_out(self) -> date | None:
        if self.left_at_end != 0 or not self.daily_pace:
            return None
        return clock.today() + timedelta(days=max(0.0, self.left) / self.daily_pace)

    def value_of(self, gpu_seconds: int) -> float:
        return gpu_seconds / HOUR_S * (self.award.price_milli / 1000 if self.award.price_milli else 1)

    def spent_on(self, paid: Iterable[Payment]) -> float:
        return sum(payment.drawn for payment in paid) / (1000 if self.is_money else 1000 * HOUR_S)

    def by_project(self) -> list[tuple[TreeNode, int, float, float]]:
        """Each project and earmark id, with what it was given and what it has spent."""
        paid = _grouped(self.payments, lambda payment: (payment.project_id, payment.earmark and payment.earmark.pk))
        return [
            (project, earmark_id, self.value_of(gpu_seconds), self.spent_on(paid[project.pk, earmark_id]))
            for (project, earmark_id), gpu_seconds in self.funding.items()
            if gpu_seconds
        ]

    def burn_down(self) -> list[tuple[date, float]]:
        """What was left at the end of each day so far."""
        by_day, left, points = _grouped(self.payments, lambda payment: payment.day), self.amount, []
        day, last_day = self.award.first_day, min(clock.today(), self.award.last_day)
        while day <= last_day:
            left -= self.spent_on(by_day[day])
            points.append((day, left))
            day += timedelta(days=1)
        return points

    def lines(self, period: Quarter | Days | None = None) -> list[ReportLine]:
        paths = {project.pk: project.path for project, _ in self.funding}
        models = dict(GpuModel.objects.values_list("pk", "name")) | {0: REFUND}
        within = (p for p in self.payments if period is None or period.first_day <= p.day <= period.last_day)
        groups = _grouped(within, lambda p: (f"{p.day:%Y-%m}", paths[p.project_id], models[p.model_id]))
        found = []
        for (month, path, model), paid in sorted(groups.items()):
            costs = [cost for p in paid if (cost := p.drawn if self.is_money else p.cost_milli) is not None]
            part_seconds, gpu_seconds = sum(p.part_seconds for p in paid), round(sum(p.charged_ms for p in paid) / 1000)
            found.append(ReportLine(month, path, model, part_seconds, gpu_seconds, sum(costs) if costs else None))
        return found


def reports_of(awards: Iterable[Award], user: User | None = None) -> list[AwardReport]:
    """In a fixed number of queries."""
    reports = {award.pk: AwardReport(award) for award in awards}
    if not reports:
        return []
    lines = Line.objects.filter(entry__earmark__award__in=reports, node__isnull=False)
    nodes = TreeNode.objects.filter(pk__in=lines.values("node"))
    visible = (nodes.visible_to(user) if user else nodes).in_bulk()
    given = Sum("gpu_seconds", filter=~Q(entry__kind=Entry.Kind.REFUND), default=0)
    totals = lines.values_list("entry__earmark__award_id", "node_id", "entry__earmark_id").annotate(given=given)
    for award_id, node_id, earmark_id, gpu_seconds in totals.order_by("node__key", "entry__earmark_id"):
        if node_id in visible:
            reports[award_id].funding[visible[node_id], earmark_id] = int(gpu_seconds)
        else:
            reports[award_id].is_whole = False
    first_day = min(report.award.first_day for report in reports.values())
    for payment in payments(first_day, clock.today(), earmarked_only=True, project_ids=visible):
        if payment.award and payment.award.pk in reports:
            reports[payment.award.pk].payments.append(payment)
    for line in lines.filter(entry__kind=Entry.Kind.REFUND).select_related("entry__earmark"):
        if line.node_id and line.node_id in visible and (earmark := line.entry.earmark) and earmark.award_id:
            report = reports[earmark.award_id]
            report.payments.append(_refund(line, line.node_id, report))
    return list(reports.values())


def _refund(line: Line, project_id: int, report: AwardReport) -> Payment:
    award, entry, gpu_seconds = report.award, line.entry, -line.gpu_seconds
    day = day_of_refund(entry.period, entry.at_s)
    paid = (payment for payment in report.payments if payment.model_id)
    price = award_price(paid, award.pk, project_id, Month.containing(day))
    cost_milli = None if price is None else round(gpu_seconds * price)
    drawn = gpu_seconds * award.price_milli // HOUR_S if award.price_milli else gpu_seconds * 1000
    day = min(max(day, award.first_day), award.last_day)
    return Payment(day, project_id, "", 0, entry.earmark, 0, gpu_seconds * 1000, cost_milli, drawn)


def _grouped(paid: Iterable[Payment], key: Callable[[Payment], Any]) -> dict[Any, list[Payment]]:
    groups = defaultdict(list)
    for payment in paid:
        groups[key(payment)].append(payment)
    return groups
