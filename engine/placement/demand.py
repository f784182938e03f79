"""What a job needs of one node, and how often a site asks for each such shape."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from engine.jobs import Job, JobClass
from engine.units import CARD

MAX_SHAPES = 1_000


class Demand(NamedTuple):
    """CPU and memory are in any unit, so long as the nodes use the same."""

    cards: int
    parts: int  # Of each card. Less than `CARD` only for one card.
    cpu: float = 0
    memory: float = 0
    models: tuple[str, ...] = ()  # Empty: any.
    joins: bool = False  # It may only join a card that is already shared.


Mix = tuple[tuple[Demand, int], ...]  # Each shape with its count.


def demand_of(job: Job) -> Demand:
    request = job.request
    parts = CARD if job.job_class == JobClass.TRAINING else min(request.parts, CARD)
    cards = -(-request.cards // max(1, request.nodes))
    return Demand(cards, parts, request.cpus_per_node, request.memory_gib_per_node, request.models)


def mix_of(demands: Iterable[Demand] | Counter[Demand]) -> Mix:
    """The commonest shapes, in an order that tells nothing of the order of arrival."""
    return tuple(sorted(Counter(demands).items(), key=lambda item: (-item[1], item[0]))[:MAX_SHAPES])


def per_node(mix: Mix, largest: int) -> Mix:
    """A job that spans nodes counts as several that each take a whole one."""
    return tuple(
        (demand._replace(cards=largest), count * demand.cards // largest)
        if demand.cards > largest > 0
        else (demand, count)
        for demand, count in mix
    )
