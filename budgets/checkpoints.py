"""Writes and checks the checkpoints that `budgets.tallies` reads."""

from collections.abc import Collection, Iterator
from datetime import date, timedelta

from budgets.models import Checkpoint
from budgets.paying import Purse
from budgets.purses import purses_of
from budgets.quarters import Quarter
from budgets.sources import all_earmarks
from budgets.staging import Turns
from budgets.tallies import paid_quarters, stored_progress
from common import clock
from common.database import batches, lock

PROJECTS_AT_ONCE = 20


def keep_checkpoints() -> None:
    """Runs on a timer. It stops at yesterday, as today's usage changes with every cycle."""
    yesterday, turns = clock.today() - timedelta(days=1), Turns()
    for project_ids in batches(_all_purses(), PROJECTS_AT_ONCE):
        with turns.turn():
            lock("budgets")
            stored = stored_progress(project_ids)
            new = [
                Checkpoint(period=str(quarter), project_id=project_id, **progress._asdict())
                for quarter, project_id, progress, _ in paid_quarters(_all_purses(project_ids), yesterday, stored)
                if progress != stored.get((str(quarter), project_id))
            ]
            Checkpoint.objects.bulk_create(
                new,
                update_conflicts=True,
                unique_fields=["project", "period"],
                update_fields=["last_day", "basis", "sums"],
            )


def wrong_checkpoints() -> Iterator[str]:
    """The quarters for which checkpoints give other sums than paying day by day does."""
    purses, last_day = _all_purses(), Quarter.current().last_day
    quick, slow = (paid_quarters(purses, last_day, stored) for stored in (stored_progress(purses), {}))
    for ours, right in zip(quick, slow, strict=True):
        if ours != right:
            yield f"The checkpoint of project {ours.project_id} in {ours.quarter}"


def _all_purses(project_ids: Collection[int] | None = None) -> dict[int, list[Purse]]:
    earmarks = all_earmarks()
    return purses_of(earmarks, project_ids, date.min, Quarter.current().last_day) if earmarks else {}
