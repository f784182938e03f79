"""A likely time with its range, from the times that several futures gave."""

from collections.abc import Collection, Mapping, Sequence
from math import inf
from typing import NamedTuple

from engine.units import MINUTE_S

GRAIN_S = 15 * MINUTE_S  # The simulator reviews its queue this often.


class Reach(NamedTuple):
    at_s: int  # When the job started, or how far the future was followed.
    started: bool


class StartEstimate(NamedTuple):
    """A time of None lies after `horizon_s`."""

    earliest_s: int | None
    likely_s: int | None
    latest_s: int | None
    horizon_s: int

    def around(self, planned_s: int) -> "StartEstimate":
        """The plan gives the likely start. The futures, which know of arrivals and preemptions, give the range."""
        return StartEstimate(
            min(planned_s, self.earliest_s or planned_s),
            planned_s,
            self.latest_s and max(planned_s, self.latest_s),
            max(planned_s, self.horizon_s),
        )

    def later_by(self, seconds: int) -> "StartEstimate":
        earliest_s, likely_s, latest_s = (at_s and at_s + seconds for at_s in self[:3])
        return StartEstimate(earliest_s, likely_s, latest_s, self.horizon_s + seconds)

    def not_before(self, now_s: int) -> "StartEstimate":
        earliest_s, likely_s, latest_s = (at_s and max(at_s, now_s) for at_s in self[:3])
        return StartEstimate(earliest_s, likely_s, latest_s, self.horizon_s)

    def is_sooner_than(self, other: "StartEstimate") -> bool:
        """Clearly so: its likely start comes before the other's range, and its range ends by the other's start."""
        if self.likely_s is None or self.latest_s is None:
            return False
        clear_by_s = (other.earliest_s or other.horizon_s) - GRAIN_S
        return self.likely_s <= clear_by_s and self.latest_s <= (other.likely_s or other.horizon_s)


def estimate_of(reaches: Sequence[Reach], horizon_s: int) -> StartEstimate:
    """The median, between the least and the greatest. Of nine futures, a tenth lies between those 8 times in 10."""
    horizon_s = min([at_s for at_s, started in reaches if not started], default=horizon_s)
    starts = sorted([at_s for at_s, started in reaches if started and at_s <= horizon_s])
    middle = len(reaches) // 2
    return StartEstimate(
        starts[0] if starts else None,
        starts[middle] if middle < len(starts) else None,
        starts[-1] if len(starts) == len(reaches) else None,
        horizon_s,
    )


def newcomer_start(
    by_model: Mapping[str, Mapping[int, StartEstimate]], cards: int, models: Collection[str]
) -> StartEstimate | None:
    """That of the next size up, on the quickest of these models, or of all. None if none has so many cards."""
    wanted = {model.casefold() for model in models}
    found = [
        by_size[min(larger)]
        for model, by_size in by_model.items()
        if (not wanted or model.casefold() in wanted) and (larger := [size for size in by_size if size >= cards])
    ]
    return min(found, key=lambda e: (e.likely_s or inf, e.earliest_s or inf, e.latest_s or inf), default=None)
