"""The likely start, in any table of jobs."""

from typing import Any

import django_tables2 as tables
from django.utils.html import format_html

from scheduler_bridge.models import Job
from scheduler_bridge.state.start_wording import brief_start, iso_time, start_text
from scheduler_bridge.state.starts import is_held_back, reading_s, starts_of


class StartColumn(tables.Column):
    def __init__(self) -> None:
        attrs = {"td": {"class": "time"}}
        super().__init__("Likely start", accessor="pk", orderable=False, attrs=attrs)

    def render(self, record: Job, table: tables.Table) -> str:
        if (estimate := _starts(table).get(record.pk)) is None:
            return format_html('<span class="muted">{}</span>', "blocked" if is_held_back(record) else "unknown")
        now_s = reading_s(record.cluster)
        return format_html('<span title="{}">{}</span>', start_text(estimate, now_s), brief_start(estimate, now_s))

    def value(self, record: Job, table: tables.Table) -> str | None:
        estimate = _starts(table).get(record.pk)
        return iso_time(estimate.likely_s) if estimate else None


def start_note(job: Job, table: tables.Table) -> str:
    """A second line in a cell, for a table that has no room for the column."""
    now_s = reading_s(job.cluster)
    if (estimate := _starts(table).get(job.pk)) is None:
        return ""
    note = '<br><small class="muted" title="{}">likely&nbsp;{}</small>'
    return format_html(note, start_text(estimate, now_s), brief_start(estimate, now_s).replace(" ", "\N{NBSP}"))


def _starts(table: tables.Table) -> Any:
    """Those of a whole page are read at once."""
    if not hasattr(table, "starts"):
        table.starts = starts_of(row.record for row in table.paginated_rows)
    return table.starts
