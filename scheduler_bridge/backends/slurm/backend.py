from collections.abc import Sequence

from django.conf import settings

from common import clock
from engine.actions import ActionKind
from engine.policy import Policy
from engine.units import HOUR_S, MINUTE_S
from scheduler_bridge.backends.base import BackendUnavailable, Change, Outcome, Plan, Reading, Situation
from scheduler_bridge.backends.slurm.connection import Connection
from scheduler_bridge.backends.slurm.facts import Site
from scheduler_bridge.backends.slurm.notes import Notes
from scheduler_bridge.backends.slurm.pilot import Scope, within_pilot
from scheduler_bridge.backends.slurm.planning.admission import note_refusals
from scheduler_bridge.backends.slurm.planning.context import Context, limited_pools
from scheduler_bridge.backends.slurm.planning.deadlines import deadline_changes, due_stops
from scheduler_bridge.backends.slurm.planning.gate import Gate
from scheduler_bridge.backends.slurm.planning.planner import plan_changes
from scheduler_bridge.backends.slurm.planning.release import release_changes
from scheduler_bridge.backends.slurm.planning.spending import note_spending
from scheduler_bridge.backends.slurm.reading.command_reader import CommandReader
from scheduler_bridge.backends.slurm.reading.survey import survey, understood
from scheduler_bridge.backends.slurm.reading.whole import reading_of
from scheduler_bridge.backends.slurm.submit_hook import write_hook_file
from scheduler_bridge.backends.slurm.users import learn_users
from scheduler_bridge.backends.slurm.writing.writer import Writer
from scheduler_bridge.models import Cluster
from scheduler_bridge.state.price_list import PriceList

SETTLING_S = 10 * MINUTE_S


class SlurmBackend:
    supported_actions = frozenset(ActionKind) - {ActionKind.START}
    cordons_single_cards = False
    carries_out_repacks = True

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.connection = Connection.from_json(cluster.connection)
        self._site: Site | None = None

    def snapshot(self, since_s: int | None) -> Reading:
        notes = Notes.of(self.cluster)
        if notes.settling_s <= (self.cluster.seen_s or 0):
            notes.settled_s = notes.settling_s
        since_s = clock.now_s() - HOUR_S if since_s is None else since_s
        # After an outage of slurmdbd its records come late, so look back to when none was missing.
        site = survey(self.connection, min(since_s, notes.settled_s - SETTLING_S) if notes.settled_s else since_s)
        site = notes.mark_own_reservations(site, self.connection.qos_prefix)
        if not site.accounting_backlog:
            notes.settling_s = site.at_s
        if not self._is_enforcing:
            notes.pools, notes.starting, notes.refusals = {}, {}, {}
            notes.forget_spending()
        notes.forget_the_past(site)
        notes.note_work_without_gpus(site)
        notes.note_partitions(site)
        with understood():
            reading = reading_of(site, notes, self.connection.qoses)
        notes.save(self.cluster)
        learn_users(self.cluster, site)
        self._site = site
        return within_pilot(reading, Scope(self.connection, site))

    def plan(self, situation: Situation) -> Plan:
        notes = Notes.of(self.cluster)
        context = Context(self.cluster, self.connection, notes, situation)
        gate = Gate(context)
        if self._is_enforcing and context.site.is_admin:
            note_refusals(context, gate)
            notes.pools = limited_pools(context)
            note_spending(context)
            notes.save(self.cluster)
        return plan_changes(context, gate)

    def plan_deadlines(self, policy: Policy) -> Sequence[Change]:
        due = due_stops(Notes.of(self.cluster), clock.now_s(), policy)
        if not due:
            return []
        with understood():
            jobs = CommandReader(self.connection).queue({key.partition("_")[0] for key in due})
        return list(deadline_changes(due, jobs))

    def plan_release(self, reading: Reading) -> Sequence[Change]:
        return release_changes(reading.details, Notes.of(self.cluster), self.connection.qoses)

    def apply(self, changes: Sequence[Change]) -> list[Outcome]:
        with understood():
            return Writer(self.cluster, self.connection).apply(changes, self._site)

    def took_effect(self, change: Change, reading: Reading) -> bool:
        return Writer(self.cluster, self.connection).took_effect(change, reading.details)

    @property
    def wants_prices(self) -> bool:
        return bool(settings.HOOK_DIR)

    def post_prices(self, prices: PriceList, reading: Reading) -> None:
        try:
            write_hook_file(prices, reading, self.connection)
        except OSError as error:
            raise BackendUnavailable(f"{settings.HOOK_DIR} cannot be written: {error.strerror}.") from error

    @property
    def _is_enforcing(self) -> bool:
        return self.cluster.is_enforced
