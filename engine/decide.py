"""One scheduling cycle."""

from collections.abc import Callable, Iterator
from functools import cache

from engine.cycle import run_cycle
from engine.decision import Decision, LaneReserve, Waiting
from engine.planner.step import plan_after_cycle
from engine.policy import Policy, PolicyName
from engine.scheduling.entries import Entry
from engine.scheduling.explain import Explainer
from engine.scheduling.loading import load
from engine.scheduling.machines import UNPROTECTED
from engine.scheduling.order import is_funded, queue_order, would_pay
from engine.scheduling.state import State
from engine.snapshot import Snapshot


def decide(
    snapshot: Snapshot, policy: Policy, *, review: bool = True, out_of_time: Callable[[], bool] | None = None
) -> Decision:
    """Return what to do now, and why each other job waits. The same input gives the same decision.

    Without `review` no reservation is made, and only a job submitted this second may preempt on its project's claim.
    The simulator takes such quick steps between reviews; a live loop has no need of them.
    The planner asks `out_of_time` as it goes, and on a yes leaves the decision to `fairshare`.
    """
    state = load(snapshot, policy)
    state.out_of_time = out_of_time
    choosing = [entry for entry in state.waiting.values() if len(entry.options) > 1 and policy.keeps_contract]
    actions = run_cycle(state, review)
    memory = state.memory()
    expected = {promise.job_id: promise.expected_start_s for promise in memory.promises}
    expected |= {reservation.job_id: reservation.expected_start_s for reservation in memory.reservations}
    line = queue_order(state)
    explainer = Explainer(state, line, actions)
    queue = tuple(
        Waiting(
            job_id=entry.job.id,
            funded=is_funded(state, entry),
            reasons=explainer.reasons(entry),
            expected_start_s=expected.get(entry.job.id),
            ready=entry.ready,
        )
        for entry in line
    )
    return Decision(
        actions=tuple(actions),
        queue=queue,
        memory=memory,
        over_cordon_cap=tuple(state.health.over_cap),
        lane_reserves=tuple(_lane_reserves(state)) if policy.keeps_contract else (),
        day_plan=plan_after_cycle(state) if policy.name == PolicyName.PLANNER else None,
        unpaid_nodes=dict(_unpaid_nodes(state, choosing)),
    )


def _unpaid_nodes(state: State, entries: list[Entry]) -> Iterator[tuple[str, frozenset[str]]]:
    ids_of = cache(lambda mask: frozenset(machine.node.id for machine in state.hardware.each(mask)))
    for entry in entries:
        placed = state.running.get(entry.job.id) or state.promises.get(entry.job.id)
        paid = [o for o in entry.options if (placed and placed.entry is o) or would_pay(state, o)]
        if 0 < len(paid) < len(entry.options):
            yield entry.job.id, ids_of(sum(option.shape.mask for option in entry.options if option not in paid))


def _lane_reserves(state: State) -> Iterator[LaneReserve]:
    for zone in state.hardware.zones:
        machines = [machine for machine in state.hardware.each(zone.mask) if machine.usable]
        if cards := state.policy.lane_cards(sum(machine.usable.bit_count() for machine in machines)):
            yield LaneReserve(cards=cards, unprotected_cards={m.node.id: m.room[UNPROTECTED] for m in machines})
