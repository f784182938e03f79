"""What a cluster could win back without buying anything. The layer above reads that from the cockpit's summaries."""

from collections.abc import Callable
from datetime import date
from typing import TypedDict

from scheduler_bridge.models import Cluster


class Gain(TypedDict):
    card_hours: float
    cards: float  # That many cards, all the time.


class FreeGains(TypedDict):
    """Upper bounds. None is unknown."""

    idle: Gain | None
    fragmented: Gain | None
    days: float  # Of the period, those that have been summed up.
    measured: float | None  # The share of held time that had telemetry.


UNKNOWN = FreeGains(idle=None, fragmented=None, days=0, measured=None)
Source = Callable[[Cluster, date, date], FreeGains]
_sources: list[Source] = []


def register(source: Source) -> None:
    _sources[:] = [source]


def read(cluster_name: str, first_day: date, last_day: date) -> FreeGains:
    [source] = _sources
    cluster = Cluster.objects.filter(name=cluster_name).first()
    return source(cluster, first_day, last_day) if cluster else UNKNOWN
