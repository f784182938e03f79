"""Runs a search's trials on this machine's cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from common.processes import on_cores
from engine.evolution.results import TrialResult
from engine.evolution.trials import Trial, run_trial
from engine.evolution.workloads import Site
from tuning.store import RunTrials


@contextmanager
def on_this_machine(site: Site, workers: int | None, after_each: Callable[[], None]) -> Iterator[RunTrials]:
    workers = workers or min(16, os.cpu_count() or 1)
    with on_cores(run_trial, site, workers, if_lost="Run the command again to resume.") as run_all:

        def run(trials: Iterable[Trial]) -> Iterator[TrialResult]:
            for result in run_all(trials):
                yield result
                after_each()

        yield run
