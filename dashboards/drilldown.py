"""The runs behind a figure, each with only the hours that fall inside the figure's filters."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import Case, F, FloatField, Func, OuterRef, QuerySet, Subquery, Sum, Value, When
from django.db.models.functions import Cast, Greatest, Least

from budgets.models import Rate, Segment
from budgets.models.hardware import WEIGHT_ONE
from common import clock
from engine.units import CARD, HOUR_S
from scheduler_bridge.models import Run

ALL_TIME = (0, 2**62)


@dataclass(frozen=True)
class Selection:
    segments: QuerySet[Segment]
    start_s: int
    end_s: int

    def totals(self) -> dict[str, float]:
        return self._inside.aggregate(
            card_hours=Sum(self._card_hours(self.start_s), default=0.0), gpu_hours=Sum(self._gpu_hours, default=0.0)
        )

    def runs(self) -> QuerySet[Run]:
        # The filters apply by primary key, or SQLite would scan a project's segments once for every run.
        own = Segment.objects.filter(run_id=OuterRef("pk"))
        matching = own.alias(matches=Subquery(self._inside.filter(pk=OuterRef("pk")).values("pk"))).filter(
            matches__isnull=False
        )
        per_run = matching.values("run_id")
        return Run.objects.filter(pk__in=self._inside.values("run_id")).annotate(
            card_hours=Subquery(per_run.annotate(total=Sum(self._card_hours(self.start_s))).values("total")),
            gpu_hours=Subquery(per_run.annotate(total=Sum(self._gpu_hours)).values("total")),
            charged_to=Subquery(matching.order_by("-start_s").values("project_id")[:1]),
        )

    @property
    def _inside(self) -> QuerySet[Segment]:
        return self.segments.filter(end_s__gt=self.start_s, start_s__lt=self.end_s)

    def _card_hours(self, since_s: int) -> Any:
        seconds = Greatest(Least("end_s", Value(self.end_s)) - Greatest("start_s", Value(since_s)), Value(0))
        return Cast(F("parts") * seconds, FloatField()) / float(CARD * HOUR_S)

    @cached_property
    def _gpu_hours(self) -> Any:
        """Weight 1 throughout, and each change of weight added from its day on."""
        steps: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        weights: dict[int, int] = defaultdict(lambda: WEIGHT_ONE)
        for rate in Rate.objects.order_by("since"):
            since_s = max(self.start_s, clock.midnight_s(rate.since))
            if since_s < self.end_s:
                steps[rate.model_id][since_s] += rate.weight_milli - weights[rate.model_id]
                weights[rate.model_id] = rate.weight_milli
        raw = self._card_hours(self.start_s)
        weighted = [
            When(model_id=model_id, then=_added(raw, *(self._card_hours(s) * (c / WEIGHT_ONE) for s, c in own.items())))
            for model_id, own in steps.items()
        ]
        return Case(When(funded=False, then=0.0), *weighted, default=raw, output_field=FloatField())


def _added(*terms: Any) -> Func:
    """A flat sum. Chained `+` nests brackets, of which SQLite takes only so many."""
    return Func(*terms, template="(%(expressions)s)", arg_joiner=" + ", output_field=FloatField())
