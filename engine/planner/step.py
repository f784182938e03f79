"""The `planner` policy. The contract says whose turn it is; the plan says which job takes it, and where."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from engine.actions import Cause
from engine.day_plan import DayPlan
from engine.planner.search import OutOfTime, solve
from engine.planner.survey import Survey
from engine.scheduling.accounts import Account
from engine.scheduling.entries import Entry, by_key
from engine.scheduling.fairshare import FundedPass, serve_first
from engine.scheduling.leftovers import fill_leftovers
from engine.scheduling.machines import FREE
from engine.scheduling.placement import find_free
from engine.scheduling.state import State

SOON = 3  # Free cards are kept for a block that starts within this many slots.

Due = dict[Account, list[tuple[Entry, int]]]  # The jobs planned for now, each with a mask of its machines.


def schedule_planner(state: State, review: bool) -> None:
    """What the plan leaves, and everything if planning runs out of time, goes as under `fairshare`."""
    _pass_on_reservations(state)
    serve_first(state, review)
    due, soon = _plan_next_step(state)
    if due:
        _PlannedPass(state, review, due).run()
    with _free_cards_kept(state, [machines for entry, machines in soon if entry.job.id in state.waiting]):
        FundedPass(state, review and not due).run()
        for planned in due.values():
            for entry, machines in planned:
                if entry.shape.unfunded or (entry.account.borrows and not entry.can_fund(state.now_s)):
                    _start(state, entry, machines, fundable=False)
        fill_leftovers(state)


@contextmanager
def _free_cards_kept(state: State, masks: list[int]) -> Iterator[None]:
    """Hides these machines' free cards, so that no small job breaks up a block that is about to start."""
    usable = {machine: machine.usable for mask in masks for machine in state.hardware.each(mask)}
    for machine in usable:
        machine.usable &= ~machine.free
        state.hardware.reindex(machine)
    yield
    for machine, cards in usable.items():
        machine.usable = cards
        state.hardware.reindex(machine)


def plan_after_cycle(state: State) -> DayPlan | None:
    """The plan once this cycle's actions are made. None if planning runs out of time."""
    survey = Survey(state, state.planned_order)
    effort = 0 if state.planned_order else state.policy.plan_effort
    try:
        return survey.plan(solve(survey.problem, effort, state.out_of_time))
    except OutOfTime:
        return None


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


def _plan_next_step(state: State) -> tuple[Due, list[tuple[Entry, int]]]:
    due: Due = defaultdict(list)
    soon: list[tuple[Entry, int]] = []
    state.planned_order = {}
    if (state.out_of_time and state.out_of_time()) or not _has_a_choice(state):
        return due, soon
    survey = Survey(state)
    try:
        solution = solve(survey.problem, state.policy.plan_effort, state.out_of_time)
    except OutOfTime:
        return due, soon
    for entry, block in zip(survey.entries, solution, strict=True):
        if block:
            state.planned_order[entry] = block.start
            place = entry, sum(machines for machines, _ in block.machines)
            if not block.start:
                due[entry.account].append(place)
            elif block.start <= SOON and state.forecasts.services:
                soon.append(place)
    return due, soon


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
