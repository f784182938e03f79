"""The gate: one Slurm reservation over the nodes that the engine keeps. Only admitted jobs start there.

Order alone cannot keep a node, since Slurm fills free cards at once with whatever fits. The gate ends by itself unless
the loop renews it, so a portal that dies holds nothing for long.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from django.conf import settings

from engine.actions import Cause, Start
from engine.cluster import Spot
from engine.decision import LaneReserve
from engine.memory import Promise
from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.slurm.facts import SlurmJob, SlurmReservation
from scheduler_bridge.backends.slurm.kinds import Kind, Rule
from scheduler_bridge.backends.slurm.planning.claims import slurm_can_preempt, would_start
from scheduler_bridge.backends.slurm.planning.context import Context, machines
from scheduler_bridge.backends.slurm.planning.funding import asked_qos, may_move
from scheduler_bridge.backends.slurm.planning.headroom import serving_windows
from scheduler_bridge.backends.slurm.programs import is_plain

LAPSE_CYCLES, SHORTEST_LAPSE_S = 10, 20
NOT_AVAILABLE = "The nodes are in another reservation, or shared with work outside a pilot, so they are not kept."


class Admission(NamedTuple):
    """A job that the engine has start now, or once its victims have left."""

    job: SlurmJob
    spots: tuple[Spot, ...]
    funded: bool
    victims_left: bool
    qos: str

    @property
    def nodes(self) -> frozenset[str]:
        return machines(spot.node_id for spot in self.spots)


class Gate:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.lapse_s = min(context.connection.hold_s, max(SHORTEST_LAPSE_S, LAPSE_CYCLES * settings.CYCLE_S))
        lasting = [each for each in context.site.gates if each.end_s > context.now_s + 1]
        self.made: SlurmReservation | None = max(lasting, key=lambda each: each.end_s, default=None)
        self.name = self.made.name if self.made else f"{context.connection.qos_prefix}-gate-{context.now_s}"
        self._before = frozenset(self.made.nodes if self.made else ())

    @cached_property
    def nodes(self) -> frozenset[str]:
        promises = [each for each in self.context.decision.memory.promises if each.job_id not in self.dropped_claims]
        wanted = {*self._kept, *machines(spot.node_id for promise in promises for spot in promise.spots)}
        for each in self._starting:
            if self._can_pass(each):
                # An open node would go to a funded job first, and an admitted job must find its node still in the gate.
                wanted |= each.nodes if each.qos == self.context.qoses.backfill else each.nodes & self._before
        wanted.difference_update(*(each.nodes for each in self._starting if each.funded and not self._can_pass(each)))
        return self._available & wanted

    @cached_property
    def admissions(self) -> dict[str, Admission]:
        """By the id that Slurm is to know the job by."""
        return {each.job.id: each for each in self._starting if each.nodes & self.nodes and self._can_pass(each)}

    @cached_property
    def shut_out(self) -> list[SlurmJob]:
        """Jobs that the engine would start on its nodes, and that cannot be admitted."""
        return [each.job for each in self._starting if each.nodes & self.nodes and not self._can_pass(each)]

    @cached_property
    def kept_for(self) -> frozenset[str]:
        """The jobs whose nodes it holds, by the engine's ids."""
        decision = self.context.decision
        nodes = {each.job_id: machines(each.node_ids) for each in decision.reservations}
        nodes |= {each.job_id: machines(spot.node_id for spot in each.spots) for each in decision.memory.promises}
        return frozenset(key for key in nodes.keys() - self.dropped_claims if self._holds(nodes[key]))

    @cached_property
    def dropped_claims(self) -> frozenset[str]:
        """Jobs for which the loop preempts nobody: Slurm would not start them, or will make room for them by itself."""
        context = self.context
        return frozenset(
            key
            for key, victims in context.victims.items()
            if not would_start(context, key, is_gated=self._holds(context.placed_on(key)))
            or (slurm_can_preempt(context, key, victims) and self._kept.isdisjoint(context.placed_on(key)))
        )

    @property
    def is_in_the_way_of_repack(self) -> bool:
        """A gate that is in use cannot be deleted, and keeps its nodes for its last seconds."""
        context = self.context
        held = machines(context.repack.held_nodes if context.repack else ())
        in_use = {name for job in context.site.queue if job.is_alive for name in job.reservations}
        ending = (g for g in context.site.gates if g is not self.made or (not self.nodes and g.name in in_use))
        return any(each.end_s >= context.now_s and held.intersection(each.nodes) for each in ending)

    def changes(self) -> Iterator[Change]:
        made, now_s = self.made, self.context.now_s
        rule = Rule.RESERVATIONS if self._reserved else Rule.LANE_RESERVE
        if not self.nodes:
            if made and not made.is_ending(now_s):
                text, reason = f"Remove the reservation {made.name}", "No node is kept for anyone now."
                yield Change(kind=Kind.UNRESERVE, text=text, reason=reason, rule=rule, data={"name": made.name})
            return
        if made and self._before == self.nodes and made.end_s > now_s + self.lapse_s // 2:
            return
        nodes = sorted(self.nodes)
        yield Change(
            kind=Kind.GATE,
            text=f"{'Go on keeping' if self._before == self.nodes else 'Keep'} {', '.join(nodes)} for chosen jobs",
            reason="They are reserved for a large job, being cleared, or hold the fast lane's reserve.",
            rule=rule,
            data={"name": self.name, "nodes": nodes, "end_s": now_s + self.lapse_s},
        )

    @cached_property
    def _starting(self) -> list[Admission]:
        context = self.context
        starts = [each for each in context.decision.actions if isinstance(each, Start) and each.cause != Cause.REPACK]
        # An admitted job that cannot start holds up the others, so one comes only a cycle before its victims leave.
        promises = (each for each in context.decision.memory.promises if each.job_id not in self.dropped_claims)
        due = [each for each in promises if each.expected_start_s <= context.now_s + settings.CYCLE_S]
        placed: list[Start | Promise] = [*starts, *due]
        return [
            Admission(job, each.spots, each.funded, isinstance(each, Start), self._qos(job, each.funded))
            for each in placed
            if (job := context.waiting_task(each.job_id))
        ]

    def _qos(self, job: SlurmJob, funded: bool) -> str:
        context, own = self.context, self.context.qoses
        asked = asked_qos(context, job)
        if funded or asked in (own.debug, own.interactive):
            return asked
        project = context.projects.get(job.account)
        may_be_funded = asked != own.free and project is not None and not project.is_spent
        # Slurm sorts a job behind all that may preempt it, and would keep the cards for those.
        if may_be_funded or self._funded_jobs_wait or job.qos == own.backfill:
            wanted = own.backfill
        else:
            wanted = own.free if asked == own.free else own.borrowed
        return wanted if may_move(context, job, wanted) else job.qos  # It is then unfunded in the portal's books only.

    def _can_pass(self, admission: Admission) -> bool:
        """A job is in one reservation at most, and keeps the site's if it asked for one."""
        return not self.context.as_submitted(admission.job).reservations

    def _holds(self, nodes: frozenset[str]) -> bool:
        """Whether these nodes are kept once they are wanted."""
        return nodes <= self._available and not self.context.notes.is_gate_refused

    @cached_property
    def _funded_jobs_wait(self) -> bool:
        return any(waiting.funded and not job.is_held for job, waiting in self.context.line)

    @cached_property
    def _available(self) -> frozenset[str]:
        """Slurm refuses reservations that overlap, and the others go first."""
        context = self.context
        if "associations" not in context.site.options("AccountingStorageEnforce"):  # No job could be admitted.
            return frozenset()
        span = context.now_s, context.now_s + 2 * self.lapse_s
        others = [each for each in context.site.reservations.values() if each not in context.site.gates]
        taken = {node for each in others if each.overlaps(*span) for node in each.nodes}
        taken.update(node for node, _, start_s, _ in serving_windows(context) if start_s < span[1])
        taken.update(machines(context.repack.held_nodes if context.repack else ()))
        return frozenset(filter(is_plain, context.steered_nodes - taken))

    @cached_property
    def _reserved(self) -> frozenset[str]:
        return machines(node for each in self.context.decision.reservations for node in each.node_ids)

    @cached_property
    def _kept(self) -> frozenset[str]:
        """For large jobs and for the lane."""
        context = self.context
        if not self._reserved <= self._available:
            context.faults.setdefault(Rule.RESERVATIONS, NOT_AVAILABLE)
        lane: set[str] = set()
        for reserve in context.decision.lane_reserves:
            if not (nodes := set(self._lane_nodes(reserve))):
                context.remarks[Rule.LANE_RESERVE] = "Not in every pool, since others have a claim on some nodes."
            lane |= nodes
        if context.decision.lane_reserves and not lane:
            context.faults.setdefault(Rule.LANE_RESERVE, NOT_AVAILABLE)
        if _shuts_out_cpu_job(context, lane):
            context.faults[Rule.LANE_RESERVE] = "A job without GPUs needs its nodes, and goes first."
            lane.clear()
        return self._reserved & self._available | lane

    def _lane_nodes(self, reserve: LaneReserve) -> Iterator[str]:
        """Few nodes that hold the reserve, the same ones while they do. If none has room, one is kept until it has."""
        room = {node: cards for node, cards in reserve.unprotected_cards.items() if node in self._available}
        best_first = sorted(room, key=lambda n: (not room[n], n in self._reserved, n not in self._before, -room[n], n))
        missing = reserve.cards
        for node in best_first:
            if missing <= 0:
                return
            yield node
            missing -= room[node] or self.context.cards_on[node]


def _shuts_out_cpu_job(context: Context, nodes: set[str]) -> bool:
    """Jobs without GPUs are never admitted, so one that cannot fit beside the lane's nodes would wait for ever."""
    jobs = [job for job in context.site.queue if job.waits and not job.gpus and not job.is_held]
    for partition, count, required in {(job.partition, job.node_count, job.required_nodes) for job in jobs}:
        usable = {node.name for node in context.site.nodes if set(partition.split(",")).intersection(node.partitions)}
        if nodes.intersection(required) or len(usable - nodes) < max(1, count) <= len(usable):
            return True
    return False
