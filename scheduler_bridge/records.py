"""What a file or a scheduler says about nodes and jobs, before it is stored. Times are Unix seconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from engine.cluster import Spot

# Joins a node to one of its models or MIG profiles, and a waiting array to one of its tasks.
PART_OF = "#"
ARRAY_REST = "_*"  # Ends the id of the record that stands for an array's waiting tasks, as in `900_*`.


class Absence(StrEnum):
    """What will bring back a node that is not up."""

    UNTIL_RESUMED = "until_resumed"  # Someone has to resume or uncordon it.
    UNTIL_SOUND = "until_sound"  # The scheduler takes it back once it answers, or its maintenance is over.
    SWITCHED_OFF = "switched_off"  # It has not failed. The scheduler starts it when a job needs it.


class JobState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    TIMEOUT = "timeout"
    PREEMPTED = "preempted"
    REQUEUED = "requeued"
    NODE_FAILED = "node_failed"
    LOST = "lost"  # It left a live cluster, and no record of its end has come.


class Holding(NamedTuple):
    """Cards of one model. A MIG profile is already folded in: two `a100_3g.20gb` are 6/7 of an `a100`."""

    model: str  # Empty where the record names none; the node or partition then does.
    parts: int  # `engine.units.CARD` to a card.
    shards: int = 0  # Slurm shards, whose size only the node knows.


@dataclass(frozen=True, slots=True, kw_only=True)
class Needs:
    """What a scheduler knows of a live job beyond its cards. The defaults ask for nothing."""

    node_count: int = 0  # 0 is as few as will hold it.
    same_domain: bool = False
    slice_profile: str = ""  # The MIG profile, such as `3g.20gb`, where its holdings are such slices.
    vendor: str = ""
    min_card_memory_gib: int = 0
    cpus_per_node: int = 0
    memory_gib_per_node: int = 0
    barred_nodes: Sequence[str] = ()  # A list, as in JSON. The scheduler would not put it on these.
    unstoppable: bool = False  # It runs, and the backend may not or cannot stop it.
    begun_s: int = 0  # When its work could begin, if that was after it got its cards.
    copies: int = 1  # A waiting array stands for this many tasks, each with the record's holdings.
    wants_unfunded: bool = False
    unfundable: bool = False  # It runs unfunded, and cannot be funded where it is.
    checkpoints: bool = False
    requeueable: bool = True
    held: bool = False
    awaits_dependency: bool = False
    scheduler_reason: str = ""  # As the scheduler words it.
    scheduler_blocks: bool = False  # That reason is its own rule, not just a full cluster.


@dataclass(slots=True, kw_only=True)
class JobRecord:
    """One run of a job, or a job that has not started."""

    job_id: str  # As users know it: `123`, `123_4`, `123+1`.
    account: str
    holdings: tuple[Holding, ...]  # What the run held, or what a job that never started asked for.
    submit_s: int
    state: JobState
    start_s: int | None = None
    end_s: int | None = None
    seen_until_s: int | None = None  # For a run with no end: the last moment it is known to have been running.
    suspended_s: int = 0
    user: str = ""
    name: str = ""
    job_class: str = ""  # An `engine.jobs.JobClass`; empty if not stated.
    models: tuple[str, ...] = ()  # The models it would accept, where it names several.
    nodes: tuple[str, ...] = ()
    partition: str = ""
    time_limit_s: int | None = None
    min_runtime_s: int | None = None
    priority: int = 0
    duration_s: int | None = None  # For replays, in place of a start and an end.
    # Only a live cluster gives the rest.
    needs: Needs | None = None
    spots: tuple[Spot, ...] = ()  # By node name. Without them, the cards are taken to lie evenly on `nodes`.
    funding: tuple[tuple[int, bool], ...] = ()  # (since, funded) steps of a new run. Without them it is funded.
    idle_since_s: int | None = None
    takes_turns: bool = False
    # Each run has its own `submit_s`, so a stored run that began after it is this one, though with an earlier start.
    # Slurm moves a start to when the nodes have booted.
    start_may_move: bool = False


class Cards(NamedTuple):
    """A node's cards of one model."""

    model: str
    gpus: int
    slices: Mapping[str, int]


@dataclass(slots=True, kw_only=True)
class NodeRecord:
    name: str
    gpus: int  # Whole cards.
    model: str  # Of several, the most numerous.
    slices: Mapping[str, int] = field(default_factory=dict)  # MIG profile, such as `3g.20gb`, to how many.
    mix: Sequence[Cards] = ()  # Only with several models: its cards and slices again, in the cards' order.
    shards: int = 0
    memory_per_card_gib: int | None = None
    domain: str = ""
    partitions: tuple[str, ...] = ()
    cpus: int | None = None
    memory_gib: int | None = None
    state: str = "up"  # up, draining or down.
    reason: str = ""  # Why it is not up, in the scheduler's words.
    absence: str = ""  # An `Absence`, where the scheduler tells.
    degraded_cards: tuple[int, ...] = ()
    cordoned_cards: tuple[int, ...] = ()  # Kept from new work by gpufolio itself.

    @property
    def by_model(self) -> Sequence[Cards]:
        return self.mix or [Cards(self.model, self.gpus, self.slices)]


def storable(text: str) -> str:
    """Others' text may hold a NUL or half a surrogate pair, and PostgreSQL stores neither."""
    return text.encode(errors="replace").decode().replace("\0", "")
