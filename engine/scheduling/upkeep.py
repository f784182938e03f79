"""The steps of a cycle that look after runs and promises, before anything new is placed."""

from engine.actions import ActionKind, Cause, End, SetFunding
from engine.jobs import JobClass
from engine.scheduling.entries import by_line
from engine.scheduling.eviction import preempt
from engine.scheduling.machines import PROTECTED, Holder
from engine.scheduling.placement import load_beside, sharers
from engine.scheduling.state import State
from engine.units import CARD


def keep_promises(state: State) -> None:
    for _, promise in sorted(state.promises.items()):
        machines = [machine for machine, _ in promise.places]
        if any(cards & ~machine.usable for machine, cards in promise.places):
            state.break_promise(promise)
        elif _is_clear(promise):
            state.start(promise.entry, promise.places, promise.funded, Cause.PROMISE)
        elif state.now_s > promise.started_at_s + state.policy.promise_timeout_s:
            state.break_promise(promise)
        elif not any(holder.deadline_s is not None for machine in machines for holder in machine.holders):
            state.break_promise(promise)
            # A run slipped onto the cards. A large job's turn stays due, or it would wait out new protections.
            slipped = (run for machine, cards in promise.places for run in sharers(machine, cards))
            if promise.funded and promise.entry.shape.cards > 1 and all(run.level != PROTECTED for run in slipped):
                state.reservations[promise.entry.job.id] = (promise.mask, state.now_s)


def empty_cordoned_nodes(state: State) -> None:
    for node_id in state.health.emptying:
        for holder in sorted(state.hardware.by_id[node_id].holders, key=_by_job):
            if holder.level != PROTECTED and holder.deadline_s is None and state.preemptions_left > 0:
                preempt(state, holder, None, Cause.SICK, state.policy.grace_s)


def end_lane_runs(state: State) -> None:
    if ActionKind.END not in state.supported:
        return
    policy, now_s = state.policy, state.now_s
    for holder in sorted(state.lane_runs, key=_by_job):
        session = holder.entry.job.job_class == JobClass.INTERACTIVE
        if session and holder.idle_since_s is not None and now_s >= holder.idle_since_s + policy.interactive_idle_s:
            cause = Cause.IDLE
        elif now_s >= holder.started_at_s + holder.entry.lane_limit_s:
            cause = Cause.OVERLONG
        else:
            continue
        state.give_notice(holder, now_s + policy.lane_grace_s)
        state.actions.append(End(job_id=holder.entry.job.id, deadline_s=now_s + policy.lane_grace_s, cause=cause))


def update_funding(state: State) -> None:
    if ActionKind.SET_FUNDING not in state.supported:
        return
    now_s = state.now_s
    if spent := [account for account in state.unprotected_runs.accounts if account.balance <= 0 or account.members]:
        runs = (run for account in spent for run in state.unprotected_runs.of(account) if run.entry.is_spent)
        for holder in sorted(runs, key=_by_job):
            if not holder.entry.always_charged:
                _set_funding(state, holder, False, Cause.BUDGET_SPENT)
    able = [account for account in state.unfunded_runs.accounts if account.balance > 0 and account.can_fund(now_s)]
    allowed: dict[object, int] = {}  # The machines on which like runs may be protected, until one of them is.

    def may_protect(holder: Holder) -> bool:
        entry = holder.entry
        kind = entry.shape, entry.hold_s, not entry.lane, entry.serving_cap
        if kind not in allowed:
            clear = state.clear_of_serving(entry) if entry.lane else state.protectable(entry)
            allowed[kind] = clear & state.unreserved(now_s + entry.hold_s)
        return holder.mask & allowed[kind] == holder.mask and holder.started_at_s < now_s

    for account in sorted(able, key=by_line):
        for holder in sorted(filter(may_protect, state.unfunded_runs.of(account)), key=_by_job):
            if holder.entry.can_fund(now_s) and may_protect(holder):
                _set_funding(state, holder, True, Cause.BUDGET_AVAILABLE)
                allowed.clear()


def _set_funding(state: State, holder: Holder, funded: bool, cause: Cause) -> None:
    state.set_funding(holder, funded)
    state.actions.append(SetFunding(job_id=holder.entry.job.id, funded=funded, cause=cause))


def _is_clear(promise: Holder) -> bool:
    shape = promise.entry.shape
    for machine, cards in promise.places:
        beside = sum(load_beside(holder, shape) for holder in sharers(machine, cards) if holder is not promise)
        if beside + (shape.slice_parts or CARD) > CARD:
            return False
        request = shape.request
        if (request.cpus_per_node and machine.cpus < 0) or (request.memory_gib_per_node and machine.memory_gib < 0):
            return False
    return True


def _by_job(holder: Holder) -> tuple[int, int, int, str]:
    return holder.entry.key
