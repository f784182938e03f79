"""Works out each job's terms under the policy."""

from collections import defaultdict
from copy import copy
from functools import cache, partial

from engine.jobs import Job, JobClass, Run
from engine.policy import Policy, PolicyName
from engine.protection import lane_limit_s, protection_s
from engine.scheduling.accounts import Accounts
from engine.scheduling.entries import FOREVER_S, Entry
from engine.scheduling.hardware import CardIndex
from engine.scheduling.layouts import Eligible, Shapes
from engine.scheduling.shapes import Shape
from engine.snapshot import Snapshot
from engine.tree import Exemption, ExemptionKind
from engine.units import CARD


class EntryFactory:
    """Applies the policy and the exemptions in force to each job."""

    def __init__(
        self, snapshot: Snapshot, policy: Policy, accounts: Accounts, hardware: CardIndex, shapes: Shapes
    ) -> None:
        self._policy, self._accounts, self._shapes = policy, accounts, shapes
        self._hardware = hardware
        self._eligible = cache(lambda machines: Eligible(list(hardware.each(machines))))
        self._narrowed = cache(self._on_model)
        # Jobs of one shape share a queue, and a capped member's jobs must not hold up those of the others.
        self._members_copy = cache(lambda shape, member: copy(shape))
        self._protection_s = cache(partial(protection_s, policy))
        self._lane_limit_s = cache(partial(lane_limit_s, policy))
        self._exemptions: dict[str, list[Exemption]] = defaultdict(list)
        for exemption in snapshot.exemptions:
            if exemption.starts_at_s <= snapshot.now_s < exemption.ends_at_s:
                self._exemptions[exemption.project_id].append(exemption)

    def of_waiting(self, job: Job) -> Entry:
        if self._policy.turns_per_card > 1 and self._is_short(job):
            entry = self._entry(job, CARD // self._policy.turns_per_card, True)
        else:
            sliced = job.request.parts < CARD and job.job_class != JobClass.TRAINING
            entry = self._entry(job, job.request.parts if sliced else 0, False)
        if self._accounts.by_model:
            shapes = {model: self._narrowed(entry.shape, model) for model in self._accounts.by_model}
            entry.options = tuple(self._option(entry, model, shape) for model, shape in shapes.items() if shape.layouts)
        return entry

    def of_running(self, run: Run) -> Entry:
        """What it holds counts, even where the engine would have given it something else."""
        parts = 0
        for spot in run.spots:
            parts += spot.parts
        entry = self._entry(run.job, parts if parts < CARD else 0, run.takes_turns)
        if run.job.unstoppable:
            entry.protection_s, entry.lane = FOREVER_S, None
        if self._accounts.by_model and run.spots and (machine := self._hardware.by_id.get(run.spots[0].node_id)):
            model = next(model for model, each in self._accounts.by_model.items() if each.machines & machine.bit)
            return self._option(entry, model, self._narrowed(entry.shape, model))
        return entry

    def _option(self, entry: Entry, model: str, shape: Shape) -> Entry:
        option = copy(entry)
        option.whole, option.account, option.shape = entry, entry.account.by_model[model], shape
        return option

    def _on_model(self, shape: Shape, model: str) -> Shape:
        machines = shape.mask & self._accounts.by_model[model].machines
        return shape if machines == shape.mask else self._eligible(machines).like(shape)

    def _entry(self, job: Job, slice_parts: int, takes_turns: bool) -> Entry:
        policy, account = self._policy, self._accounts.of(job.project_id)
        shape = self._shapes.get(job.request, account.node.allowed_pools, slice_parts, takes_turns, job.wants_unfunded)
        if policy.keeps_contract:
            entry = Entry(job, account, shape, job.priority)
            if job.user in account.members:
                entry.member = account.members[job.user]
                entry.shape = self._members_copy(shape, entry.member)
            self._apply_contract(entry)
            return entry
        if policy.name == PolicyName.SLURM:
            entry = Entry(job, account, shape, 1 if job.job_class == JobClass.DEBUG else 0)
            entry.hold_s = job.time_limit_s or policy.default_time_limit_s
            return entry
        # Under `priority`, users keep raising their priorities, so newer jobs outrank older ones.
        inflated = job.priority + job.submit_s // policy.inflation_step_s
        return Entry(job, account, shape, inflated if policy.name == PolicyName.PRIORITY else 0)

    def _is_short(self, job: Job) -> bool:
        short = job.job_class == JobClass.BATCH and (job.time_limit_s or FOREVER_S) <= self._policy.short_job_s
        return job.request.parts == CARD and (short or job.job_class == JobClass.DEBUG)

    def _apply_contract(self, entry: Entry) -> None:
        policy, job = self._policy, entry.job
        approved_s = 0
        for exemption in self._exemptions.get(job.project_id, ()):
            if exemption.job_id not in ("", job.id) or job.wants_unfunded:
                continue
            if exemption.kind == ExemptionKind.PROTECTION:
                approved_s = max(approved_s, exemption.protection_s)
            elif exemption.kind == ExemptionKind.RESERVATION:
                entry.flagship = True
            elif job.job_class == JobClass.SERVING:
                entry.serving_cap += exemption.cards * CARD
            else:
                continue
            # An exemption overdraws a spent budget. A project that has no budget at all runs unfunded.
            entry.always_charged = entry.account.node.budget > 0 or entry.account.entitlement > 0
        entry.protection_s = FOREVER_S if entry.serving_cap else self._protection_s(job.min_runtime_s, approved_s)
        limit_s = job.time_limit_s or FOREVER_S
        lane_s = self._lane_limit_s(job.job_class, entry.shape.cards, job.time_limit_s)
        if lane_s is not None and not job.wants_unfunded:
            entry.lane = (job.user, "") if job.user else ("", entry.account.id)
            entry.lane_limit_s = lane_s * (policy.turns_per_card if entry.shape.takes_turns else 1)
            limit_s = min(limit_s, lane_s)
        entry.hold_s = min(entry.protection_s, limit_s * (policy.turns_per_card if entry.shape.takes_turns else 1))
