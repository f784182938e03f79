"""Which days each cluster should have a summary of, and what each rests on."""

from collections.abc import Iterator
from datetime import date
from functools import cached_property
from typing import NamedTuple

from django.db.models import Max, Min

from budgets.models import Segment
from budgets.rates import RateCard
from common import clock
from common.database import once_a_read
from dashboards.summaries.sheets import FORMAT
from scheduler_bridge.models import Cluster
from scheduler_bridge.spans import known_span

FIRST_DAY, LAST_DAY = date(2000, 1, 1).toordinal(), date(2099, 12, 31).toordinal()
BLOCK_DAYS = (4, 16, 64)  # A block's first day has a number that is a multiple of its length.


class Day(NamedTuple):
    number: int
    start_s: int  # The part that the cluster's records cover. It may be empty.
    end_s: int
    basis: str


def day_at(at_s: int) -> int:
    return clock.moment(at_s).toordinal()


def midnight_s(day: int) -> int:
    return clock.midnight_s(date.fromordinal(day))


def days_between(since_s: int, until_s: int) -> range:
    """Both included."""
    since_s, until_s = max(since_s, midnight_s(FIRST_DAY)), min(until_s, midnight_s(LAST_DAY))
    return range(day_at(since_s), day_at(until_s) + 1) if since_s <= until_s else range(0)


class Calendar:
    def __init__(self, cluster: Cluster, rates: RateCard) -> None:
        self.cluster, self.rates = cluster, rates
        self.span = known_span(cluster)

    @cached_property
    def numbers(self) -> range:
        """Jobs that still run may reach out of the span, and are charged there."""
        if self.span is None:
            return range(0)
        first_s = self.cluster.jobs.aggregate(first=Min("submit_s"))["first"]
        return days_between(min(first_s or self.span[0], self.span[0]), max(self._counted_s or 0, self.span[1]))

    @cached_property
    def _counted_s(self) -> int | None:
        growing = Segment.objects.filter(is_open=True, cluster=self.cluster.name)
        return growing.aggregate(last=Max("end_s"))["last"]

    def grows_on(self, day: Day) -> bool:
        """Whether runs with no end on record add to the day as the clock goes on."""
        return self._counted_s is not None and day.number >= day_at(self._counted_s)

    @cached_property
    def ever_installed(self) -> list[int]:
        return sorted({model_id for model_id, *_ in self.cluster.nodes.kinds()})

    @cached_property
    def installed(self) -> list[int]:
        return sorted({model_id for model_id, *_ in self.cluster.nodes.present().kinds()})

    def days(self, first: int = FIRST_DAY, last: int = LAST_DAY) -> Iterator[Day]:
        first_s, last_s = self.span or (0, 0)
        same = f"{FORMAT} {self.installed} {self.ever_installed}"
        for number in range(max(first, self.numbers.start), min(last + 1, self.numbers.stop)):
            day, began_s = date.fromordinal(number), midnight_s(number)
            start_s = max(first_s, began_s)
            end_s = max(start_s, min(last_s, midnight_s(number + 1)))
            prices = self.rates.prices_on(day, self.cluster.name)
            yield Day(number, start_s, end_s, f"{same} {began_s} {start_s} {end_s} {prices}")


@once_a_read
def calendar_of(cluster: Cluster) -> Calendar:
    return Calendar(cluster, RateCard())
