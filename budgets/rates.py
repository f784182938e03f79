"""The dated rate card."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from budgets.models import Rate
from budgets.models.hardware import WEIGHT_ONE
from common import clock
from engine.units import CARD, HOUR_S


class ModelRate(NamedTuple):
    weight_milli: int = WEIGHT_ONE
    price_milli: int | None = None

    def gpu_ms(self, part_seconds: int) -> int:
        return (part_seconds * self.weight_milli + CARD // 2) // CARD

    def cost_milli(self, part_seconds: int) -> int | None:
        if self.price_milli is None:
            return None
        return (part_seconds * self.price_milli + CARD * HOUR_S // 2) // (CARD * HOUR_S)


class RateStep(NamedTuple):
    """A rate that holds from a moment until the next step."""

    since_s: int
    weight_milli: int
    price_milli: int | None


def charge_ahead(steps: Sequence[RateStep], parts: int, start_s: int, end_s: int) -> tuple[int, int | None]:
    """What holding these parts will be charged: GPU-milliseconds, and money unless some of the time has no price."""
    gpu_ms, costs = 0, []
    for step, until_s in zip(steps, [*(step.since_s for step in steps[1:]), end_s], strict=True):
        if (seconds := min(end_s, until_s) - max(start_s, step.since_s)) > 0:
            rate = ModelRate(step.weight_milli, step.price_milli)
            gpu_ms += rate.gpu_ms(parts * seconds)
            costs.append(rate.cost_milli(parts * seconds))
    return gpu_ms, None if None in costs else sum(filter(None, costs))


class RateCard:
    """Every rate, read once. A cluster's own rate, once it has begun, goes before the site's.

    A model with neither weighs 1 and has no price. Clusters are given by name, and "" asks for the site's rate.
    """

    def __init__(self) -> None:
        self._days: dict[tuple[str, int], list[date]] = defaultdict(list)
        self._rates: dict[tuple[str, int], list[ModelRate]] = defaultdict(list)
        for rate in Rate.objects.order_by("since"):
            key = rate.cluster.casefold(), rate.model_id
            self._days[key].append(rate.since)
            self._rates[key].append(ModelRate(rate.weight_milli, rate.price_milli))

    def on(self, day: date, cluster: str, model_id: int) -> ModelRate:
        for key in ((cluster.casefold(), model_id), ("", model_id)):
            if begun := bisect_right(self._days.get(key, ()), day):
                return self._rates[key][begun - 1]
        return ModelRate()

    def steps_from(self, day: date, cluster: str, model_id: int) -> list[RateStep]:
        """That day's rate, as if it had always held, and each one that is set for later."""
        days = {later for name in (cluster.casefold(), "") for later in self._days.get((name, model_id), ())}
        steps = [RateStep(clock.midnight_s(d), *self.on(d, cluster, model_id)) for d in sorted(days) if d > day]
        return [RateStep(0, *self.on(day, cluster, model_id)), *steps]

    def changes(self) -> Iterator[tuple[str, int, list[date]]]:
        """Each cluster and model that has rates, with the days on which they may change. The site's come last."""
        for cluster, model_id in sorted(self._days, reverse=True):
            yield cluster, model_id, sorted({*self._days[cluster, model_id], *self._days.get(("", model_id), ())})

    def gpu_ms(self, cluster: str, model_id: int, parts: int, start_s: int, end_s: int) -> int:
        """The charge for holding these parts for this time, at each day's weight."""
        days = clock.split_by_day(start_s, end_s)
        return sum(self.on(day, cluster, model_id).gpu_ms(parts * seconds) for day, seconds in days)

    def weights_on(self, day: date, cluster: str) -> dict[int, int]:
        """By model, where it is not 1."""
        return {key: rate.weight_milli for key, rate in self._all_on(day, cluster) if rate.weight_milli != WEIGHT_ONE}

    def prices_on(self, day: date, cluster: str) -> dict[int, int]:
        return {key: rate.price_milli for key, rate in self._all_on(day, cluster) if rate.price_milli is not None}

    def cost(self, day: date, cluster: str, model_id: int | None, part_seconds: float) -> float | None:
        price_milli = self.on(day, cluster, model_id).price_milli if model_id else None
        return None if price_milli is None else price_milli / 1000 * part_seconds / (CARD * HOUR_S)

    def _all_on(self, day: date, cluster: str) -> list[tuple[int, ModelRate]]:
        return [(model_id, self.on(day, cluster, model_id)) for model_id in sorted({key for _, key in self._days})]
