from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from django.db.models import QuerySet

from budgets.charges import accrue
from budgets.periods import Days
from budgets.quarters import Quarter
from common.database import BATCH, InList, consistent_read
from dashboards.summaries.period import site_period
from dashboards.summaries.sheets import LAYOUTS
from scheduler_bridge.models import Job
from scheduler_bridge.spans import jobs_alive
from scheduler_bridge.telemetry.job_totals import JobTotals, amounts_by_job, figures_of, job_days

NAMES = {
    "id": "pk",
    "job": "job_id",
    "cluster": "cluster__name",
    "name": "name",
    "user": "user__name",
    "project_id": "project_id",
}


class JobRows(Sequence[dict[str, Any]]):
    """The jobs that held cards in the period, the most idle first. Only the rows that are read get their names."""

    def __init__(self, jobs: QuerySet[Job], period: Quarter | Days) -> None:
        accrue()
        self._amounts = amounts_by_job(_days_of(jobs, period))
        self._figures = figures_of(self._amounts)
        self._order = ["-idle_card_hours", "-card_hours"]
        self._places: np.ndarray | None = None  # Sorted only once a row is read.
        self.total = JobTotals.summing(self._amounts)

    def order_by(self, ordering: str) -> None:
        """By a field of `JobTotals`, falling after a minus sign. Unknown figures come last either way."""
        self._order = list(dict.fromkeys([ordering, *self._order]))
        self._places = None

    def __len__(self) -> int:
        return len(self._amounts)

    def __getitem__(self, places: Any) -> Any:
        is_slice = isinstance(places, slice)
        if self._places is None:
            keys = [self._figures[name.lstrip("-")] * (-1 if name[0] == "-" else 1) for name in self._order]
            self._places = np.lexsort(keys[::-1])
        rows = _named(self._amounts.iloc[self._places[places if is_slice else [places]]])
        return rows if is_slice else rows[0]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for start in range(0, len(self), BATCH):
            yield from self[start : start + BATCH]


@consistent_read()
def _days_of(jobs: QuerySet[Job], days: Quarter | Days) -> pd.DataFrame:
    """Rows of `job_days`. They come from the summaries, and from the records where those lag."""
    summed, gaps = site_period(days.first_day, days.last_day).up_to_date("jobs")
    if len(summed):
        wanted = jobs.filter(jobs_alive(days.start_s, days.end_s)).order_by().values_list("pk", flat=True)
        summed = summed[summed["job"].isin(np.fromiter(wanted, np.int64))]
    recent = [row for gap in gaps for row in job_days(jobs.filter(cluster=gap.cluster), gap.days)]
    return pd.concat([summed, LAYOUTS["jobs"].frame(recent)], ignore_index=True)


def _named(amounts: pd.DataFrame) -> list[dict[str, Any]]:
    keys = amounts.index.tolist()
    found = Job.objects.filter(pk__in=InList(keys)).values_list(*NAMES.values())
    names = {row[0]: dict(zip(NAMES, row, strict=True)) for row in found}
    totals = zip(keys, JobTotals.of(amounts), strict=True)
    return [names[key] | figures._asdict() for key, figures in totals if key in names]
