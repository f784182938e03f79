"""One turn of the control loop. It may be killed at any point: the next turn picks up from the database."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from django.conf import settings
from django.db import DataError, transaction

from budgets.planning.continuing import start_quarter
from common import clock
from common.templatetags.figures import span
from engine.actions import ActionKind, End, Preempt
from engine.decide import decide
from engine.memory import Memory
from engine.policy import PolicyName
from engine.repacking.steering import decide_around
from engine.units import MINUTE_S
from scheduler_bridge.backends import backend_for
from scheduler_bridge.backends.base import (
    Backend,
    BackendUnavailable,
    Change,
    KeepsDeadlines,
    Plan,
    PostsPrices,
    Reading,
    SendsHeartbeats,
    Situation,
    Watches,
)
from scheduler_bridge.backends.wording import change_for
from scheduler_bridge.control import journal
from scheduler_bridge.control.advising import keep_advice
from scheduler_bridge.control.applying import apply_records, within_cap
from scheduler_bridge.control.queue import store_queue
from scheduler_bridge.control.recording import record
from scheduler_bridge.control.rules import rules_as_shown
from scheduler_bridge.control.shares import update_shares
from scheduler_bridge.lease import ClusterLease
from scheduler_bridge.models import ChangeRecord, Cluster, ControlState
from scheduler_bridge.repacks.running import advance_repacks
from scheduler_bridge.state.policy import planning_timer, policy_of
from scheduler_bridge.state.price_list import price_list
from scheduler_bridge.state.snapshots import build_snapshot
from scheduler_bridge.telemetry.reclaiming import with_reclaims

logger = logging.getLogger(__name__)
OVERLAP_S = 10 * MINUTE_S  # Accounting lags behind the scheduler, so each reading looks back past the last.
LONGEST_BACKOFF_S = 5 * MINUTE_S
ADVICE_KEPT = 500


@dataclass(slots=True)
class CycleReport:
    problem: str = ""
    tried: Sequence[ChangeRecord] = ()
    advice: Sequence[Change] = field(default_factory=list)  # Wanted, and not tried.
    watcher: Watches | None = None


def run_cycle(cluster: Cluster, *, accept_shrink: bool = False) -> CycleReport:
    """Raises LeaseHeld if another controller is at work."""
    with ClusterLease(cluster) as lease:
        cluster.refresh_from_db()
        backend = backend_for(cluster)
        try:
            report = _run(cluster, backend, lease, accept_shrink)
        except BackendUnavailable as error:
            report = CycleReport(problem=str(error))
            _back_off(cluster)
        cluster.problem = report.problem
        Cluster.objects.filter(pk=cluster.pk).update(problem=report.problem)
        return report


def read(
    cluster: Cluster, backend: Backend, lease: ClusterLease, *, accept_shrink: bool = False
) -> tuple[Reading, str]:
    """Read and store the cluster. The text is a reason not to act on the reading."""
    reading = backend.snapshot(None if cluster.seen_s is None else cluster.seen_s - OVERLAP_S)
    with transaction.atomic():
        lease.renew()
        try:
            objection = record(cluster, reading, accept_shrink=accept_shrink)
        except (OverflowError, DataError) as error:
            raise BackendUnavailable(f"The scheduler's reply holds a value that cannot be stored: {error}") from error
        ControlState.objects.filter(cluster=cluster).update(failures=0, retry_at_s=0)
    journal.recover(cluster, backend, reading)
    return reading, objection


def _run(cluster: Cluster, backend: Backend, lease: ClusterLease, accept_shrink: bool) -> CycleReport:
    policy, enforcing = policy_of(cluster), cluster.is_enforced
    overdue: list[ChangeRecord] = []
    if enforcing and isinstance(backend, KeepsDeadlines):
        overdue = journal.announce(cluster, backend.plan_deadlines(policy)[: cluster.max_changes])
        apply_records(backend, lease, overdue, lambda: _switched_off(cluster))
    reading, objection = read(cluster, backend, lease, accept_shrink=accept_shrink)
    if objection:
        return CycleReport(problem=objection, tried=overdue)
    start_quarter()
    snapshot = replace(
        build_snapshot(cluster),
        supported_actions=backend.supported_actions,
        cordons_single_cards=backend.cordons_single_cards,
    )
    repack = advance_repacks(cluster, snapshot, policy, lease)
    late = planning_timer(policy)
    decision = decide_around(repack, snapshot, policy, late) if repack else decide(snapshot, policy, out_of_time=late)
    decision = with_reclaims(cluster, snapshot, decision, policy)
    plan = backend.plan(Situation(reading=reading, snapshot=snapshot, decision=decision, policy=policy, repack=repack))

    chosen, left = within_cap(plan.changes, cluster.max_changes - len(overdue) if enforcing else 0)
    advice = [] if cluster.mode == Cluster.Mode.OBSERVE else left
    chosen_stops = {change.job_id for change in chosen if change.kind in journal.STOPS}
    unmade = [change_for(a) for a in decision.actions if isinstance(a, Preempt | End) and a.job_id not in chosen_stops]
    memory = journal.without(decision.memory, unmade)
    if enforcing:
        memory = replace(memory, promises=(*memory.promises, *plan.promises))
    with transaction.atomic():
        lease.renew()
        store_queue(cluster, decision, reading.at_s)
        _store_plan(cluster, plan, advice, memory)
        if cluster.mode == Cluster.Mode.ADVISE:
            keep_advice(cluster, snapshot, advice)
        records = journal.announce(cluster, chosen)

    problem = apply_records(backend, lease, records, lambda: _objection(cluster, reading))
    if enforcing and not problem and isinstance(backend, SendsHeartbeats) and not _objection(cluster, reading):
        backend.heartbeat(policy)
    if any(change.rule for change in chosen):
        ControlState.objects.filter(cluster=cluster).update(rules=rules_as_shown(cluster, plan, records))
    if (
        any(record.status == ChangeRecord.Status.DONE for record in records)
        and ActionKind.START in backend.supported_actions
    ):
        read(cluster, backend, lease)  # So that what was started shows, and is charged, at once.
        update_shares(reading.at_s, policy, {})
    else:
        update_shares(reading.at_s, policy, {cluster.pk: snapshot})
    _post_prices(cluster, backend, reading, enforcing)
    if enforcing and left:
        problem = problem or f"The cap of {cluster.max_changes:,} changes a cycle held back {len(left):,} more."
    if decision.over_cordon_cap:
        problem = problem or f"The cap on cordons leaves sick nodes open: {', '.join(decision.over_cordon_cap[:10])}."
    if policy.name == PolicyName.PLANNER and decision.day_plan is None:
        problem = problem or f"Looking ahead took over {span(policy.plan_timeout_s)}, so fairshare decided this cycle."
    watcher = backend if enforcing and isinstance(backend, Watches) else None
    return CycleReport(problem, [*overdue, *records], advice, watcher)


def _post_prices(cluster: Cluster, backend: Backend, reading: Reading, enforcing: bool) -> None:
    """It is a courtesy to submitters, so its failure neither stops a cycle nor puts the next one off."""
    if isinstance(backend, PostsPrices) and backend.wants_prices:
        try:
            backend.post_prices(price_list(cluster, is_enforced=enforcing), reading)
        except BackendUnavailable as error:
            logger.warning("Those who submit to %s get no new balances: %s", cluster, error)
        except Exception:
            logger.exception("Those who submit to %s get no new balances", cluster)


def _store_plan(cluster: Cluster, plan: Plan, advice: Sequence[Change], memory: Memory) -> None:
    ControlState.objects.filter(cluster=cluster).update(
        memory=memory.to_json(),
        rules=rules_as_shown(cluster, plan, ()),
        advice=[{"kind": c.kind, "text": c.text, "reason": c.reason} for c in advice[:ADVICE_KEPT]],
    )


def _switched_off(cluster: Cluster) -> str:
    enforcing = Cluster.objects.filter(pk=cluster.pk, mode=Cluster.Mode.ENFORCE, paused=False).exists()
    return "" if enforcing else "The cluster was paused, or left enforce mode."


def _objection(cluster: Cluster, reading: Reading) -> str:
    if reason := _switched_off(cluster):
        return reason
    if (age_s := clock.now_s() - reading.at_s) > cluster.max_age_s:
        return f"The reading is {span(age_s)} old, and only one under {span(cluster.max_age_s)} is acted on."
    return ""


def _back_off(cluster: Cluster) -> None:
    state = ControlState.objects.get(cluster=cluster)
    wait_s = min(LONGEST_BACKOFF_S, settings.CYCLE_S * (2 ** min(state.failures, 10) - 1))
    state.failures, state.retry_at_s = state.failures + 1, int(time.time()) + wait_s
    state.save(update_fields=["failures", "retry_at_s"])
