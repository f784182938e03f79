"""What the owner of a waiting job could change, from the mildest change of each kind to the harshest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from engine.advice.trial import Case, Trial
from engine.jobs import Job, JobClass
from engine.scheduling.machines import FREE
from engine.tree import GPU_HOUR, UNIT_WEIGHT
from engine.units import CARD, DAY_S, HOUR_S, MINUTE_S

SHORTER_RUNTIMES_S = (4 * HOUR_S, 2 * HOUR_S, HOUR_S, 30 * MINUTE_S)
PERIOD_S = 91 * DAY_S  # A transfer raises the entitlement as if spread over a quarter.
MAX_MODELS = 6


class ChangeKind(StrEnum):
    ANOTHER_MODEL = "another_model"
    ANY_DOMAIN = "any_domain"
    SHORTER_RUNTIME = "shorter_runtime"
    FEWER_GPUS = "fewer_gpus"
    TRANSFER = "transfer"
    UNFUNDED = "unfunded"
    DEBUG_LANE = "debug_lane"


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    kind: ChangeKind
    cards: int = 0
    model: str = ""
    runtime_s: int = 0
    gpu_hours: int = 0

    def applied(self, case: Case) -> Case:
        """A changed job counts as submitted anew, so that the advice holds where a job cannot be edited."""
        snapshot, job = case.snapshot, case.job
        if self.kind == ChangeKind.TRANSFER:
            amount = self.gpu_hours * GPU_HOUR
            tree = tuple(
                replace(
                    n,
                    balance=n.balance + amount,
                    budget=n.budget + amount,
                    entitlement=n.entitlement + amount / PERIOD_S,
                )
                if n.id == job.project_id
                else n
                for n in snapshot.tree
            )
            return case.on(replace(snapshot, tree=tree))
        reservations = tuple(r for r in snapshot.memory.reservations if r.job_id != job.id)
        case = case.on(replace(snapshot, memory=replace(snapshot.memory, reservations=reservations)))
        return case.with_job(replace(self._edited(job), submit_s=snapshot.now_s))

    def _edited(self, job: Job) -> Job:
        request = job.request
        match self.kind:
            case ChangeKind.ANOTHER_MODEL:
                return replace(job, request=replace(request, models=(self.model,)))
            case ChangeKind.ANY_DOMAIN:
                return replace(job, request=replace(request, same_domain=False))
            case ChangeKind.SHORTER_RUNTIME:
                return replace(job, min_runtime_s=self.runtime_s)
            case ChangeKind.UNFUNDED:
                return replace(job, wants_unfunded=True)
        smaller = replace(job, request=replace(request, parts=min(request.parts, self.cards * CARD), nodes=0))
        if self.kind == ChangeKind.DEBUG_LANE:
            return replace(smaller, job_class=JobClass.DEBUG, time_limit_s=self.runtime_s, wants_unfunded=False)
        return smaller


def ladders(trial: Trial) -> Iterator[list[Change]]:
    """Of each list, only the first change that helps is worth telling."""
    state, entry, policy = trial.state, trial.entry, trial.case.policy
    job, cards = entry.job, entry.shape.cards
    if job.request.models:
        others = sorted({m.node.model for m in state.hardware.machines if m.node.shareable} - {"", *job.request.models})
        yield from ([Change(kind=ChangeKind.ANOTHER_MODEL, model=model)] for model in others[:MAX_MODELS])
    if job.request.same_domain:
        yield [Change(kind=ChangeKind.ANY_DOMAIN)]
    if state.reservations and not job.wants_unfunded:
        yield [Change(kind=ChangeKind.SHORTER_RUNTIME, runtime_s=s) for s in SHORTER_RUNTIMES_S if s < entry.hold_s]
    most_free = max((machine.room[FREE] for machine in state.hardware.each(entry.shape.mask)), default=0)
    sizes = {most_free, *(1 << power for power in range(cards.bit_length()))}
    yield [Change(kind=ChangeKind.FEWER_GPUS, cards=size) for size in sorted(sizes, reverse=True) if 0 < size < cards]
    is_short = not all(option.account.can_fund(state.now_s) for option in entry.options or (entry,))
    if entry.account is not state.accounts.unassigned and is_short:
        yield [Change(kind=ChangeKind.TRANSFER, gpu_hours=_shortfall_gpu_hours(trial))]
    if not job.wants_unfunded and not entry.account.borrows:
        yield [Change(kind=ChangeKind.UNFUNDED)]
    if not entry.lane and job.job_class != JobClass.SERVING and policy.debug_max_cards:
        sizes_in_lane = range(min(cards, policy.debug_max_cards), 0, -1)[:2]
        yield [Change(kind=ChangeKind.DEBUG_LANE, cards=size, runtime_s=policy.debug_max_s) for size in sizes_in_lane]


def _shortfall_gpu_hours(trial: Trial) -> int:
    """What pays off the project's debt and commitments, and then the protection of this job and its other runs."""
    account, entry, policy = trial.entry.account, trial.entry, trial.case.policy
    committed = max(0, account.committed(trial.state.now_s))
    balance = min(option.account.balance for option in entry.options or (entry,))
    weight = max((machine.weight for machine in trial.state.hardware.each(entry.shape.mask)), default=UNIT_WEIGHT)
    # Runs that go on unfunded are funded again first, and would use the transfer up.
    unfunded = [run for each in account.by_model.values() or [account] for run in trial.state.unfunded_runs.of(each)]
    others = sum(holder.rate for holder in unfunded) * policy.max_min_runtime_s
    own = entry.shape.parts * weight // UNIT_WEIGHT * min(entry.hold_s, policy.max_min_runtime_s)
    return -(-(committed - balance + others + own) // GPU_HOUR)
