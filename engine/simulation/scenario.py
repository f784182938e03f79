"""The input of a replay."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from engine.cluster import Node, Request
from engine.grants import Grant as Grant
from engine.jobs import Job, JobClass
from engine.simulation.wear import Wear
from engine.tree import Exemption, TreeNode
from engine.units import MINUTE_S


@dataclass(frozen=True, slots=True, kw_only=True)
class TraceJob:
    """A job with the truth that no policy sees."""

    job: Job
    duration_s: int
    idle_after_s: int | None = None  # An interactive session goes idle this long after it starts.
    gives_up_at_s: int | None = None  # Its owner cancels it then, if it has never started.
    saves_when_preempted: bool = True  # If not, it starts over, unless it has declared that it checkpoints.
    speed: float | None = None  # Of the cards on which it takes `duration_s`. None: it takes that long on any.

    def pace_on(self, node: Node, speeds: Mapping[str, float]) -> float:
        """How many times as fast it runs there. A service or a session lasts for as long as people want it."""
        if self.speed is None or self.job.job_class in (JobClass.SERVING, JobClass.INTERACTIVE):
            return 1
        return speeds.get(node.model, self.speed) / self.speed


@dataclass(frozen=True, slots=True, kw_only=True)
class Rental:
    """Nodes of the scenario that take only jobs which have waited too long."""

    node_ids: frozenset[str]
    after_s: int
    requests: Mapping[Request, Request]  # What a request becomes then. It must itself suit none of those nodes.


@dataclass(frozen=True, slots=True, kw_only=True)
class Failure:
    node_id: str
    starts_at_s: int
    ends_at_s: int
    cards: tuple[int, ...] = ()  # These turn sick. Empty: the whole node goes down.
    kills_runs: bool = True  # If not, the hardware is only reported sick.


@dataclass(frozen=True, slots=True, kw_only=True)
class ServingCurve:
    """A service that scales itself in replicas of one card, on any node."""

    steps: tuple[tuple[int, int], ...]  # From each time on, the cards that it needs. In order of time.
    peak: int | None = None  # What it was sized for, if that was declared beforehand.

    def sized_for(self, until_s: int) -> int:
        """What it holds all day where nothing is lent."""
        seen = (cards for time_s, cards in self.steps if time_s < until_s)
        return max(seen, default=0) if self.peak is None else self.peak


@dataclass(frozen=True, slots=True, kw_only=True)
class Scenario:
    nodes: tuple[Node, ...]
    jobs: tuple[TraceJob, ...]  # Ids are unique.
    tree: tuple[TreeNode, ...]  # Its shape and settings. The amounts come from `grants` and from the replay.
    grants: tuple[Grant, ...]
    until_s: int
    period_starts_s: tuple[int, ...] = ()  # At each, unspent time lapses, and owed and delivered start from zero.
    weights: Mapping[str, int] = field(default_factory=dict)
    speeds: Mapping[str, float] = field(default_factory=dict)  # By model, for jobs that have a `speed`.
    rental: Rental | None = None
    exemptions: tuple[Exemption, ...] = ()
    failures: tuple[Failure, ...] = ()
    serving: ServingCurve | None = None  # Steps before the first job are history, from which forecasts learn.
    history: tuple[TraceJob, ...] = ()  # Jobs that were over before the first one came. Likewise.
    wear: Wear | None = None  # Adds failures that depend on load.
    restart_cost_s: int = 5 * MINUTE_S  # A requeued job holds its cards this long before it makes progress.
    review_s: int = 15 * MINUTE_S  # How often balances are brought up to date and the whole queue is reviewed.
    enforce_limits: bool = False  # End idle sessions, overlong lane jobs and jobs at their time limit.
    approve_serving: bool = True  # A project with serving jobs and no serving exemption gets one without a cap.
    cordons_single_cards: bool = True
