"""How far into a quarter usage is known. What lies beyond is unknown, not zero."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

from django.conf import settings
from django.db.models import Max

from budgets.models import Segment
from budgets.quarters import Quarter
from common import clock
from engine.units import DAY_S
from scheduler_bridge.models import Cluster, Run

DEMO_REFRESH_S = 5


@dataclass(frozen=True)
class Horizon:
    quarter: Quarter
    now_s: int
    known_s: int | None  # The site's latest reading or recorded usage.
    refresh_s: int | None  # How often figures change by themselves.

    @classmethod
    def of(cls, quarter: Quarter) -> Self:
        live = list(Cluster.objects.exclude(backend="").values_list("seen_s", flat=True))
        recorded_s = Segment.objects.aggregate(last=Max("end_s"))["last"]
        now_s = clock.now_s()
        if recorded_s and not Run.objects.filter(start_s__gt=now_s).exists():
            # An end in the future is a slip or a plan. Starts in the future are a trace with its own calendar.
            recorded_s = min(recorded_s, now_s)
        known_s = max(filter(None, [recorded_s, *live]), default=None)
        refresh_s = DEMO_REFRESH_S if settings.DEMO else settings.CYCLE_S if live else None
        return cls(quarter, now_s, known_s, refresh_s)

    @cached_property
    def is_over(self) -> bool:
        return max(self.now_s, self.known_s or 0) >= self.quarter.end_s

    @cached_property
    def is_ahead(self) -> bool:
        return max(self.now_s, self.known_s or 0) <= self.quarter.start_s

    @cached_property
    def at_s(self) -> int:
        """The moment of the quarter at which its figures stand, and from which forecasts start."""
        if self.is_over:
            return self.quarter.end_s
        return max(self.quarter.start_s, self.known_s or self.now_s)

    @cached_property
    def day(self) -> date:
        return clock.moment(self.at_s).date()

    @cached_property
    def elapsed(self) -> float:
        return self.quarter.elapsed(self.at_s)

    @cached_property
    def is_stale(self) -> bool:
        due_s = min(self.now_s, self.quarter.end_s)
        return self.known_s is not None and not self.is_ahead and self.known_s < due_s - 2 * DAY_S
