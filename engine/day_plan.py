"""The planner's output."""

from dataclasses import dataclass

from engine.forecasting.run_times import RunTime

LEAST_GAIN = 0.001  # A plan that gains no more than this is as good as the order of `fairshare`.


@dataclass(frozen=True, slots=True, kw_only=True)
class Block:
    """One unbroken stay of a job on its nodes."""

    job_id: str
    cards: tuple[tuple[str, int], ...]  # Each node, with the job's cards there.
    start_s: int
    end_s: int  # As forecast. It may lie beyond the plan.
    run_time: RunTime
    is_running: bool = False
    is_lent: bool = False  # It ends because serving is forecast to take the cards back.


@dataclass(frozen=True, slots=True, kw_only=True)
class DayPlan:
    """Serving's replicas have no blocks, and nor have waiting slices, lane jobs and jobs that find no room."""

    from_s: int
    until_s: int
    blocks: tuple[Block, ...]
    gain: float  # The value that the search's order is forecast to add to that of `fairshare`, as a share of it.

    @property
    def reorders(self) -> bool:
        """If not, jobs start as under `fairshare`, and the blocks are in its order."""
        return self.gain > LEAST_GAIN
