"""Turns the scheduler's state into the planner's problem, and its solution into a plan."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from engine.day_plan import Block, DayPlan
from engine.forecasting.demand import SLOT_S, SLOTS
from engine.forecasting.run_times import RunTime
from engine.jobs import priority_weight
from engine.planner.problem import Problem, Slotted, Task, Trough
from engine.scheduling.accounts import Account
from engine.scheduling.entries import Entry
from engine.scheduling.headroom import Pool
from engine.scheduling.machines import Holder, bits, card_indexes
from engine.scheduling.order import is_funded, queue_order
from engine.scheduling.state import State

# Only the head of a long queue can start within a day, so the rest is not planned.
SHORT_QUEUE = 200
OVERFILL = 4
LEAST_DEPTH = 2


class Survey:
    def __init__(self, state: State, starts: Mapping[Entry, int] | None = None) -> None:
        """Tasks come in the order of the contract, or of the `starts` of an earlier plan."""
        self._state = state
        self._holders = sorted([*state.running.values(), *state.promises.values()], key=lambda h: h.entry.key)
        self._left = {holder: self._left_of(holder) for holder in self._holders if not holder.entry.serving_cap}
        ends = {holder: self._slots(self._ends_s(holder) - state.now_s) for holder in self._left}
        troughs = [self._trough(pool, ends) for pool in state.headroom.pools] if state.headroom else []
        free_from = []
        for machine in state.hardware.machines:
            cards = dict.fromkeys(card_indexes(machine.usable), 0)
            for holder, held in machine.holders.items():
                for card in card_indexes(held & machine.usable):
                    cards[card] = max(cards[card], ends.get(holder, SLOTS))
            free_from.append(list(cards.values()))
        self._lengths = dict(self._candidates(free_from))
        self.entries = queue_order(state, self._lengths)
        if starts:
            self.entries.sort(key=lambda entry: starts.get(entry, SLOTS))
        self.problem = Problem(tasks=self._tasks(), free_from=free_from, troughs=troughs)

    def plan(self, solution: Sequence[Slotted | None], gain: float) -> DayPlan:
        now_s, each = self._state.now_s, self._state.hardware.each
        blocks = [
            Block(
                job_id=holder.entry.job.id,
                cards=tuple((machine.node.id, cards.bit_count()) for machine, cards in holder.places),
                start_s=holder.started_at_s,
                end_s=self._ends_s(holder),
                run_time=left,
                is_running=not holder.promised,
            )
            for holder, left in self._left.items()
        ]
        for entry, task, found in zip(self.entries, self.problem.tasks, solution, strict=True):
            if found:
                start_s, length = now_s + found.start * SLOT_S, self._lengths[entry]
                is_lent = found.end < min(SLOTS, found.start + task.slots)
                blocks.append(
                    Block(
                        job_id=entry.job.id,
                        cards=tuple((m.node.id, cards) for mask, cards in found.machines for m in each(mask)),
                        start_s=start_s,
                        end_s=now_s + found.end * SLOT_S if is_lent else start_s + length.expected_s,
                        run_time=length,
                        is_lent=is_lent,
                    )
                )
        return DayPlan(from_s=now_s, until_s=now_s + SLOTS * SLOT_S, blocks=tuple(blocks), gain=gain)

    @staticmethod
    def _slots(seconds: int) -> int:
        return min(SLOTS, max(1, (seconds + SLOT_S // 2) // SLOT_S))

    def _left_of(self, holder: Holder) -> RunTime:
        forecasts, job = self._state.forecasts, holder.entry.job
        running_s = max(0, self._state.now_s - holder.started_at_s)
        return forecasts.run_times.left(job, forecasts.done_s.get(job.id, 0) + running_s)

    def _ends_s(self, holder: Holder) -> int:
        ends_s = max(self._state.now_s, holder.started_at_s) + self._left[holder].expected_s
        return ends_s if holder.deadline_s is None else min(ends_s, holder.deadline_s)

    def _trough(self, pool: Pool, ends: dict[Holder, int]) -> Trough:
        """Also notes in `ends` when the pool's replicas leave: the newest first, as the forecast falls."""
        times_s = range(self._state.now_s, self._state.now_s + SLOTS * SLOT_S, SLOT_S)
        demand = [round(sum([d.expected[d.slot_at(time_s)] for d in pool.demands])) for time_s in times_s]
        serving, leaving = 0, [0] * (SLOTS + 1)
        for holder in sorted(self._holders, key=lambda holder: holder.started_at_s):
            if holder.mask & pool.mask:
                cards = sum(cards.bit_count() for machine, cards in holder.places if machine.bit & pool.mask)
                if holder.entry.serving_cap and holder.entry.account.id in pool.project_ids:
                    serving += cards
                    ends[holder] = next((slot for slot in range(1, SLOTS) if demand[slot] < serving), SLOTS)
                else:
                    leaving[ends.get(holder, SLOTS)] += cards
        demand[0] = serving
        free = accumulate(leaving[1:SLOTS], initial=pool.cards - sum(leaving))
        spare = [cards - needed for cards, needed in zip(free, demand, strict=True)]
        return Trough(pool.mask, spare, [slot for slot in range(1, SLOTS) if demand[slot] > demand[slot - 1]])

    def _candidates(self, free_from: list[list[int]]) -> Iterator[tuple[Entry, RunTime]]:
        """The heads of every project's queues, to the depth at which they could fill their machines many times."""
        state, forecasts = self._state, self._state.forecasts
        by_mask: dict[int, list[list[Entry]]] = defaultdict(list)
        for account in state.queue.by_account:
            for shape, queue in state.queue.of(account).items():
                if not shape.slice_parts and account.within_cap(shape.parts):
                    by_mask[shape.mask].append(queue)
        for mask, queues in by_mask.items():
            room = OVERFILL * sum(SLOTS - slot for machine in bits(mask) for slot in free_from[machine])
            depth = 0
            while queues and (room > 0 or depth < LEAST_DEPTH or len(state.waiting) <= SHORT_QUEUE):
                for entry in (queue[depth] for queue in queues):
                    if entry.whole and entry.whole.best_option(state.now_s) is not entry:
                        continue  # A job is planned once.
                    if not entry.lane and (entry.account.borrows or entry.shape.unfunded or is_funded(state, entry)):
                        length = forecasts.run_times.left(entry.job, forecasts.done_s.get(entry.job.id, 0))
                        room -= entry.shape.cards * self._slots(length.expected_s)
                        yield entry, length
                depth += 1
                queues = [queue for queue in queues if len(queue) > depth]

    def _tasks(self) -> list[Task]:
        slots = [self._slots(self._lengths[entry].expected_s) for entry in self.entries]
        area: Counter[Account] = Counter()
        worth: dict[Account, float] = {}
        for entry, length in zip(self.entries, slots, strict=True):
            area[entry.account] += entry.shape.cards * length
            worth[entry.account] = worth.get(entry.account, 0) + entry.shape.cards * length * _worth(entry)
        numbers = {account: number for number, account in enumerate(area)}
        return [
            Task(
                project=numbers[entry.account],
                cards=entry.shape.cards,
                slots=length,
                worth=_worth(entry) * area[entry.account] / worth[entry.account],
                layouts=entry.shape.layouts,
                may_be_cut=entry.job.requeueable,
            )
            for entry, length in zip(self.entries, slots, strict=True)
        ]


def _worth(entry: Entry) -> float:
    return priority_weight(entry.job.priority)
