"""A simulated cluster that jumps from one event to the next.

It keeps the scheduler's working state between steps, and rebuilds it from a snapshot whenever grants, health or
exemptions change. `snapshot()` gives what a live loop would see, on which `decide` takes the same actions.
"""

from collections import defaultdict
from dataclasses import replace
from heapq import heappop, heappush
from itertools import count
from math import ceil

from engine.actions import Action, ActionKind, Cordon, End, Preempt, SetFunding, Start
from engine.cycle import run_cycle
from engine.jobs import Job, Run
from engine.placement.demand import demand_of, mix_of
from engine.policy import Policy, PolicyName
from engine.protection import protection_s
from engine.scheduling.accounts import Account
from engine.scheduling.entries import FOREVER_S
from engine.scheduling.loading import load
from engine.scheduling.machines import Holder
from engine.scheduling.model_accounts import as_node
from engine.scheduling.placement import sharers
from engine.simulation.book import Book
from engine.simulation.books import Books, DecayingBooks
from engine.simulation.conditions import check, exemptions_of, nodes_at, turning_points
from engine.simulation.progress import Progress
from engine.simulation.replay import Outcome, Refund, Replay, RunRecord
from engine.simulation.scenario import Failure, Scenario
from engine.simulation.wear import CandidateFailure, candidate_failures, happens
from engine.snapshot import Snapshot

REVIEWS_A_LOOKAHEAD = 4  # At least. Under a short lookahead, the order would otherwise go by stale totals.


class Simulator:
    def __init__(self, scenario: Scenario, policy: Policy) -> None:
        check(scenario)
        self.scenario, self.policy = scenario, policy
        self.traces = {trace.job.id: trace for trace in scenario.jobs}
        jobs = (trace.job for trace in scenario.jobs if trace.job.submit_s < scenario.until_s)
        self.arrivals = sorted(jobs, key=lambda job: job.submit_s, reverse=True)
        self.now_s = self.next_review_s = self.arrivals[-1].submit_s if self.arrivals else scenario.until_s
        self.turning_points = [time_s for time_s in reversed(turning_points(scenario)) if time_s > self.now_s]
        self.candidate_failures = (
            candidate_failures(scenario.wear, scenario.nodes, self.now_s, scenario.until_s) if scenario.wear else []
        )
        books = DecayingBooks if policy.name == PolicyName.SLURM else Books
        self.books = books(scenario, policy.usage_window_s, self.now_s)
        self.cordons: dict[str, set[int]] = defaultdict(set)
        self.cordons |= {node.id: set(node.cordoned_cards) for node in scenario.nodes if node.cordoned_cards}
        self.work_left_s: dict[str, int] = {}  # Of jobs that wait after a run.
        self.progress: dict[str, Progress] = {}
        self.alarms: list[tuple[int, int, str, Progress]] = []  # Moments at which a run may be over.
        self.patience: list[tuple[int, str]] = []  # Moments at which a job that has not started is cancelled.
        self.serial = count()
        self.runs: list[RunRecord] = []
        self.refunds: list[Refund] = []
        self.base = Snapshot(
            now_s=self.now_s,
            nodes=nodes_at(scenario, self.now_s, self.cordons),
            tree=self.books.tree_at(self.now_s),
            weights=scenario.weights,
            exemptions=exemptions_of(scenario, self.now_s),
            mix=mix_of(map(demand_of, self.arrivals)),
            supported_actions=frozenset(ActionKind) - (set() if scenario.enforce_limits else {ActionKind.END}),
            cordons_single_cards=scenario.cordons_single_cards,
        )
        self.state = load(self.base, policy)

    def next_time_s(self) -> int:
        alarms, time_s = self.alarms, self.next_review_s
        while alarms and self.progress.get(alarms[0][2]) is not alarms[0][3]:
            heappop(alarms)
        if alarms and alarms[0][0] < time_s:
            time_s = alarms[0][0]
        if self.arrivals and self.arrivals[-1].submit_s < time_s:
            time_s = self.arrivals[-1].submit_s
        if self.turning_points and self.turning_points[-1] < time_s:
            time_s = self.turning_points[-1]
        if self.candidate_failures and self.candidate_failures[-1].at_s < time_s:
            time_s = self.candidate_failures[-1].at_s
        for _, expected_start_s in self.state.reservations.values():
            if self.now_s < expected_start_s < time_s:
                time_s = expected_start_s
        return time_s

    def move_to(self, now_s: int) -> bool:
        """Let everything happen that is due. Return whether it is time for a review."""
        self.now_s = now_s
        self.state.advance(now_s)
        while self.alarms and self.alarms[0][0] <= now_s:
            _, _, job_id, progress = heappop(self.alarms)
            if self.progress.get(job_id) is progress:
                self._check_run(self.state.running[job_id], progress)
        while self.patience and self.patience[0][0] <= now_s:
            self._give_up(heappop(self.patience)[1])
        while self.arrivals and self.arrivals[-1].submit_s <= now_s:
            self._submit(self.arrivals.pop())
        while self.candidate_failures and self.candidate_failures[-1].at_s <= now_s:
            self._try_failure(self.candidate_failures.pop())
        turning = bool(self.turning_points) and self.turning_points[-1] == now_s
        if turning:
            self.turning_points.pop()
            self._reload()
        if turning or now_s >= self.next_review_s:
            self.books.review(self.state.accounts, now_s)
            longest_s = max(1, self.policy.lookahead_s // REVIEWS_A_LOOKAHEAD)
            self.next_review_s = now_s + min(self.scenario.review_s, longest_s)
            return True
        return False

    def schedule(self, review: bool) -> list[Action]:
        actions = run_cycle(self.state, review)
        for action in actions:
            self._apply(action)
        return actions

    def snapshot(self) -> Snapshot:
        state, accounts = self.state, self.state.accounts.by_id
        return replace(
            self.base,
            now_s=self.now_s,
            nodes=nodes_at(self.scenario, self.now_s, self.cordons),
            tree=tuple(map(as_node, accounts.values())),
            waiting=tuple(entry.job for entry in state.waiting.values()),
            running=tuple(
                Run(
                    job=holder.entry.job,
                    spots=holder.spots,
                    started_at_s=holder.started_at_s,
                    funded=holder.funded,
                    funded_at_s=holder.funded_at_s
                    if holder.funded and holder.funded_at_s > holder.started_at_s
                    else None,
                    idle_since_s=holder.idle_since_s if (holder.idle_since_s or 0) <= self.now_s else None,
                    takes_turns=holder.entry.shape.takes_turns,
                )
                for holder in state.running.values()
            ),
            memory=state.memory(),
        )

    def close(self) -> Replay:
        self.move_to(self.scenario.until_s)
        self.books.review(self.state.accounts, self.now_s)
        remaining_s = {job_id: sum(self._work_and_restart_s(job_id)) for job_id in self.state.waiting}
        for job_id, progress in self.progress.items():
            progress.count_to(self.now_s)
            remaining_s[job_id] = ceil(progress.work_s)
            self._record(self.state.running[job_id], progress, Outcome.RUNNING, 0)
        final = replace(self.snapshot(), supported_actions=frozenset(ActionKind))
        projects = {account.id for account in self.state.accounts.projects}
        return Replay(
            runs=tuple(self.runs),
            refunds=tuple(self.refunds),
            final=final,
            remaining_s=remaining_s,
            failures=self.scenario.failures,
            shares={account.id: self.books.by_id[account.id].totals for account in self.state.accounts.projects},
            shares_by_model={
                key: totals
                for key, book in self.books.itemized.items()
                if key in projects and (totals := book.totals_by_promise)
            },
        )

    def _accrue(self, account: Account) -> Book:
        book = self.books.by_id[account.id]
        book.accrue(account.whole or account, self.now_s)
        return book

    def _submit(self, job: Job) -> None:
        self._accrue(self.state.accounts.of(job.project_id))
        self.state.submit(job)
        if (gives_up_at_s := self.traces[job.id].gives_up_at_s) is not None:
            heappush(self.patience, (gives_up_at_s, job.id))

    def _give_up(self, job_id: str) -> None:
        if job_id in self.state.waiting and job_id not in self.work_left_s:
            self._accrue(self.state.accounts.of(self.traces[job_id].job.project_id))
            self.state.withdraw(job_id)

    def _work_and_restart_s(self, job_id: str) -> tuple[int, int]:
        if job_id in self.work_left_s:
            return self.work_left_s[job_id], self.scenario.restart_cost_s
        return max(1, self.traces[job_id].duration_s), 0

    def _apply(self, action: Action) -> None:
        if isinstance(action, Start):
            self._begin_run(self.state.running[action.job_id])
        elif isinstance(action, Preempt | End):
            progress = self.progress[action.job_id]
            progress.cause, progress.fate = action.cause, Outcome.ENDED
            if isinstance(action, Preempt):
                progress.fate, progress.preempted_for = Outcome.PREEMPTED, action.for_job_id
            self._set_alarm(action.deadline_s, action.job_id)
        elif isinstance(action, SetFunding):
            holder = self.state.running[action.job_id]
            self._accrue(holder.entry.account).charge(holder, 1 if action.funded else -1)
            self.progress[action.job_id].close_segment(self.now_s, not action.funded)
        elif isinstance(action, Cordon):
            self.cordons[action.node_id].update(action.cards)
        else:
            self.cordons[action.node_id].difference_update(action.cards)

    def _set_alarm(self, time_s: int, job_id: str) -> None:
        heappush(self.alarms, (max(time_s, self.now_s + 1), next(self.serial), job_id, self.progress[job_id]))

    def _begin_run(self, holder: Holder) -> None:
        job = holder.entry.job
        pace = self.traces[job.id].pace_on(holder.places[0][0].node, self.scenario.speeds) if holder.places else 1
        progress = self.progress[job.id] = Progress(self.now_s, *self._work_and_restart_s(job.id), pace)
        self._accrue(holder.entry.account).count(holder, 1)
        self._set_alarm(progress.done_at_s(), job.id)
        if holder.entry.shape.takes_turns:
            self._share_turns(holder)
        if self.scenario.enforce_limits:
            if (idle_after_s := self.traces[job.id].idle_after_s) is not None:
                holder.idle_since_s = self.now_s + idle_after_s
            if job.time_limit_s:
                self._set_alarm(self._limit_ends_s(holder), job.id)

    def _limit_ends_s(self, holder: Holder) -> int:
        turns = self.policy.turns_per_card if holder.entry.shape.takes_turns else 1
        return holder.started_at_s + (holder.entry.job.time_limit_s or 0) * turns

    def _share_turns(self, holder: Holder) -> None:
        """Jobs that take turns on a card each advance at an equal part of its speed."""
        ids = [other.entry.job.id for other in sharers(*holder.places[0]) if not other.promised]
        ids = [job_id for job_id in ids if job_id in self.progress]
        for job_id in ids:
            progress = self.progress[job_id]
            progress.count_to(self.now_s)
            progress.sharers = len(ids)
            self._set_alarm(progress.done_at_s(), job_id)

    def _check_run(self, holder: Holder, progress: Progress) -> None:
        if progress.done_at_s() <= self.now_s:
            self._end_run(holder, Outcome.COMPLETED)
        elif progress.fate and holder.deadline_s is not None and holder.deadline_s <= self.now_s:
            self._end_run(holder, progress.fate)
        elif (
            self.scenario.enforce_limits and holder.entry.job.time_limit_s and self._limit_ends_s(holder) <= self.now_s
        ):
            progress.cause = progress.preempted_for = None
            self._end_run(holder, Outcome.ENDED)

    def _end_run(self, holder: Holder, outcome: Outcome) -> None:
        job = holder.entry.job
        progress = self.progress.pop(job.id)
        progress.count_to(self.now_s)
        self._accrue(holder.entry.account).count(holder, -1)
        self.state.finish(holder)
        if holder.entry.shape.takes_turns:
            self._share_turns(holder)
        destroyed_s = 0
        if outcome in (Outcome.PREEMPTED, Outcome.FAILED):
            left_s = max(1, min(progress.work_at_start_s, ceil(progress.work_s)))
            # A preempted job may use its grace time to save its work. A killed one keeps it only if it checkpoints.
            was_saved = outcome == Outcome.PREEMPTED and self.traces[job.id].saves_when_preempted
            if not (was_saved or job.checkpoints):
                destroyed_s = progress.work_at_start_s - left_s
            if job.requeueable:
                self.work_left_s[job.id] = left_s + destroyed_s
                self.state.submit(job)
        self._record(holder, progress, outcome, destroyed_s)

    def _record(self, holder: Holder, progress: Progress, outcome: Outcome, destroyed_s: int) -> None:
        progress.close_segment(self.now_s, holder.funded)
        lost_s = min(progress.restart_s, self.now_s - holder.started_at_s) + round(destroyed_s / progress.pace)
        why = (progress.cause, progress.preempted_for) if outcome == progress.fate else (None, None)
        self.runs.append(RunRecord(holder.entry.job.id, holder.spots, tuple(progress.segments), outcome, *why, lost_s))

    def _try_failure(self, candidate: CandidateFailure) -> None:
        wear, now_s = self.scenario.wear, self.now_s
        if wear and happens(candidate, self.state.hardware.by_id[candidate.node_id], wear.physics):
            ends_at_s = now_s + wear.repair_s
            failure = Failure(
                node_id=candidate.node_id, starts_at_s=now_s, ends_at_s=ends_at_s, cards=(candidate.card,)
            )
            self.scenario = replace(self.scenario, failures=(*self.scenario.failures, failure))
            self.turning_points = sorted({*self.turning_points, now_s, ends_at_s}, reverse=True)

    def _reload(self) -> None:
        """Grants, health, exemptions or the period change now."""
        for failure in self.scenario.failures:
            if failure.starts_at_s == self.now_s and failure.kills_runs:
                cards = sum(1 << card for card in set(failure.cards)) or -1
                hit = sharers(self.state.hardware.by_id[failure.node_id], cards)
                for holder in sorted((h for h in hit if not h.promised), key=lambda h: h.entry.key):
                    self._end_run(holder, Outcome.FAILED)
                    self._refund(holder)
        for account in self.state.accounts.projects:
            self._accrue(account)
        before = self.state.running
        self.state = load(replace(self.snapshot(), tree=self.books.tree_at(self.now_s)), self.policy)
        for job_id, holder in self.state.running.items():
            holder.idle_since_s = before[job_id].idle_since_s  # Snapshots leave out idleness that is still to come.
            if book := self.books.itemized.get(holder.entry.account.id):  # Grants may name other models now.
                book.meter.count(before[job_id], -1)
                book.meter.count(holder, 1)

    def _refund(self, holder: Holder) -> None:
        job, policy = holder.entry.job, self.policy
        refundable_s = holder.entry.protection_s
        if refundable_s == FOREVER_S:  # Serving, and the baseline policies, have no end to their protection.
            refundable_s = protection_s(policy, job.min_runtime_s)
        since_s = self.now_s - refundable_s
        funded_s = sum(max(0, s.end_s - max(s.start_s, since_s)) for s in self.runs[-1].segments if s.funded)
        if amount := holder.rate * funded_s:
            self.books.refund(holder.entry.account.id, amount, holder.places[0][0].node.model_key, self.now_s)
            self.refunds.append(Refund(job.id, holder.entry.account.id, self.now_s, amount))
