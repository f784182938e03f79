"""The output of a replay."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from engine.actions import Cause
from engine.cluster import Spot
from engine.shares import ShareTotals
from engine.simulation.scenario import Failure
from engine.snapshot import Snapshot


class Outcome(StrEnum):
    COMPLETED = "completed"
    PREEMPTED = "preempted"  # And requeued, if the job is requeueable.
    FAILED = "failed"  # Killed by hardware; requeued likewise.
    ENDED = "ended"  # Idle, overlong or at its time limit.
    RUNNING = "running"  # Still going when the replay ends.


class Segment(NamedTuple):
    start_s: int
    end_s: int
    funded: bool


class RunRecord(NamedTuple):
    job_id: str
    spots: tuple[Spot, ...]
    segments: tuple[Segment, ...]  # At least one, back to back.
    outcome: Outcome
    cause: Cause | None  # Why it was preempted or ended.
    preempted_for: str | None  # A job id.
    lost_s: int  # Time spent on restarting, and on work that a failure or a preemption destroyed.

    @property
    def start_s(self) -> int:
        return self.segments[0].start_s

    @property
    def end_s(self) -> int:
        return self.segments[-1].end_s


class Refund(NamedTuple):
    job_id: str
    project_id: str
    at_s: int
    amount: int  # Weighted part-seconds.


@dataclass(frozen=True, slots=True, kw_only=True)
class Replay:
    runs: tuple[RunRecord, ...]  # In the order in which they ended.
    refunds: tuple[Refund, ...]
    final: Snapshot  # At `until_s`, ready for `decide`.
    remaining_s: Mapping[str, int]  # For each job that waits or runs in `final`, restart cost included.
    serving_runs: tuple[RunRecord, ...] = ()  # The replicas of `Scenario.serving`, which `runs` leaves out.
    failures: tuple[Failure, ...] = ()  # The scenario's, and those that wear caused.
    shares: Mapping[str, ShareTotals] = field(default_factory=dict)  # By project, over all periods.
    shares_by_model: Mapping[str, Mapping[str, ShareTotals]] = field(default_factory=dict)  # While grants named some.
