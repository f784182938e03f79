"""The runs behind a figure, each with only the hours that fall inside the figure's filters."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from typing import Any

from django.db.models import Case, F, FloatField, Func, OuterRef, Q, QuerySet, Subquery, Sum, Value, When
from django.db.models.functions import Cast, Greatest, Least

from budgets.models import DailyUsage, ProjectUsage, QuarterUsage, Segment
from budgets.models.hardware import WEIGHT_ONE
from budgets.quarters import Quarter
from budgets.rates import RateCard
from common import clock
from common.database import InList
from engine.units import CARD, HOUR_S
from scheduler_bridge.models import Run
from scheduler_bridge.spans import last_end_s

ALL_TIME = (0, 2**62)


@dataclass(frozen=True)
class Selection:
    projects: Q
    details: Q = field(default_factory=Q)  # A filter on the other columns that segments share with summed usage.
    quarter: Quarter | None = None
    day: date | None = None

    @cached_property
    def start_s(self) -> int:
        return clock.midnight_s(self.day) if self.day else self.quarter.start_s if self.quarter else ALL_TIME[0]

    @cached_property
    def end_s(self) -> int:
        if self.day:
            return clock.midnight_s(self.day + timedelta(days=1))
        return self.quarter.end_s if self.quarter else ALL_TIME[1]

    def totals(self) -> dict[str, float]:
        return {
            "card_hours": sum(int(row[1]) for row in self._by_project) / (CARD * HOUR_S),
            "gpu_hours": sum(int(row[2]) for row in self._by_project) / (1000 * HOUR_S),
        }

    @cached_property
    def inside(self) -> QuerySet[Segment]:
        """Naming the projects and the last end changes no match, and lets an index find them."""
        project_ids = InList(row[0] for row in self._by_project)
        segments = Segment.objects.filter(self.details, project__in=project_ids)
        if self.end_s < ALL_TIME[1] and (last_s := last_end_s(self.end_s)):
            segments = segments.filter(end_s__lte=last_s)
        return segments.filter(end_s__gt=self.start_s, start_s__lt=self.end_s)

    def runs(self, keys: QuerySet[Segment, Any] | InList) -> QuerySet[Run]:
        """By the `run_id` of some of the segments inside."""
        # The filters apply by primary key, or SQLite would scan a project's segments once for every run.
        inside = Segment.objects.filter(self.projects, self.details, end_s__gt=self.start_s, start_s__lt=self.end_s)
        own = Segment.objects.filter(run_id=OuterRef("pk"))
        matching = own.alias(matches=Subquery(inside.filter(pk=OuterRef("pk")).values("pk"))).filter(
            matches__isnull=False
        )
        per_run = matching.values("run_id")
        return Run.objects.filter(pk__in=keys).annotate(
            card_hours=Subquery(per_run.annotate(total=Sum(self._card_hours(self.start_s))).values("total")),
            gpu_hours=Subquery(per_run.annotate(total=Sum(self._gpu_hours)).values("total")),
            charged_to=Subquery(matching.order_by("-start_s").values("project_id")[:1]),
        )

    @cached_property
    def _by_project(self) -> list[tuple[int, int, int]]:
        usage: QuerySet[Any] = QuarterUsage.objects.all() if self.details else ProjectUsage.objects.all()
        if self.day:
            usage = DailyUsage.objects.filter(day=self.day)
        elif self.quarter:
            usage = usage.filter(period=str(self.quarter))
        by_project = usage.filter(self.projects, self.details).values_list("project_id")
        return list(by_project.annotate(Sum("part_seconds"), Sum("charged_ms")))

    def _card_hours(self, since_s: int) -> Any:
        seconds = Greatest(Least("end_s", Value(self.end_s)) - Greatest("start_s", Value(since_s)), Value(0))
        return Cast(F("parts") * seconds, FloatField()) / float(CARD * HOUR_S)

    @cached_property
    def _gpu_hours(self) -> Any:
        """Weight 1 throughout, and each change of weight added from its day on."""
        rates, raw, weighted = RateCard(), self._card_hours(self.start_s), []
        for cluster, model_id, days in rates.changes():
            steps: Counter[int] = Counter()
            for day in days:
                if (since_s := max(self.start_s, clock.midnight_s(day))) < self.end_s:
                    steps[since_s] += rates.on(day, cluster, model_id).weight_milli - WEIGHT_ONE - steps.total()
            added = (self._card_hours(since_s) * (step / WEIGHT_ONE) for since_s, step in steps.items())
            place = Q(cluster__iexact=cluster) if cluster else Q()
            weighted.append(When(place, model_id=model_id, then=_added(raw, *added)))
        return Case(When(funded=False, then=0.0), *weighted, default=raw, output_field=FloatField())


def _added(*terms: Any) -> Func:
    """A flat sum. Chained `+` nests brackets, of which SQLite takes only so many."""
    return Func(*terms, template="(%(expressions)s)", arg_joiner=" + ", output_field=FloatField())
