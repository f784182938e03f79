from collections.abc import Sequence

from engine.actions import ActionKind
from engine.policy import Policy
from scheduler_bridge.backends.base import Change, Outcome, Plan, Reading, Situation
from scheduler_bridge.backends.kubernetes import leases, names
from scheduler_bridge.backends.kubernetes.accounting import Accounting
from scheduler_bridge.backends.kubernetes.connection import Connection
from scheduler_bridge.backends.kubernetes.planning import planner
from scheduler_bridge.backends.kubernetes.price_board import PriceBoard
from scheduler_bridge.backends.kubernetes.reading.survey import Site, survey, understood
from scheduler_bridge.backends.kubernetes.reading.watching import wait_for_work
from scheduler_bridge.backends.kubernetes.reading.whole import reading_of
from scheduler_bridge.backends.kubernetes.writing.effects import shows
from scheduler_bridge.backends.kubernetes.writing.writer import Writer
from scheduler_bridge.models import Cluster
from scheduler_bridge.state.price_list import PriceList


class KubernetesBackend:
    cordons_single_cards = True  # The device plugin withholds a card that it finds sick.

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.connection = Connection.from_json(cluster.connection)
        self._site: Site | None = None
        self._planned_on: Site | None = None

    @property
    def supported_actions(self) -> frozenset[ActionKind]:
        manager = self._site.manager if self._site else Accounting.of(self.cluster).manager
        return frozenset() if manager else frozenset(ActionKind)

    @property
    def carries_out_repacks(self) -> bool:
        return ActionKind.START in self.supported_actions

    def snapshot(self, since_s: int | None) -> Reading:
        accounting = Accounting.of(self.cluster)
        with self.connection.open() as api, understood():
            self._site = survey(api, self.connection, accounting)
            reading = reading_of(self._site, accounting, since_s, enforcing=self.cluster.mode == Cluster.Mode.ENFORCE)
        accounting.save(self.cluster)
        return reading

    def plan(self, situation: Situation) -> Plan:
        self._planned_on = self._site
        return planner.plan(situation, self.connection, self.cluster.max_changes)

    def plan_release(self, reading: Reading) -> Sequence[Change]:
        return list(planner.plan_release(reading.details))

    def apply(self, changes: Sequence[Change]) -> list[Outcome]:
        accounting = Accounting.of(self.cluster)
        with self.connection.open() as api:
            return Writer(api, accounting, lambda: accounting.save(self.cluster)).apply(list(changes))

    def took_effect(self, change: Change, reading: Reading) -> bool:
        return shows(change, reading.details)

    def wait_for_work(self, until_s: float) -> bool:
        if self._planned_on is None or self._planned_on.manager:
            return False
        with self.connection.open() as api, understood():
            return wait_for_work(api, self._planned_on, until_s)

    def heartbeat(self, policy: Policy) -> None:
        """Renew the lease that lets the webhook gate pods, unless nothing would lift the gates if the bridge died."""
        if self._site and self._site.has_watchdog and not self._site.manager:
            told = {names.GRACE: str(policy.grace_s), names.RESOURCES: ",".join(self.connection.resources)}
            with self.connection.open() as api:
                leases.renew(api, names.BRIDGE_LEASE, self.cluster.name, self.connection.lease_s, told)

    @property
    def wants_prices(self) -> bool:
        """Only `enforce` may write to the cluster."""
        return self.cluster.is_enforced and self._site is not None and self._site.has_webhook

    def post_prices(self, prices: PriceList, reading: Reading) -> None:
        told = {names.PRICES: PriceBoard.of(prices, reading.details.site).encoded()}
        with self.connection.open() as api:
            leases.annotate(api, names.BRIDGE_LEASE, told)
