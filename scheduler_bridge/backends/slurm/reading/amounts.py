"""What a job holds or asks for, from the several places where Slurm may say it."""

import re
from collections.abc import Iterable

from scheduler_bridge.gres import Resource, parse_gres, parse_tres

_MIB = {"K": 1 / 1024, "M": 1, "": 1, "G": 1024, "T": 1024**2, "P": 1024**3}


def gpus_of(tres: str, requests: Iterable[tuple[str, int]] = ()) -> tuple[Resource, ...]:
    """TRES has only what the site tracks. Else the first request with GPUs counts, times its nodes or tasks."""
    tracked = tuple(resource for resource in parse_tres(tres) if resource.amount)
    if any(resource.type for resource in tracked):
        return tracked
    for text, times in requests:
        asked = tuple(each._replace(amount=each.amount * max(1, times)) for each in parse_gres(text) if each.amount)
        if asked:
            return tracked + tuple(each for each in asked if each.type) if tracked else asked
    return tracked


def memory_mib(tres: str) -> int:
    match = re.search(r"(?:^|,)mem=([\d.]+)([KMGTP]?)", tres)
    return int(float(match[1]) * _MIB[match[2]]) if match else 0
