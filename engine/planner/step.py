"""The `planner` policy. The contract says whose turn it is; the plan says which job takes it, and where."""

from collections import defaultdict

from engine.actions import Cause
from engine.day_plan import LEAST_GAIN, DayPlan
from engine.planner.problem import Problem, Slotted, value_of
from engine.planner.search import OutOfTime, solve
from engine.planner.survey import Survey
from engine.scheduling.accounts import Account
from engine.scheduling.entries import Entry, by_key
from engine.scheduling.fairshare import FundedPass, serve_first
from engine.scheduling.leftovers import fill_leftovers
from engine.scheduling.machines import FREE
from engine.scheduling.placement import find_free
from engine.scheduling.state import State

Due = dict[Account, list[tuple[Entry, int]]]  # The jobs planned for now, each with a mask of its machines.


def schedule_planner(state: State, review: bool) -> None:
    """What the plan leaves goes as under `fairshare`. So does everything if it gains nothing or runs out of time."""
    _pass_on_reservations(state)
    serve_first(state, review)
    due = _plan_next_step(state)
    if due:
        _PlannedPass(state, review, due).run()
    FundedPass(state, review and not due).run()
    for planned in due.values():
        for entry, machines in planned:
            if entry.shape.unfunded or (entry.account.borrows and not entry.account.can_fund(state.now_s)):
                _start(state, entry, machines, fundable=False)
    fill_leftovers(state)


def plan_after_cycle(state: State) -> DayPlan | None:
    """The plan once this cycle's actions are made. None if planning runs out of time."""
    survey = Survey(state, state.planned_order)
    try:
        if state.planned_order:
            return survey.plan(solve(survey.problem, 0, state.out_of_time), state.planned_gain)
        return survey.plan(*_better_plan(state, survey.problem))
    except OutOfTime:
        return None


def _better_plan(state: State, problem: Problem) -> tuple[list[Slotted | None], float]:
    """The search's plan if it gains enough, or else that of the contract's order; and the search's gain."""
    in_order = solve(problem, 0, state.out_of_time)
    searched = solve(problem, state.policy.plan_effort, state.out_of_time)
    gain = value_of(searched) / value_of(in_order) - 1 if value_of(in_order) else 0.0
    return searched if gain > LEAST_GAIN else in_order, gain


def _pass_on_reservations(state: State) -> None:
    """A reservation goes to the most valuable job of its project and shape."""
    for job_id in sorted(state.reservations):
        entry = state.reserving(job_id)
        best = state.queue.of(entry.account).get(entry.shape, [entry])[0]
        if not entry.flagship and best.job.priority > entry.job.priority and best.job.id not in state.reservations:
            state.reservations[best.job.id] = state.reservations.pop(job_id)


def _has_a_choice(state: State) -> bool:
    """With no serving to plan around, jobs of one size are best taken in the contract's order."""
    shapes, _ = state.queue.that_may_fit(state.hardware, FREE, state.hardware.everything)
    return len({shape.parts for shape in shapes}) > (0 if state.forecasts.services else 1)


def _plan_next_step(state: State) -> Due:
    due: Due = defaultdict(list)
    state.planned_order = {}
    if (state.out_of_time and state.out_of_time()) or not _has_a_choice(state):
        return due
    survey = Survey(state)
    try:
        solution, state.planned_gain = _better_plan(state, survey.problem)
    except OutOfTime:
        return due
    for entry, block in zip(survey.entries, solution, strict=True):
        if block:
            state.planned_order[entry] = block.start
            if not block.start and state.planned_gain > LEAST_GAIN:
                due[entry.account].append((entry, sum(machines for machines, _ in block.machines)))
    return due


class _PlannedPass(FundedPass):
    """Free cards go only to jobs planned for now. A project's first job keeps its claims on cards that are held."""

    def __init__(self, state: State, review: bool, due: Due) -> None:
        super().__init__(state, review)
        self._due = due

    def serve(self, account: Account) -> bool:
        state, heads = self.state, self.heads(account)
        if not heads:
            return False
        first = min(heads, key=by_key)
        fits = state.hardware.may_fit(first.shape, FREE, state.hardware.everything)
        if not fits and self.serve_first_job(first):
            return True
        planned = [(entry, machines) for entry, machines in self._due.get(account, ()) if entry.can_fund(state.now_s)]
        return any(_start(state, e, machines, fundable=True) for e, machines in planned if not e.shape.unfunded)


def _start(state: State, entry: Entry, machines: int, *, fundable: bool) -> bool:
    job, shape = entry.job, entry.shape
    if job.id not in state.waiting or job.id in state.promises or not entry.account.within_cap(shape.parts):
        return False
    unreserved = state.unreserved(state.now_s + entry.hold_s, job.id) if fundable else machines
    places = find_free(state.hardware, state.placer, shape, machines & unreserved)
    if not places:
        return False
    funded = fundable and all(machine.bit & state.protectable(entry) for machine, _ in places)
    if fundable and not funded and not job.requeueable:
        return False
    state.start(entry, places, funded, Cause.PLANNED if funded or not fundable else Cause.LENT)
    return True
