"""The accounting that Kubernetes does not keep. It lives in `ControlState.backend_state`, under the loop's lease."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from scheduler_bridge.models import Cluster, ControlState


@dataclass(kw_only=True)
class Declaration:
    """What a job declared. It is fixed while the job runs, whatever its owner edits."""

    name: str
    account: str
    user: str
    submit_s: int
    job_class: str = ""
    min_runtime_s: int | None = None
    time_limit_s: int | None = None
    priority: int = 0
    wants_unfunded: bool = False
    checkpoints: bool = False
    same_domain: bool = False
    requeueable: bool = True
    has_run: bool = False


@dataclass(kw_only=True)
class Seat:
    """The cards that one pod holds."""

    node: str
    model: str
    parts: int
    profile: str = ""
    since_s: int
    pinned_s: int | None = None  # When its pod was released to it, until the scheduler binds that.
    left_s: int | None = None
    left_as: str = ""  # A `JobState`.


@dataclass(kw_only=True)
class Run:
    """Pods that hold cards together. It ends, and the next begins, when the cards that they hold change."""

    workload: str
    start_s: int
    seats: dict[str, Seat]  # By the pod's uid.
    funding: list[Any] | None = None  # [since, funded] if gpufolio started or refunded it; otherwise paid in full.
    was_released: bool = False  # By gpufolio, so its seats are kept for replacement pods.
    is_confirmed: bool = True  # False from before its release until a reading shows that.
    stop_as: str = ""  # The `JobState` that it is being stopped for.
    deadline_s: int = 0
    starting: list[str] = field(default_factory=list)  # The pods that it began with, until a kubelet takes each.
    begun_s: int = 0  # When a kubelet took the last of those.
    is_void: bool = False  # It is what is left of a failed placement, and is free if it is now taken back.

    @property
    def is_funded(self) -> bool:
        return self.funding is None or bool(self.funding[1])


@dataclass(kw_only=True)
class EndedRun:
    """A run that is over, or a job that left while it waited."""

    job_id: str
    state: str
    start_s: int | None
    end_s: int
    cards: list[Any]  # [node, model, parts]
    funding: list[Any] | None = None
    voided_s: int = 0  # When its placement was found to have failed. It then has no length.

    @property
    def free_from_s(self) -> int:
        """A run is known by its start, so the next cannot share it."""
        return self.end_s if self.start_s is None else max(self.end_s, self.start_s + 1)


@dataclass(kw_only=True)
class Backoff:
    """The cluster refused something for a job, which is not tried again for a while."""

    until_s: int
    nodes: list[str] = field(default_factory=list)  # The scheduler would not bind it there.
    stranded: list[str] = field(default_factory=list)  # The uids of the pods that it would not bind.
    start_refusal: str = ""
    stop_refusal: str = ""


@dataclass(kw_only=True)
class Gap:
    """Between these times the pods' history was lost."""

    from_s: int
    to_s: int
    vanished: int  # Running pods that were gone afterwards.


@dataclass(kw_only=True)
class Accounting:
    read_s: int | None = None
    cursor: str = ""  # The version from which the next watch begins.
    listed_version: str = ""
    claims_version: str = ""  # Of the last list of DRA claims.
    manager: str = ""
    terms: dict[str, Declaration] = field(default_factory=dict)  # By job. The fields' names are the stored keys.
    runs: dict[str, Run] = field(default_factory=dict)
    waiting: dict[str, int] = field(default_factory=dict)  # The parts that each asks for.
    endings: list[EndedRun] = field(default_factory=list)  # Kept until the portal has surely stored them.
    closed: dict[str, int] = field(default_factory=dict)  # When each pod whose charge is final was last seen.
    payers: dict[str, str] = field(default_factory=dict)  # The pod that each DRA claim is charged to.
    setbacks: dict[str, Backoff] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    unit_parts: dict[str, dict[str, int]] = field(default_factory=dict)  # The most in one unit, by resource and model.

    @classmethod
    def of(cls, cluster: Cluster) -> Self:
        state = ControlState.objects.filter(cluster=cluster).values_list("backend_state", flat=True).first()
        return cls.from_json(state or {})

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Self:
        accounting = cls(**state)
        accounting.terms = {key: Declaration(**row) for key, row in state.get("terms", {}).items()}
        accounting.runs = {
            key: Run(**row | {"seats": {uid: Seat(**seat) for uid, seat in row["seats"].items()}})
            for key, row in state.get("runs", {}).items()
        }
        accounting.endings = [EndedRun(**row) for row in state.get("endings", ())]
        accounting.setbacks = {key: Backoff(**row) for key, row in state.get("setbacks", {}).items()}
        accounting.gaps = [Gap(**row) for row in state.get("gaps", ())]
        return accounting

    def save(self, cluster: Cluster) -> None:
        ControlState.objects.filter(cluster=cluster).update(backend_state=asdict(self))

    def free_from_s(self, job_id: str) -> int:
        """The earliest start of the job's next run: runs of one job never overlap."""
        return max((e.free_from_s for e in self.endings if e.job_id == job_id and e.start_s is not None), default=0)


def unit_parts_on(cluster: Cluster) -> dict[str, dict[str, int]]:
    """`Accounting.unit_parts`, without reading the rest. Empty for any other kind of cluster."""
    states = ControlState.objects.filter(cluster=cluster)
    return states.values_list("backend_state__unit_parts", flat=True).first() or {}
