"""What gpufolio made or changed in Slurm, and must put back. It is stored in `ControlState.backend_state`."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field, fields, replace
from hashlib import sha256
from typing import Any, NamedTuple, Self, TypedDict

from engine.units import DAY_S
from scheduler_bridge import gres
from scheduler_bridge.backends.slurm.facts import ROOT, Site, SlurmJob
from scheduler_bridge.job_values import time_limit_s
from scheduler_bridge.models import Cluster, ControlState

WITHOUT_GPUS_S = 7 * DAY_S  # Slurm's default half-life of usage.


class Member(NamedTuple):
    """A user's association in an account."""

    user: str
    partition: str = ""

    @property
    def key(self) -> str:
        return f"{self.user} {self.partition}".strip()


class Stop(TypedDict):
    start_s: int  # Which run.
    deadline_s: int
    requeue: bool
    signalled: bool


class Hold(TypedDict):
    begin_s: int  # The job's own begin time.
    until_s: list[int]  # The begin times that were written.


class Refusal(TypedDict):
    """Slurm did not start a job on cards that were kept for it."""

    count: int
    since_s: int
    until_s: int  # Its next try.


class Pools(TypedDict):
    allowed: list[str]
    since_s: int


class PartitionTerms(TypedDict):
    is_default: bool
    default_limit_s: int | None  # What a job that sets no time limit gets.
    longest_s: int | None


def partition_terms_on(cluster: Cluster) -> dict[str, PartitionTerms]:
    """`Notes.partitions`, without reading the rest. Empty for any other kind of cluster."""
    states = ControlState.objects.filter(cluster=cluster)
    return states.values_list("backend_state__partitions", flat=True).first() or {}


@dataclass(slots=True, kw_only=True)
class Notes:
    made_qoses: list[str] = field(default_factory=list)
    # By QOS, each field, TRES and amount. Any other limit there is an admin's.
    written_limits: dict[str, list[list[str | int]]] = field(default_factory=dict)
    preempting_qoses: list[str] = field(default_factory=list)  # The site's own, which were let preempt ours.
    made_reservations: list[str] = field(default_factory=list)
    made_accounts: list[str] = field(default_factory=list)
    made_members: dict[str, list[str]] = field(default_factory=dict)  # By account, each `Member.key`.
    found: dict[str, dict[str, Any]] = field(default_factory=dict)  # By account, each adopted field as it was.
    found_weights: dict[str, int] = field(default_factory=dict)  # By node, as they were.
    # By a job's family.
    former_qos: dict[str, str] = field(default_factory=dict)
    holds: dict[str, Hold] = field(default_factory=dict)
    raised: list[str] = field(default_factory=list)
    admitted: list[str] = field(default_factory=list)  # Ever sent through the gate.
    excluded: dict[str, str] = field(default_factory=dict)  # The key of the nodes that were added to its ExcNodeList.
    starting: dict[str, int] = field(default_factory=dict)  # Since when kept cards have been free for it.
    refusals: dict[str, Refusal] = field(default_factory=dict)
    node_lists: dict[str, list[str]] = field(default_factory=dict)  # Each once, since thousands of jobs may share one.
    is_gate_refused: bool = False  # The last write to the gate was not read back.
    repack_nodes: list[str] = field(default_factory=list)  # Those of a repack's reservation.
    repack_until_s: int = 0  # Its end, once read back.
    # By job.
    tied: list[str] = field(default_factory=list)  # Sent to given nodes by a repack.
    lent: dict[str, int] = field(default_factory=dict)  # When it was admitted to run unfunded, whatever its QOS.
    stops: dict[str, Stop] = field(default_factory=dict)
    claims: dict[str, list[int]] = field(default_factory=dict)  # The deadlines of the preemptions made for it.
    # Accounts that have no budget, and since when. A run that starts on one is free, whatever its QOS.
    spent: dict[str, int] = field(default_factory=dict)
    # Likewise by account, the models that its budget is not good for, and the users who are past their caps.
    spent_models: dict[str, dict[str, int]] = field(default_factory=dict)
    spent_users: dict[str, dict[str, int]] = field(default_factory=dict)
    model_nodes: dict[str, list[str]] = field(default_factory=dict)  # The nodes of each model, while any is spent.
    pools: dict[str, Pools] = field(default_factory=dict)  # By account, for projects that may use only some.
    # When accounting last had all of slurmctld's records: in a reading that was stored, and in any reading.
    settled_s: int = 0
    settling_s: int = 0
    without_gpus: dict[str, int] = field(default_factory=dict)  # By account, when it last had a job without GPUs.
    partitions: dict[str, PartitionTerms] = field(default_factory=dict)  # As last read, for quotes.

    @classmethod
    def of(cls, cluster: Cluster) -> Self:
        stored = ControlState.objects.filter(cluster=cluster).values_list("backend_state", flat=True).first() or {}
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})

    def save(self, cluster: Cluster) -> None:
        ControlState.objects.filter(cluster=cluster).update(backend_state=asdict(self))

    def members_of(self, account: str) -> set[Member]:
        return {Member(*key.split()) for key in self.made_members.get(account, ())}

    def note_work_without_gpus(self, site: Site) -> None:
        recent = {name: at_s for name, at_s in self.without_gpus.items() if at_s > site.at_s - WITHOUT_GPUS_S}
        # A heterogeneous job with a part on GPUs is GPU work.
        with_gpus = {job.id.partition("+")[0] for job in site.queue if job.gpus}
        accounts = {job.account for job in site.queue if job.id.partition("+")[0] not in with_gpus}
        self.without_gpus = recent | dict.fromkeys(accounts - {ROOT}, site.at_s)

    def note_partitions(self, site: Site) -> None:
        self.partitions = {}
        for name, told in site.partitions.items():
            default_s, longest_s = (time_limit_s(told.get(key, "")) for key in ("DefaultTime", "MaxTime"))
            self.partitions[name] = PartitionTerms(
                is_default=told.get("Default") == "YES", default_limit_s=default_s or longest_s, longest_s=longest_s
            )

    def forget_spending(self) -> None:
        self.spent, self.spent_models, self.spent_users, self.model_nodes = {}, {}, {}, {}

    def began_unpaid(self, job: SlurmJob, start_s: int) -> bool:
        """Whether there was nothing to pay with when it started on its nodes."""
        capped_s = self.spent_users.get(job.account, {}).get(job.user, start_s)
        if start_s > min(self.spent.get(job.account, start_s), capped_s):
            return True
        if not (spent := self.spent_models.get(job.account)):
            return False
        models = {model for model, nodes in self.model_nodes.items() if not set(job.nodes).isdisjoint(nodes)}
        models = models & {each.model.casefold() for each in gres.holdings(job.gpus)} or models
        return bool(models) and all(start_s > spent.get(model, start_s) for model in models)

    def holds_back(self, job: SlurmJob, now_s: int) -> bool:
        hold = self.holds.get(job.family)
        return bool(hold and job.begin_s and job.begin_s > now_s and job.begin_s in hold["until_s"])

    def as_submitted(self, job: SlurmJob, site: Site) -> SlurmJob:
        """Without the gate, the exclusions and the place in a repack that gpufolio gave it."""
        if not (job.reservations or job.family in self.excluded or job.id in self.tied):
            return job
        gates, added = {gate.name for gate in site.gates}, self.added_exclusions(job.family)
        return replace(
            job,
            reservations=tuple(name for name in job.reservations if name not in gates),
            excluded_nodes=tuple(name for name in job.excluded_nodes if name not in added),
            required_nodes=() if job.id in self.tied else job.required_nodes,
        )

    def added_exclusions(self, family: str) -> set[str]:
        return set(self.node_lists.get(self.excluded.get(family, ""), ()))

    def note_exclusions(self, family: str, nodes: Collection[str]) -> None:
        self.excluded.pop(family, None)
        if nodes:
            self.excluded[family] = key = sha256(",".join(sorted(nodes)).encode()).hexdigest()[:16]
            self.node_lists[key] = sorted(nodes)

    def is_left_to_slurm(self, job: SlurmJob, now_s: int) -> bool:
        return job.family in self.refusals and self.refusals[job.family]["until_s"] > now_s

    def mark_own_reservations(self, site: Site, prefix: str) -> Site:
        """The prefix alone proves nothing, since an admin or another portal may use it too."""
        made = {*self.made_reservations, *([f"{prefix}-repack"] if self.repack_nodes else [])}
        own = {name for name in made if name.startswith(f"{prefix}-")}
        marked = {name: replace(each, is_own=name in own) for name, each in site.reservations.items()}
        return replace(site, reservations=marked)

    def forget_the_past(self, site: Site) -> None:
        """Slurm reuses job ids, so no note may outlive its job."""
        self.made_reservations = [name for name in self.made_reservations if name in site.reservations]
        self.claims = {key: made for key, made in self.claims.items() if key in site.jobs and site.jobs[key].waits}
        self.stops = {
            key: stop
            for key, stop in self.stops.items()
            if key in site.jobs and site.jobs[key].start_s == stop["start_s"] and stop["signalled"]
        }
        if not site.queue:  # An empty reply may be a fault, and these notes cannot be made again.
            return
        families = {job.family for job in site.queue}
        self.former_qos = {family: qos for family, qos in self.former_qos.items() if family in families}
        self.tied = [key for key in self.tied if key in site.jobs]
        self.raised = [family for family in self.raised if family in families]
        self.admitted = [family for family in self.admitted if family in families]
        self.lent = {key: since_s for key, since_s in self.lent.items() if key.partition("_")[0] in families}
        self._forget_lifted_exclusions(site)
        self.refusals = {family: refusal for family, refusal in self.refusals.items() if family in families}
        for hold in self.holds.values():
            hold["until_s"] = [until_s for until_s in hold["until_s"] if until_s > site.at_s]
        self.holds = {family: hold for family, hold in self.holds.items() if family in families and hold["until_s"]}

    def _forget_lifted_exclusions(self, site: Site) -> None:
        """Its user may exclude the same node later. A run may not show its list, and has it again when requeued."""
        carried: dict[str, set[str]] = {family: set() for family in self.excluded}
        for job in site.queue:
            if job.family in carried:
                carried[job.family].update(job.excluded_nodes if job.waits else self.added_exclusions(job.family))
        for family, nodes in carried.items():
            if not (added := self.added_exclusions(family)) <= nodes:
                self.note_exclusions(family, added & nodes)
        self.node_lists = {key: self.node_lists[key] for key in set(self.excluded.values())}
