"""A simulator whose jobs overflow onto rented nodes once they have waited too long."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import replace
from math import ceil

from engine.jobs import Job
from engine.policy import Policy
from engine.scheduling.machines import Holder
from engine.simulation.replay import Outcome, RunRecord
from engine.simulation.scenario import Rental, Scenario
from engine.simulation.simulator import Simulator
from engine.units import HOUR_S


class Renting(Simulator):
    def __init__(self, scenario: Scenario, rental: Rental, policy: Policy) -> None:
        super().__init__(scenario, policy)
        self.rental = rental
        self._deadlines: deque[tuple[int, str]] = deque()  # All wait equally long, so these stay in order of time.
        self._due_s: dict[str, int] = {}  # By job, the deadline of its latest wait.

    def next_time_s(self) -> int:
        deadlines, time_s = self._deadlines, super().next_time_s()
        while deadlines and deadlines[0][0] < time_s:
            if deadlines[0][1] in self.state.waiting:
                return deadlines[0][0]
            deadlines.popleft()
        return time_s

    def move_to(self, now_s: int) -> bool:
        review = super().move_to(now_s)
        while self._deadlines and self._deadlines[0][0] <= now_s:
            self._overflow(self._deadlines.popleft()[1])
        return review

    def _submit(self, job: Job) -> None:
        super()._submit(job)
        self._start_waiting(job)

    def _end_run(self, holder: Holder, outcome: Outcome) -> None:
        super()._end_run(holder, outcome)
        self._start_waiting(holder.entry.job)

    def _start_waiting(self, job: Job) -> None:
        if job.id in self.state.waiting and job.request in self.rental.requests:
            self._due_s[job.id] = due_s = self.now_s + self.rental.after_s
            self._deadlines.append((due_s, job.id))

    def _overflow(self, job_id: str) -> None:
        """It keeps its place in line and its reservation. One that is promised cards is about to start anyway."""
        state = self.state
        entry = state.waiting.get(job_id)
        if entry is None or job_id in state.promises or self._due_s.get(job_id) != self.now_s:
            return
        del self._due_s[job_id]
        self._accrue(entry.account)
        reservation = state.reservations.get(job_id)
        state.withdraw(job_id)
        state.submit(replace(entry.job, request=self.rental.requests[entry.job.request]))
        if reservation:
            state.reservations[job_id] = reservation


def rented_card_s(scenario: Scenario, runs: Iterable[RunRecord]) -> int:
    """A node is paid for whole, in whole hours, from when a run starts on it until an hour ends with none."""
    spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for run in runs:
        for spot in run.spots:
            spans[spot.node_id].append((run.start_s, run.end_s))
    card_s = 0
    for node in scenario.nodes:
        if scenario.rental and node.id in scenario.rental.node_ids:
            paid_until_s = 0
            for start_s, end_s in sorted(spans[node.id]):
                from_s = max(start_s, paid_until_s)
                paid_until_s = min(scenario.until_s, from_s + HOUR_S * ceil(max(0, end_s - from_s) / HOUR_S))
                card_s += node.cards * (paid_until_s - from_s)
    return card_s
