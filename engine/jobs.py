"""Jobs that wait, and runs that hold cards."""

from dataclasses import dataclass
from enum import StrEnum

from engine.cluster import Request, Spot


class JobClass(StrEnum):
    TRAINING = "training"  # Always holds whole cards.
    BATCH = "batch"
    QUANTIZATION = "quantization"  # Scheduled as batch work is, with run-time forecasts of its own.
    DEBUG = "debug"
    INTERACTIVE = "interactive"
    SERVING = "serving"


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """What a policy may know of a job. Its true duration is not here."""

    id: str
    project_id: str  # An id that is not in the tree, such as "", is Unassigned and runs unfunded.
    request: Request
    submit_s: int
    job_class: JobClass = JobClass.BATCH
    user: str = ""  # Empty if unknown.
    priority: int = 0  # Higher goes first, inside its own project only.
    min_runtime_s: int | None = None  # None: the policy's default.
    time_limit_s: int | None = None
    wants_unfunded: bool = False
    unfundable: bool = False  # It runs unfunded, and the backend cannot fund it where it is.
    checkpoints: bool = False  # Such a job loses less, so it is preempted ahead of its equals.
    requeueable: bool = True  # If not, preemption ends it.
    unstoppable: bool = False  # The backend cannot stop its run, so it is never preempted.
    held: bool = False
    awaits_dependency: bool = False
    scheduler_reason: str = ""  # Set only if the real scheduler blocks the job for a reason of its own.


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """A job while it holds cards."""

    job: Job
    spots: tuple[Spot, ...]
    started_at_s: int
    funded: bool
    funded_at_s: int | None = None  # When its protection began, if later than its start.
    idle_since_s: int | None = None  # None if busy or unknown.
    takes_turns: bool = False  # Copied from its `Start`.


def priority_weight(priority: int) -> float:
    """How much a job counts beside one of priority 0 in the same project. Always above zero."""
    return 1 + priority if priority >= 0 else 1 / (1 - priority)
