"""The working copy of a snapshot. `decide` builds one for each call; the simulator keeps one between steps."""

from collections import Counter
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count

from engine.actions import Action, ActionKind, Cause, Start
from engine.forecasting.forecasts import Forecasts
from engine.jobs import Job, JobClass
from engine.memory import Memory, Notice, Promise, Reservation
from engine.policy import Policy, PolicyName
from engine.scheduling.accounts import Accounts
from engine.scheduling.entries import FOREVER_S, Entry
from engine.scheduling.entry_factory import EntryFactory
from engine.scheduling.free_times import FreeTimes
from engine.scheduling.hardware import CardIndex
from engine.scheduling.headroom import Headroom
from engine.scheduling.health import plan_health
from engine.scheduling.lane_reserve import ProtectedLater
from engine.scheduling.layouts import Shapes
from engine.scheduling.machines import PROTECTED, UNFUNDED, UNPROTECTED, Holder, Machine, Places, Zone
from engine.scheduling.model_accounts import split_by_model
from engine.scheduling.placement import Placement
from engine.scheduling.project_runs import RunsByProject
from engine.scheduling.queue import Queue
from engine.snapshot import Snapshot


class State:
    """Starts with no jobs: see `engine.scheduling.loading`."""

    def __init__(self, snapshot: Snapshot, policy: Policy) -> None:
        self.now_s = snapshot.now_s
        self.policy = policy
        self.supported = snapshot.supported_actions
        self.health = plan_health(snapshot, policy)
        self.hardware = CardIndex(snapshot, policy, self.health.unusable)
        self.placer = Placement(self.hardware, policy, snapshot.mix)
        self.accounts = Accounts(snapshot.tree, policy, self.hardware.supply)
        split_by_model(self.accounts, snapshot, self.hardware, policy)
        self.shapes = Shapes(self.hardware)
        self.entry_factory = EntryFactory(snapshot, policy, self.accounts, self.hardware, self.shapes)
        self.queue = Queue(by_model=policy.keeps_contract)
        self.waiting: dict[str, Entry] = {}  # Promised jobs too.
        self.running: dict[str, Holder] = {}
        self.promises: dict[str, Holder] = {}
        self.reservations: dict[str, tuple[int, int]] = {}  # By job: a mask of machines, and the expected start.
        self.protected_later = ProtectedLater(self.hardware)
        self.lane_runs: dict[Holder, None] = {}
        self.lane_turns: Counter[tuple[str, str]] = Counter()
        self.unfunded_runs = RunsByProject()  # Those that would like funding.
        self.unprotected_runs = RunsByProject()
        self.actions: list[Action] = list(self.health.actions)  # Not yet handed out.
        self.arrivals: list[Entry] = []  # Submitted at this very moment.
        self.preemptions_left = 0
        self._protection_ends: list[tuple[int, int, Holder]] = []
        self._serial = count()
        self.headroom: Headroom | None = None
        if policy.name == PolicyName.PLANNER:
            self.headroom = Headroom(self.hardware, self.shapes, self.accounts, policy.shortfall_cost)
        self.out_of_time: Callable[[], bool] | None = None
        self.free_times: dict[Machine, FreeTimes] = {}  # Under `slurm`.
        self.planned_order: dict[Entry, int] = {}  # The slots of this cycle's plan, if it made one.
        self.planned_gain = 0.0  # See `DayPlan.gain`.
        self.expect(snapshot.forecasts)

    def expect(self, forecasts: Forecasts) -> None:
        self.forecasts = forecasts
        if self.headroom:
            self.headroom.expect(forecasts.services)

    def advance(self, now_s: int) -> None:
        self.now_s = now_s
        ends = self._protection_ends
        while ends and ends[0][0] <= now_s:
            holder = heappop(ends)[2]
            if self.running.get(holder.entry.job.id) is holder and holder.level == PROTECTED:
                self._count(holder, -1)
                self._recount(holder)

    def begin_cycle(self) -> None:
        self.protected_later.keep_only({due_s for _, due_s in self.reservations.values() if due_s > self.now_s})
        self.preemptions_left = self.policy.max_preemptions if ActionKind.PREEMPT in self.supported else 0

    def end_cycle(self) -> list[Action]:
        actions, self.actions, self.arrivals = self.actions, [], []
        return actions

    def submit(self, job: Job) -> Entry:
        entry = self.load_job(job)
        _update_lags(entry)
        return entry

    def load_job(self, job: Job) -> Entry:
        """Add a waiting job. `finish_loading` must follow."""
        entry = self.waiting[job.id] = self.entry_factory.of_waiting(job)
        if entry.ready:
            self.queue.add(entry)
            self._ask(entry, 1)
            if job.submit_s == self.now_s:
                self.arrivals.append(entry)
        return entry

    def load_run(self, holder: Holder) -> None:
        """Add a run that was not waiting here. `finish_loading` must follow."""
        self._ask(holder.entry, 1)
        self._hold(holder)

    def finish_loading(self) -> None:
        """Index each machine and rank each project once, and not once for each of its jobs."""
        for machine in self.hardware.machines:
            if machine.holders:
                self.hardware.reindex(machine)
        self.accounts.rerank()

    def withdraw(self, job_id: str) -> None:
        if job_id in self.promises:
            self.break_promise(self.promises[job_id])
        entry = self.waiting.pop(job_id)
        self.reservations.pop(job_id, None)
        if entry.ready:
            self.queue.remove(entry)
            self._ask(entry, -1)
            _update_lags(entry)

    def start(self, entry: Entry, places: Places, funded: bool, cause: Cause) -> None:
        job_id, entry = entry.job.id, entry.whole or entry
        if job_id in self.promises:
            self._release(self.promises.pop(job_id))
        else:
            self.queue.remove(entry)
        if entry.options:  # From now on it asks for one model only.
            self._ask(entry, -1)
            whole, entry = entry, entry.on(places[0][0].bit)
            self._ask(entry, 1)
            _update_lags(whole)
        del self.waiting[job_id]
        self.reservations.pop(job_id, None)
        holder = Holder(entry, places, self.now_s, funded)
        self._hold(holder)
        self._refresh(holder)
        self.actions.append(
            Start(
                job_id=job_id,
                spots=holder.spots,
                funded=funded,
                protected_until_s=holder.protected_until_s if funded and entry.protection_s < FOREVER_S else None,
                cause=cause,
                takes_turns=entry.shape.takes_turns,
            )
        )

    def finish(self, holder: Holder) -> None:
        del self.running[holder.entry.job.id]
        self._ask(holder.entry, -1)
        self._release(holder)

    def promise(self, entry: Entry, places: Places, funded: bool, expected_start_s: int) -> None:
        self.queue.remove(entry.whole or entry)
        self.reservations.pop(entry.job.id, None)
        entry = entry.on(places[0][0].bit)
        holder = self.promises[entry.job.id] = Holder(entry, places, expected_start_s, funded)
        holder.promised, holder.level = True, PROTECTED
        self._count(holder, 1)
        holder.occupy()
        self._refresh(holder)

    def break_promise(self, holder: Holder) -> None:
        self._release(self.promises.pop(holder.entry.job.id))
        self.queue.add(holder.entry.whole or holder.entry)

    def give_notice(self, holder: Holder, deadline_s: int) -> None:
        self._count(holder, -1)
        holder.noticed_at_s, holder.deadline_s = self.now_s, deadline_s
        self._recount(holder)

    def set_funding(self, holder: Holder, funded: bool) -> None:
        self._count(holder, -1)
        holder.funded, holder.funded_at_s = funded, self.now_s
        self._recount(holder)

    def unreserved(self, until_s: int, job_id: str = "") -> int:
        """The machines that a job may keep until then without delaying a reservation."""
        reserved = 0
        for owner, (machines, expected_start_s) in self.reservations.items():
            if until_s > expected_start_s and owner != job_id:
                reserved |= machines
        return self.hardware.everything & ~reserved

    def reserving(self, job_id: str) -> Entry:
        """A job that has a reservation, on the model that it has reserved. An exemption holds on every model."""
        entry = self.waiting[job_id]
        return entry.on(self.reservations[job_id][0]) if entry.options and not entry.exempt else entry

    def clear_of_serving(self, entry: Entry) -> int:
        """The machines on which the job's protection would be over before serving needs the cards."""
        if self.headroom and not entry.serving_cap:
            return self.headroom.allows(entry, self.now_s, self.running.values())
        return self.hardware.everything

    def protectable(self, entry: Entry) -> int:
        """The machines on which protecting the job leaves the lane its reserve and serving its headroom."""
        mask = self.hardware.outside_reserve(entry.shape)
        if mask and self.reservations:
            mask &= ~self._full_when_reservations_are_due(entry)
        return mask & self.clear_of_serving(entry) if self.headroom else mask

    def reserved_in(self, zone: Zone, by_s: int, except_job_id: str) -> int:
        """The cards of the other jobs whose reservations in the zone are due by then."""
        return sum(
            self.waiting[job_id].shape.cards
            for job_id, (machines, due_s) in self.reservations.items()
            if machines & zone.mask and due_s <= by_s and job_id != except_job_id
        )

    def _full_when_reservations_are_due(self, entry: Entry) -> int:
        """The zones where the job's protection would push a reserved job onto the lane's reserve."""
        mask, until_s = 0, self.now_s + entry.hold_s
        due = [(due_s, owner, machines) for owner, (machines, due_s) in self.reservations.items() if due_s < until_s]
        rooms: dict[Zone, int] = {}  # What is left to protect beside the job and the reservations due so far.
        for due_s, owner, machines in sorted(due):
            zone = self.hardware.machines[machines.bit_length() - 1].zone
            if owner != entry.job.id and not mask & zone.mask:
                room = rooms.get(zone, zone.protected_limit - entry.shape.cards) - self.waiting[owner].shape.cards
                rooms[zone] = room
                if zone.protected > room and self.protected_later.cards_at(zone, due_s) > room:
                    mask |= zone.mask
                    if mask == self.hardware.everything:
                        break
        return mask

    def memory(self) -> Memory:
        return Memory(
            notices=tuple(
                Notice(job_id=job_id, noticed_at_s=holder.noticed_at_s, deadline_s=holder.deadline_s)
                for job_id, holder in sorted(self.running.items())
                if holder.deadline_s is not None
            ),
            promises=tuple(
                Promise(job_id=job_id, spots=holder.spots, funded=holder.funded, expected_start_s=holder.started_at_s)
                for job_id, holder in sorted(self.promises.items())
            ),
            reservations=tuple(
                Reservation(
                    job_id=job_id,
                    node_ids=tuple(machine.node.id for machine in self.hardware.each(mask)),
                    expected_start_s=expected_start_s,
                )
                for job_id, (mask, expected_start_s) in sorted(self.reservations.items())
            ),
        )

    def _ask(self, entry: Entry, sign: int) -> None:
        if not entry.shape.unfunded:
            entry.account.ask(sign * entry.shape.rate, sign * entry.shape.parts)
            for other in (entry.whole,) if entry.whole else entry.options:
                other.account.ask(sign * other.shape.rate, sign * other.shape.parts)

    def _hold(self, holder: Holder) -> None:
        self.running[holder.entry.job.id] = holder
        self._set_level(holder)
        self._count(holder, 1)
        holder.occupy()

    def _release(self, holder: Holder) -> None:
        self._count(holder, -1)
        holder.vacate()
        self._refresh(holder)

    def _recount(self, holder: Holder) -> None:
        self._set_level(holder)
        self._count(holder, 1)
        self._refresh(holder)

    def _refresh(self, holder: Holder) -> None:
        """Bring the index of the holder's machines, and its project's place in line, up to date."""
        for machine, _ in holder.places:
            self.hardware.reindex(machine)
        holder.entry.account.refresh()

    def _set_level(self, holder: Holder) -> None:
        entry = holder.entry
        baseline_serving = not self.policy.keeps_contract and entry.job.job_class == JobClass.SERVING
        if holder.deadline_s is not None:
            holder.level = UNFUNDED  # It is leaving, so its cards can be promised to another job.
        elif entry.serving_cap or baseline_serving or entry.job.unstoppable:
            holder.level = PROTECTED
        elif not holder.funded:
            holder.level = UNFUNDED
        elif (until_s := holder.protected_until_s) <= self.now_s:
            holder.level = UNPROTECTED
        else:
            holder.level = PROTECTED
            if until_s < FOREVER_S:
                heappush(self._protection_ends, (until_s, next(self._serial), holder))

    def _count(self, holder: Holder, sign: int) -> None:
        """Add a holder to its project's totals, or take it off."""
        if holder.deadline_s is not None:
            return
        entry = holder.entry
        account, rate, parts = entry.account, sign * holder.rate, sign * entry.shape.parts
        accounts = (account, account.whole) if account.whole else (account,)
        account.hold(rate, parts, holder.funded)
        if holder.level == PROTECTED:
            self.protected_later.count(holder, sign)
        if entry.serving_cap:
            accounts[-1].serving_parts += parts
        elif holder.level == UNPROTECTED:
            self.unprotected_runs.count(holder, sign)
        elif holder.level == UNFUNDED:
            if not (entry.shape.unfunded or entry.job.unfundable):
                self.unfunded_runs.count(holder, sign)
        elif holder.funded and not entry.job.unstoppable:  # The cost of an endless protection is unknown.
            for payer in (*accounts, entry.member) if entry.member else accounts:
                payer.protected_rate += rate
                payer.protected_rate_times_end += rate * (holder.funded_at_s + entry.hold_s)
            if self.headroom:
                self.headroom.count(holder, sign)
        if entry.lane:
            self.lane_turns[entry.lane] += sign
            if sign < 0:
                self.lane_runs.pop(holder, None)
            elif not holder.promised:
                self.lane_runs[holder] = None


def _update_lags(entry: Entry) -> None:
    entry.account.update_lag()
    for account in entry.account.by_model.values():
        account.update_lag()
