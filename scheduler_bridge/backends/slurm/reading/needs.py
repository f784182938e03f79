"""What a live job needs beyond its cards, and whether Slurm itself keeps it waiting."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from scheduler_bridge.backends.slurm.connection import OwnQoses
from scheduler_bridge.backends.slurm.declarations import declared_by
from scheduler_bridge.backends.slurm.facts import COMPLETING, Site, SlurmJob
from scheduler_bridge.backends.slurm.notes import Notes
from scheduler_bridge.backends.slurm.reading.eligibility import Eligibility
from scheduler_bridge.gres import split_type
from scheduler_bridge.records import Needs, NodeRecord

# Reasons that only say that the cluster is full or sick, or that `Needs` has a field for.
_NOT_SLURMS_RULE = (
    "None", "Priority", "Resources", "ReqNodeNotAvail", "Nodes required", "NodeDown", "BeginTime", "JobHeld",
    "Dependency", "JobArrayTaskLimit", "SchedDefer", "Cleaning", "Prolog",
)  # fmt: skip


class NeedsReader:
    def __init__(self, site: Site, nodes: Sequence[NodeRecord], notes: Notes, qoses: OwnQoses) -> None:
        self.site, self.notes, self.qoses = site, notes, qoses
        self._nodes = {node.name: node for node in nodes}
        self._models = {node.model for node in nodes}
        self._eligibility = Eligibility(site.nodes)
        self._running = Counter(job.family for job in site.queue if job.runs)
        self._in_qos = {(job.user, job.qos) for job in site.queue if job.runs}
        self._counts_memory = "MEMORY" in site.setting("SelectTypeParameters").upper()
        self._kinds = cache(self._kinds_on)

    def needs(self, job: SlurmJob) -> Needs:
        block = "" if job.runs else self._block(job)
        nodes = max(1, job.node_count)
        return Needs(
            node_count=nodes if nodes > 1 else 0,
            same_domain=job.one_switch,
            slice_profile=self._profile(job),
            cpus_per_node=job.cpus // nodes,
            memory_gib_per_node=job.memory_mib // 1024 // nodes if self._counts_memory else 0,
            copies=sum(map(len, job.tasks)) or 1,
            # A run's QOS cannot change, so one that began borrowed can never be protected.
            wants_unfunded=job.qos == self.qoses.free or (job.runs and job.qos == self.qoses.borrowed),
            checkpoints=bool(declared_by(job.comment).checkpoint_signal),
            requeueable=job.requeueable,
            held=job.is_held,
            awaits_dependency=job.waits and job.reason.startswith("Dependency"),
            scheduler_reason=block or ("" if job.runs or job.reason == "None" else job.reason[:200]),
            scheduler_blocks=bool(block),
        )

    def models(self, job: SlurmJob) -> tuple[str, ...]:
        """Where a waiting job names no model, but its constraint or nodes leave only some."""
        if job.runs or any(resource.type for resource in job.gpus) or not (job.constraint or job.required_nodes):
            return ()
        models = self._kinds(self._eligibility.nodes(job))[0]
        return tuple(sorted(models)) if models < self._models else ()

    def _block(self, job: SlurmJob) -> str:
        if job.state == COMPLETING:
            return "Completing"
        if job.is_held or self.notes.holds_back(job, self.site.at_s):
            return ""
        if (job.begin_s or 0) > self.site.at_s + 1:
            return "BeginTime"
        if job.task_limit and self._running[job.family] >= job.task_limit:
            return f"JobArrayTaskLimit, {job.task_limit} at a time"
        if job.qos in (self.qoses.debug, self.qoses.interactive) and job.reason.startswith("QOSMax"):
            # On a full cluster Slurm may name the limit on GPUs, though the user holds none.
            return "QOSMaxJobsPerUserLimit" if (job.user, job.qos) in self._in_qos else ""
        return "" if job.reason.startswith(_NOT_SLURMS_RULE) else job.reason[:200]

    def _profile(self, job: SlurmJob) -> str:
        profiles = {split_type(each.type)[1] for each in job.gpus if each.kind == "gpu" and each.type}
        profiles = profiles or self._kinds(frozenset(job.nodes) if job.runs else self._eligibility.nodes(job))[1]
        return next(iter(profiles)) if len(profiles) == 1 else ""

    def _kinds_on(self, names: frozenset[str]) -> tuple[set[str], set[str]]:
        """The models and the MIG profiles of these nodes, with "" for whole cards."""
        nodes = [self._nodes[name] for name in names if name in self._nodes]
        profiles = {profile for node in nodes for profile in (*node.slices, *([""] if node.gpus else []))}
        return {node.model for node in nodes}, profiles
