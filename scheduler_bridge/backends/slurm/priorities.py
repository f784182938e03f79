"""Order is written as SiteFactor, in steps so large that Slurm's own factors cannot span one.

A job's level can then be read from its priority alone, with no further call.
"""

import re

from scheduler_bridge.backends.slurm.facts import Site, SlurmJob

MAX_SITE_FACTOR = 2_000_000_000
FEWEST_LEVELS = 10
_WEIGHTS = ("Age", "Assoc", "FairShare", "JobSize", "Partition", "QOS")


def step_of(site: Site) -> int:
    weights = sum(int(site.setting(f"PriorityWeight{name}") or 0) for name in _WEIGHTS)
    weights += sum(abs(int(number)) for number in re.findall(r"=(-?\d+)", site.setting("PriorityWeightTRES")))
    return max(10_000, 10 ** len(str(weights)))


def levels_of(site: Site) -> int:
    return MAX_SITE_FACTOR // step_of(site)


def level_of(job: SlurmJob, step: int) -> int:
    return max(0, job.priority + job.nice) // step if job.priority > 1 else 0
