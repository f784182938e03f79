"""What is to be quoted."""

from dataclasses import dataclass, field

from common.errors import Refused
from engine.units import CARD, HOUR_S

MOST_GPUS = MOST_JOBS = 1_000_000
MOST_HOURS = 366 * 24


@dataclass(frozen=True, slots=True, kw_only=True)
class Work:
    """So many like jobs. An empty field asks for nothing."""

    gpus: float | None  # For each job: cards, or slices where the model names a MIG profile.
    hours: float | None
    count: int = 1
    model: str = ""  # As a request writes it. Any of several, if they are joined by "|".
    cluster: str = ""
    name: str = ""
    account: str = ""
    scheduler: str = ""  # The backend for which it was written.
    resource: str = ""  # What Kubernetes calls its GPUs.
    partitions: tuple[str, ...] = ()
    has_default_limit: bool = False  # Without `hours`, its partition gives it a time limit.
    qos: str = ""
    nodes: int = 0
    whole_nodes: bool = False  # It holds every GPU of its nodes, however few it asks for.
    at_once: int = 0  # The most jobs that may run together.
    job_class: str = ""
    unfunded: bool = False
    requeueable: bool = True

    @property
    def duration_s(self) -> int:
        return max(1, round((self.hours or 0) * HOUR_S))

    @property
    def types(self) -> list[str]:
        return [name.strip() for name in self.model.split("|") if name.strip()]

    def check(self) -> None:
        whose = f" for {self.name}" if self.name else ""
        if self.gpus is None:
            raise Refused(f"Say how many GPUs each job takes{whose}.", field="gpus")
        if self.hours is None:
            raise Refused(f"No time limit is set{whose}, so say how many hours each job runs.", field="hours")
        if not 1 / CARD <= self.gpus <= MOST_GPUS or (self.gpus > 1 and self.gpus % 1 and not self.resource):
            raise Refused(f"GPUs must be a part of one card, or a whole number up to {MOST_GPUS:,}.", field="gpus")
        if not 0 < self.hours <= MOST_HOURS:
            raise Refused(f"Hours must be above 0, and at most {MOST_HOURS:,}.", field="hours")
        if not 1 <= self.count <= MOST_JOBS:
            raise Refused(f"The count of jobs must be from 1 to {MOST_JOBS:,}.", field="count")


@dataclass
class Script:
    """What a file asks for."""

    works: list[Work] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What in it was not used, or could not be known.
