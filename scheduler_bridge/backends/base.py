"""What the control loop asks of a backend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol, runtime_checkable

from engine.actions import ActionKind
from engine.decision import Decision
from engine.memory import Promise
from engine.policy import Policy
from engine.repacking.steering import Orders
from engine.snapshot import Snapshot
from scheduler_bridge.records import JobRecord, NodeRecord
from scheduler_bridge.state.price_list import PriceList

ORDER_RULE = "Order by share"  # Every backend has it, and it is also judged by its outcome.
MODELS_RULE = "Budgets for a model"  # A rule only where a grant names one.


class BackendUnavailable(Exception):
    """The cluster could not be read whole, or could not be reached. The message is shown to operators."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """A whole cluster at one moment."""

    at_s: int  # When the reading began.
    nodes: Sequence[NodeRecord]
    jobs: Sequence[JobRecord]  # All that wait or run, and every run or job that ended since the time asked for.
    details: Any = None  # The backend's own, for its `plan`.


@dataclass(frozen=True, slots=True, kw_only=True)
class Situation:
    """All that a plan may draw on. In the snapshot, jobs and nodes have the scheduler's ids, projects their keys."""

    reading: Reading
    snapshot: Snapshot
    decision: Decision
    policy: Policy
    repack: Orders | None = None  # Its actions are in the decision too.


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """One write to a cluster, as plain data. Make those that carry out an engine action with `change_for`."""

    kind: str  # An `ActionKind`, or a word of the backend's own.
    text: str  # What is done, for people.
    reason: str
    job_id: str = ""
    group: str = ""  # Changes of one group are made in one cycle, or left together.
    data: Mapping[str, Any] = field(default_factory=dict)  # JSON. For an engine action, its fields.
    rule: str = ""  # This rule of the plan counts as enforced only once the change is read back.


@dataclass(frozen=True, slots=True)
class Outcome:
    done: bool  # True only if reading back showed the change.
    detail: str = ""


class Enforcement(StrEnum):
    ENFORCED = "enforced"  # Confirmed by reading back, in `enforce` mode.
    NOT_ENFORCED = "not enforced"
    SCHEDULER = "scheduler decides"  # The backend cannot carry the rule out.


@dataclass(frozen=True, slots=True)
class RuleStatus:
    rule: str
    status: Enforcement
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Plan:
    changes: Sequence[Change]  # The most urgent first: the cap cuts from the end.
    rules: Sequence[RuleStatus] = ()
    # Cards that the changes keep for jobs which the scheduler has yet to start. The next decision leaves them theirs.
    promises: Sequence[Promise] = ()


class Backend(Protocol):
    """Made anew for each cycle, from a `Cluster`. Only `apply` may write to the cluster.

    One that can follow `Situation.repack` says so with `carries_out_repacks = True`.
    """

    @property
    def supported_actions(self) -> frozenset[ActionKind]: ...

    @property
    def cordons_single_cards(self) -> bool: ...

    def snapshot(self, since_s: int | None) -> Reading:
        """Read the whole cluster, or raise BackendUnavailable. Never return a part of it."""

    def plan(self, situation: Situation) -> Plan:
        """The changes that would bring the cluster in line with the decision. Nothing, if it is in line."""

    def plan_release(self, reading: Reading) -> Sequence[Change]:
        """The changes that put back all that gpufolio made or adopted."""

    def apply(self, changes: Sequence[Change]) -> list[Outcome]:
        """Return one outcome per change, read back from the scheduler. Safe to repeat."""

    def took_effect(self, change: Change, reading: Reading) -> bool:
        """Whether a change that a crash left unconfirmed shows in a later reading."""


@runtime_checkable
class KeepsDeadlines(Protocol):
    """For a backend whose cluster does not itself stop a warned run when its grace time is over."""

    def plan_deadlines(self, policy: Policy) -> Sequence[Change]:
        """Called before the cluster is read, so that a waiting job does not also wait for that."""


@runtime_checkable
class Watches(Protocol):
    """For a backend whose cluster starts nothing without the loop, so freed cards idle until its next turn."""

    def wait_for_work(self, until_s: float) -> bool:
        """Whether cards came free or a job arrived since the reading that was planned on. Raises BackendUnavailable."""


@runtime_checkable
class SendsHeartbeats(Protocol):
    """For a backend whose cluster stops waiting for gpufolio when it hears nothing."""

    def heartbeat(self, policy: Policy) -> None:
        """Called after each cycle that enforced without trouble. It may write, and raise BackendUnavailable."""


@runtime_checkable
class PostsPrices(Protocol):
    """For a backend whose scheduler can tell a submitter what a job costs."""

    @property
    def wants_prices(self) -> bool: ...

    def post_prices(self, prices: PriceList, reading: Reading) -> None:
        """Called at the end of a cycle. Raises BackendUnavailable."""
