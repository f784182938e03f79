"""More demand of the same kind."""

from collections.abc import Sequence
from dataclasses import replace
from math import floor
from random import Random

from engine.simulation.scenario import TraceJob
from engine.units import HOUR_S

SEED = 1


def grown(jobs: Sequence[TraceJob], percent: int, until_s: int) -> tuple[TraceJob, ...]:
    """The jobs, and that share of them again. Each copy comes within an hour of its original, so peaks stay peaks.

    Copies are taken at even steps through the jobs, sorted by project, class, size and length. So the mix stays as it
    is, where a plain random draw could double a project's work by picking its one huge job.
    """
    random, copies = Random(SEED), []
    due = random.random()
    for trace in sorted(jobs, key=_kind) if percent else ():
        due += percent / 100
        for number in range(floor(due)):
            delay_s = random.randrange(min(HOUR_S, until_s - trace.job.submit_s))
            job = replace(trace.job, id=f"{trace.job.id}+{number + 1}", submit_s=trace.job.submit_s + delay_s)
            gives_up_at_s = trace.gives_up_at_s and trace.gives_up_at_s + delay_s
            copies.append(replace(trace, job=job, gives_up_at_s=gives_up_at_s))
        due %= 1
    return (*jobs, *copies)


def _kind(trace: TraceJob) -> tuple[str, str, int, int]:
    return trace.job.project_id, trace.job.job_class, trace.job.request.parts, trace.duration_s
