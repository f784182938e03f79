"""What would start a waiting job now, and what might start it sooner."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from engine.advice.changes import Change, ChangeKind, ladders
from engine.advice.estimates import StartEstimate
from engine.advice.trial import Case, Trial

MAX_CHANCES = 3
SCREEN_FROM_JOBS = 2_000  # With more, each copy of the cluster costs too much to spend on a change that is hopeless.


@dataclass(frozen=True, slots=True, kw_only=True)
class Remedy:
    """A change with which the job gets cards in this very cycle, however long other jobs turn out to run."""

    change: Change
    start_s: int  # Now, or when the runs preempted for it have left.
    funded: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Chance:
    """A change with which the futures have the job start sooner. The real one may differ."""

    change: Change
    estimate: StartEstimate


def changes_to_try(trial: Trial) -> list[list[Change]]:
    job = trial.entry.job
    stopped = job.held or job.awaits_dependency or job.scheduler_reason  # No change to its request lifts these.
    return [] if stopped or trial.placed else list(ladders(trial))


def find_remedies(trial: Trial, changes: list[list[Change]]) -> Iterator[Remedy]:
    """The first of each list that helps. On a large cluster it spends the trial, so read its reasons first."""
    case = trial.case
    screens = len(case.snapshot.waiting) + len(case.snapshot.running) > SCREEN_FROM_JOBS
    for ladder in changes:
        for change in ladder:
            changed = change.applied(case)
            if screens and change.kind != ChangeKind.TRANSFER and not trial.admits(changed.job):
                continue
            if placed := Trial(changed).placed:
                yield Remedy(change=change, start_s=placed.started_at_s, funded=placed.funded)
                break


def find_chances(
    case: Case,
    changes: list[list[Change]],
    remedies: list[Remedy],
    as_it_is: StartEstimate,
    as_new: Callable[[int, tuple[str, ...]], StartEstimate | None],
) -> list[Chance]:
    """`as_new` gives the start of a new job of the project, by its cards and models."""
    found, request, sure = [], case.job.request, {remedy.change for remedy in remedies}
    for ladder in changes:
        for change in ladder[:2]:
            if change in sure or change.kind not in (ChangeKind.FEWER_GPUS, ChangeKind.ANOTHER_MODEL):
                break
            estimate = as_new(change.cards or request.cards, (change.model,) if change.model else request.models)
            if estimate and estimate.is_sooner_than(as_it_is):
                found.append(Chance(change=change, estimate=estimate))
                break
    return found[:MAX_CHANCES]
