"""What every part of a plan draws on."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import chain, islice
from typing import Any

from budgets.attribution import Attribution
from budgets.models import Account
from engine.actions import Cause, Preempt, Start
from engine.decision import Waiting
from engine.reasons import Reason, ReasonCode
from engine.tree import TreeNode, WhenSpent
from scheduler_bridge.backends.base import Change, Situation
from scheduler_bridge.backends.slurm.connection import Connection
from scheduler_bridge.backends.slurm.facts import ROOT, Association, Site, SlurmJob
from scheduler_bridge.backends.slurm.kinds import Kind, Rule
from scheduler_bridge.backends.slurm.notes import Notes, Pools
from scheduler_bridge.backends.slurm.pilot import Scope
from scheduler_bridge.backends.slurm.planning.qos_limits import SiteLimits
from scheduler_bridge.backends.slurm.programs import is_plain
from scheduler_bridge.backends.slurm.reading.eligibility import Eligibility
from scheduler_bridge.models import Cluster
from scheduler_bridge.records import PART_OF

NEXT_IN_LINE = Reason(code=ReasonCode.SCHEDULER, text="It is next in line.")
_ON_KEPT_CARDS = (Cause.BACKFILL, Cause.LENT)


class Context:
    def __init__(self, cluster: Cluster, connection: Connection, notes: Notes, situation: Situation) -> None:
        self.cluster, self.connection, self.notes = cluster, connection, notes
        self.snapshot, self.decision, self.policy = situation.snapshot, situation.decision, situation.policy
        self.repack = situation.repack
        self.site: Site = situation.reading.details
        self.now_s, self.qoses = self.site.at_s, connection.qoses
        self.scope = Scope(connection, self.site)
        self.tree = {node.id: node for node in self.snapshot.tree}
        self.faults: dict[Rule, str] = {}  # Why a rule is not enforced, whatever is written.
        self._only_of = cache(self._machines_only_of)
        self._outside = cache(self._nodes_outside)
        self.remarks: dict[Rule, str] = {}
        self.left_to_slurm: dict[Rule, str] = {}  # Why, where writing would touch work that is not steered.

    @cached_property
    def projects(self) -> dict[str, TreeNode]:
        """By account, for each that maps to a project now, whether Slurm has it or not."""
        attribution = Attribution()
        keys = {
            name: str(attribution.project_at(pk, self.now_s)) for pk, name in Account.objects.values_list("pk", "key")
        }
        return {name: self.tree[key] for name, key in keys.items() if key in self.tree}

    @cached_property
    def accounts_of(self) -> dict[str, list[str]]:
        """By project, those of its accounts that gpufolio may manage."""
        accounts = defaultdict(list)
        for name, project in self.projects.items():
            if name != ROOT and is_plain(name) and self.scope.has_account(name):
                accounts[project.id].append(name)
        return dict(accounts)

    @cached_property
    def associations(self) -> list[Association]:
        """Those of the mapped accounts, under which a steered job could run."""
        steered = set(filter(self.scope.has_account, self.projects))
        partitions = {"", *self.scope.gpu_partitions}
        return [each for each in self.site.associations if each.account in steered and each.partition in partitions]

    @cached_property
    def site_limits(self) -> SiteLimits:
        return SiteLimits(self.site, self.associations, self.scope.gpu_partitions, self.qoses)

    @cached_property
    def line(self) -> list[tuple[SlurmJob, Waiting]]:
        """The steered GPU jobs that wait, the first in line first. An array stands where its first task does."""
        starts = [
            # Kept cards are lent to it, but its project could pay.
            Waiting(job_id=each.job_id, funded=each.funded or each.cause in _ON_KEPT_CARDS, reasons=(NEXT_IN_LINE,))
            for each in self.decision.actions
            if isinstance(each, Start)
        ]
        firsts: dict[str, Waiting] = {}
        for waiting in (*starts, *self.decision.queue):
            firsts.setdefault(waiting.job_id.partition(PART_OF)[0], waiting)
        jobs = self.site.jobs
        line = [(jobs[key], waiting) for key, waiting in firsts.items() if key in jobs]
        return [(job, waiting) for job, waiting in line if job.waits and self.steers(job)]

    @cached_property
    def blocks(self) -> dict[str, str]:
        """By job, the rule of Slurm's own that keeps it waiting."""
        return {job.id: job.scheduler_reason for job in self.snapshot.waiting if job.scheduler_reason}

    @cached_property
    def victims(self) -> dict[str, list[Preempt]]:
        """By the engine's id of the job that they make room for."""
        found = defaultdict(list)
        for action in self.decision.actions:
            if isinstance(action, Preempt) and action.for_job_id and action.cause != Cause.REPACK:
                found[action.for_job_id].append(action)
        return dict(found)

    @cached_property
    def cards_on(self) -> dict[str, int]:
        return {node.id: node.cards for node in self.snapshot.nodes}

    @cached_property
    def eligibility(self) -> Eligibility:
        return Eligibility(self.site)

    def placed_on(self, task_id: str) -> frozenset[str]:
        return machines(spot.node_id for spot in self.decision.placements.get(task_id, ()))

    def waiting_task(self, task_id: str) -> SlurmJob | None:
        """The steered job that the engine's id stands for. The engine counts an array's waiting tasks from 1."""
        key, _, place = task_id.partition(PART_OF)
        job = self.site.jobs.get(key)
        if job is None or not (job.waits and self.steers(job)):
            return None
        number = next(islice(chain(*job.tasks), int(place or 1) - 1, None), None)
        return job if number is None else job.task(number)

    def as_submitted(self, job: SlurmJob) -> SlurmJob:
        return self.notes.as_submitted(job, self.site)

    def is_in_gate(self, job: SlurmJob) -> bool:
        return any(gate.name in job.reservations for gate in self.site.gates)

    def forbidden_nodes(self, job: SlurmJob) -> frozenset[str]:
        """Those that Slurm could give it, in pools that its project may not use."""
        project = self.projects.get(job.account)
        return self._outside(project.allowed_pools, job.partition) if project and project.allowed_pools else frozenset()

    def _nodes_outside(self, pools: tuple[str, ...], partition: str) -> frozenset[str]:
        partitions = set(partition.split(","))
        outside = (node for node in self.snapshot.nodes if node.pool not in pools)
        return machines(node.id for node in outside if partitions.intersection(node.pool.split(",")))

    def unpaid_nodes(self, job: SlurmJob) -> frozenset[str]:
        """Those that Slurm could give it, of models that its project would not pay for while it would for others."""
        if not (node_ids := self.decision.unpaid_nodes.get(job.id)):
            return frozenset()
        unpaid, own = self._only_of(node_ids), self.as_submitted(job)
        left = self.eligibility.nodes(own) - self.forbidden_nodes(job) - unpaid
        return unpaid if len(left) >= max(1, job.node_count) and unpaid.isdisjoint(job.required_nodes) else frozenset()

    def _machines_only_of(self, node_ids: frozenset[str]) -> frozenset[str]:
        """A node of several models cannot be excluded for one of them."""
        return machines(node_ids) - machines(node.id for node in self.snapshot.nodes if node.id not in node_ids)

    def has_no_pool(self, job: SlurmJob) -> bool:
        """It could start, but not without a node that its project may not use."""
        if not (forbidden := self.forbidden_nodes(job)):
            return False
        usable = self.eligibility.nodes(self.as_submitted(job))
        return len(usable - forbidden) < max(1, job.node_count) or not forbidden.isdisjoint(job.required_nodes)

    def steers(self, job: SlurmJob) -> bool:
        """False for a job outside the pilot, which is never written to."""
        return self.scope.has_job(job)

    @property
    def steered_nodes(self) -> frozenset[str]:
        """The GPU nodes that can be reserved or drained without touching work outside the pilot."""
        return self.scope.nodes

    def stops_when_spent(self, job: SlurmJob) -> bool:
        project = self.projects.get(job.account)
        return project is not None and project.when_spent == WhenSpent.STOP and job.qos != self.qoses.free

    def owns(self, qos: str) -> bool:
        """It made the QOS, or can. One of the same name may be another portal's or cluster's."""
        return qos in self.notes.made_qoses or qos not in self.site.qoses


def machines(node_ids: Iterable[str]) -> frozenset[str]:
    """Slurm's nodes behind the engine's, which has one for each MIG profile."""
    return frozenset(node_id.partition(PART_OF)[0] for node_id in node_ids)


def limited_pools(context: Context) -> dict[str, Pools]:
    """A limit counts from when it was first enforced, so that a new one stops no run."""
    limits = {}
    for name, project in context.projects.items():
        if allowed := sorted(project.allowed_pools):
            known = context.notes.pools.get(name)
            limits[name] = (
                known if known and known["allowed"] == allowed else Pools(allowed=allowed, since_s=context.now_s)
            )
    return limits


def job_update(kind: Kind, job: SlurmJob, text: str, reason: str, rule: str = "", **fields: Any) -> Change:
    """`fields` have scontrol's names. A StartTime of 0 is now."""
    return Change(kind=kind, text=text, reason=reason, job_id=job.id, rule=rule, data=fields)
