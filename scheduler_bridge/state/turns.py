"""Work on a copy of a large cluster takes seconds. It goes in turns, so that a crowd cannot take every web thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from common.errors import Refused
from scheduler_bridge.models import Cluster
from scheduler_bridge.state.hardware import MAX_COPIES

SMALL = 300  # With no more jobs or nodes than this, a cycle on a copy takes milliseconds.
PLACES = 4  # In each process: one thread works, and the others wait for it.
_places, _turn = threading.BoundedSemaphore(PLACES), threading.Lock()


class NoTurn(Refused):
    code = "throttled"
    status = 429


def is_small(cluster: Cluster) -> bool:
    needs = cluster.jobs.active().values_list("needs", flat=True)
    if needs[SMALL:].exists() or cluster.nodes.present()[SMALL:].exists():
        return False
    return sum(min((its or {}).get("copies", 1), MAX_COPIES) for its in needs) <= SMALL


@contextmanager
def in_turn(cluster: Cluster, jobs: int = 0) -> Iterator[None]:
    """`jobs` is how many the copy has, if they are not today's. A thread must not take a turn within a turn."""
    if jobs <= SMALL and is_small(cluster):
        yield
        return
    if not _places.acquire(blocking=False):
        raise NoTurn("Several requests are working on copies of a large cluster. Ask again in a few seconds.")
    try:
        with _turn:
            yield
    finally:
        _places.release()
