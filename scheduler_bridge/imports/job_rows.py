"""Reads a file of jobs, in plain columns or as sacct prints them."""

from collections.abc import Iterator

from scheduler_bridge.imports import plain_jobs, sacct_jobs
from scheduler_bridge.records import JobRecord
from tabular import Source
from tabular.table import open_table


def read_jobs(source: Source, *, replay: bool = False) -> Iterator[JobRecord]:
    """Stream the runs that hold or ask for a GPU. BadFile comes at the end, so store them in a transaction.

    With `replay`, a duration may stand in for a start and an end, and each job that ran has `duration_s`.
    """
    plain = plain_jobs.REPLAY_LAYOUT if replay else plain_jobs.LAYOUT
    with open_table(source, sacct_jobs.LAYOUT, plain) as table:
        reader = plain_jobs if table.layout is plain else sacct_jobs
        records = reader.records(table, replay=replay)
        if first := next(records, None):
            yield first
            yield from records
        else:
            source.warn("holds no GPU jobs.")
