"""Every reason for which a job waits, each checked by running the scheduler without it."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from engine.advice.lifting import Lift, without
from engine.advice.trial import Trial
from engine.reasons import Reason, ReasonCode
from engine.scheduling.machines import FREE


class Nature(StrEnum):
    POLICY = "policy"  # More hardware is not the cure.
    PHYSICS = "physics"
    JOB = "job"  # Its own state.


class Verdict(StrEnum):
    ENOUGH = "enough"  # Without this reason alone, the job starts.
    JOINT = "joint"  # No one reason is enough: without this one alone, it still waits.
    MINOR = "minor"  # Without this one alone it still waits, and without another it starts in spite of this one.


NATURES = {
    ReasonCode.QUOTA: Nature.POLICY,
    ReasonCode.HIGHER_PRIORITY: Nature.POLICY,
    ReasonCode.HEAD_OF_LINE: Nature.POLICY,
    ReasonCode.RESERVATION: Nature.POLICY,
    ReasonCode.SCHEDULER: Nature.POLICY,
    ReasonCode.NO_MATCHING_SPEC: Nature.PHYSICS,
    ReasonCode.HEALTH: Nature.PHYSICS,
    ReasonCode.TOPOLOGY: Nature.PHYSICS,
    ReasonCode.FRAGMENTATION: Nature.PHYSICS,
    ReasonCode.HELD: Nature.JOB,
    ReasonCode.DEPENDENCY: Nature.JOB,
}
_LIFTS = {
    ReasonCode.HELD: {Lift.HOLD},
    ReasonCode.DEPENDENCY: {Lift.DEPENDENCY},
    ReasonCode.SCHEDULER: {Lift.SCHEDULER},
    ReasonCode.QUOTA: {Lift.QUOTA},
    ReasonCode.HEALTH: {Lift.HEALTH},
    ReasonCode.TOPOLOGY: {Lift.TOPOLOGY},
    ReasonCode.FRAGMENTATION: {Lift.SHAPES},
    ReasonCode.RESERVATION: {Lift.RESERVATIONS},
    ReasonCode.HIGHER_PRIORITY: {Lift.QUEUE},
    ReasonCode.HEAD_OF_LINE: {Lift.QUEUE},
    ReasonCode.NO_MATCHING_SPEC: set(),
}
_BEHIND = {  # For a reason that shows only once those before it are gone.
    ReasonCode.HEALTH: "too many cards would be degraded, drained or down",
    ReasonCode.TOPOLOGY: "the free cards would not lie in one rack or switch domain",
    ReasonCode.FRAGMENTATION: "the free cards would be scattered over too many nodes",
    ReasonCode.HIGHER_PRIORITY: "the cards would go to a job ahead of it",
    ReasonCode.HEAD_OF_LINE: "it could not pass the jobs ahead of it in line",
    ReasonCode.RESERVATION: "the free cards would be kept for a reservation or for the fast lane",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckedReason:
    reason: Reason
    verdict: Verdict

    @property
    def nature(self) -> Nature:
        return NATURES[self.reason.code]


def checked_reasons(trial: Trial) -> list[CheckedReason]:
    """The deciding one first. Empty if the job gets its cards in this cycle."""
    if trial.placed:
        return []

    @cache
    def attempt(lifts: frozenset[Lift]) -> Trial:
        return Trial(without(trial.case, lifts)) if lifts else trial

    found = list(trial.reasons())
    census, shape = trial.explainer.census, trial.entry.shape
    lifts = {reason.code: set(_LIFTS[reason.code]) for reason in found}
    if ReasonCode.HIGHER_PRIORITY in lifts and census.room(FREE, shape.mask) < shape.cards:
        lifts[ReasonCode.HIGHER_PRIORITY].add(Lift.RUNS)

    def without_all() -> Trial:
        return attempt(frozenset(lift for its in lifts.values() for lift in its))

    def behind(code: ReasonCode) -> Reason:
        """Its facts are the real cluster's, not those of the copy on which it showed."""
        return Reason(code=code, text=f"Even then, {_BEHIND[code]}.", facts=census.facts(shape, code))

    # Lift all that is known. If the job still waits, there is a further reason behind those.
    while not (rest := without_all()).placed and ReasonCode.NO_MATCHING_SPEC not in lifts:
        if new := [reason for reason in rest.reasons() if reason.code not in lifts]:
            found.append(behind(new[0].code) if new[0].code in _BEHIND else new[0])
            lifts[new[0].code] = set(_LIFTS[new[0].code])
        elif ReasonCode.HIGHER_PRIORITY not in lifts:
            found.append(behind(ReasonCode.HIGHER_PRIORITY))
            lifts[ReasonCode.HIGHER_PRIORITY] = {Lift.QUEUE}
        elif Lift.RUNS not in lifts[ReasonCode.HIGHER_PRIORITY]:
            lifts[ReasonCode.HIGHER_PRIORITY].add(Lift.RUNS)
        else:
            break

    enough = {code for code, its in lifts.items() if attempt(frozenset(its)).placed}
    not_enough = Verdict.MINOR if enough else Verdict.JOINT
    checked = [CheckedReason(reason=r, verdict=Verdict.ENOUGH if r.code in enough else not_enough) for r in found]
    return sorted(checked, key=lambda item: item.verdict == Verdict.MINOR)
