"""The waits of all jobs, counted so that a cluster gains nothing by leaving jobs unstarted."""

from collections.abc import Sequence

from engine.simulation.figures import WaitFigures, starts_and_ends
from engine.simulation.replay import Replay
from engine.simulation.scenario import Scenario


def waits_of_all(scenario: Scenario, replay: Replay) -> WaitFigures:
    """A job that still waits counts to the end, even if no nodes could hold it.

    One that was cancelled first counts as the jobs that outwaited it do, which is Kaplan and Meier's estimate.
    Otherwise the more people gave up on a small cluster, the shorter its waits would look.
    """
    started_at, gone_at = starts_and_ends(scenario, replay)
    jobs, until_s = [trace.job for trace in scenario.jobs], scenario.until_s
    waits = sorted(
        (started_at[job.id] - job.submit_s, False)
        if job.id in started_at
        else (gone_at.get(job.id, until_s) - job.submit_s, job.id in gone_at)
        for job in jobs
    )
    longest_s = until_s - min(job.submit_s for job in jobs)
    return WaitFigures(
        jobs=len(jobs),
        started=len(started_at) / len(jobs),
        p50_s=_percentile_s(waits, 0.5, longest_s),
        p90_s=_percentile_s(waits, 0.9, longest_s),
    )


def _percentile_s(waits: Sequence[tuple[int, bool]], share: float, longest_s: int) -> int:
    """Each wait is given with whether a cancellation cut it short."""
    still_waiting = 1.0
    for place, (wait_s, was_cancelled) in enumerate(waits):
        if not was_cancelled:
            still_waiting *= 1 - 1 / (len(waits) - place)
            if round(1 - still_waiting, 9) >= share:
                return wait_s
    return longest_s
