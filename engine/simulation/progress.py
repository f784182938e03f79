"""How far a simulated run has come."""

from engine.actions import Cause
from engine.simulation.replay import Outcome, Segment


class Progress:
    __slots__ = (
        "cause",
        "counted_to_s",
        "fate",
        "pace",
        "preempted_for",
        "restart_s",
        "segment_start_s",
        "segments",
        "sharers",
        "work_at_start_s",
        "work_s",
    )

    def __init__(self, now_s: int, work_s: int, restart_s: int, pace: float = 1) -> None:
        self.pace = pace  # Seconds of work that a second on these cards does. A restart is no quicker for it.
        self.work_at_start_s = work_s
        self.restart_s = restart_s
        self.work_s: float = work_s + restart_s * pace  # Left at `counted_to_s`, with a card to itself.
        self.counted_to_s = self.segment_start_s = now_s
        self.sharers = 1  # How many take turns on its card.
        self.segments: list[Segment] = []
        self.fate: Outcome | None = None  # What happens at its deadline, once it has notice.
        self.cause: Cause | None = None
        self.preempted_for: str | None = None

    def count_to(self, now_s: int) -> None:
        self.work_s = max(0, self.work_s - (now_s - self.counted_to_s) * self.pace / self.sharers)
        self.counted_to_s = now_s

    def done_at_s(self) -> int:
        return self.counted_to_s + round(self.work_s * self.sharers / self.pace)

    def close_segment(self, now_s: int, funded: bool) -> None:
        if now_s > self.segment_start_s or not self.segments:
            self.segments.append(Segment(self.segment_start_s, now_s, funded))
        self.segment_start_s = now_s
