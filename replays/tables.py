from collections.abc import Callable
from typing import Any

import django_tables2 as tables
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.formats import date_format
from django.utils.html import format_html

from common.tables import NUMERIC, TimeColumn
from common.templatetags.figures import amount, span
from replays.measures import percentage, signed
from replays.models import Replay
from replays.rows import Row


class ReplayTable(tables.Table):
    comparison = tables.Column("Comparison", accessor="pk", linkify=lambda record: record.get_absolute_url())
    clusters = tables.ManyToManyColumn(verbose_name="Clusters")
    first_day = tables.Column("Days", attrs={"td": {"class": "time"}})
    state = tables.Column("State", accessor="task__state")
    creator = tables.Column("By", default="", order_by="creator__username")
    created_s = TimeColumn("Started")

    class Meta:
        empty_text = "No replay has been run yet."

    def render_comparison(self, record: Replay) -> str:
        return str(record)

    def render_first_day(self, record: Replay) -> str:
        return " to ".join(date_format(day, "j M Y") for day in (record.first_day, record.last_day))

    def render_state(self, record: Replay) -> str:
        return render_to_string("background/state.html", {"task": record.task})

    def value_state(self, record: Replay) -> str:
        return record.task.state


class SideColumn(tables.Column):
    """Written for people on the page, and as a bare number in the export."""

    def __init__(self, title: str, show: Callable[[Any], str] | None, letter: str = "") -> None:
        attrs = NUMERIC | ({"th": {"class": f"number of-{letter}"}} if letter else {})
        super().__init__(title, attrs=attrs, default="–", initial_sort_descending=True)
        self.show = show

    def render(self, value: float, record: Row) -> str:
        return (self.show or record["measure"].show)(value)

    def value(self, value: float) -> float:
        return round(value, 4)


class ChangeColumn(SideColumn):
    def render(self, value: float, record: Row) -> str:
        return signed(self.show or record["measure"].show, value)


class _MeasureColumn(tables.Column):
    def render(self, value: str, record: Row) -> str:
        return format_html('{}<div class="help">{}</div>', value, record["measure"].meaning)

    def value(self, value: str) -> str:
        return value


def _side_columns(key: str, title: str, show: Callable[[Any], str] | None) -> list[tuple[str, tables.Column]]:
    return [(f"{key}_{letter}", SideColumn(f"{title} {letter.upper()}".strip(), show, letter)) for letter in "ab"]


def _compared(key: str, title: str, show: Callable[[Any], str] | None) -> list[tuple[str, tables.Column]]:
    return [*_side_columns(key, title, show), (f"{key}_change", ChangeColumn(f"{title} B − A".strip(), show))]


def _table(rows: list[Row], *columns: tuple[str, tables.Column], **options: Any) -> tables.Table:
    return tables.Table(rows, extra_columns=columns, **options)


def totals(rows: list[Row]) -> tables.Table:
    return _table(rows, ("label", _MeasureColumn("Figure")), *_compared("value", "", None), orderable=False)


def teams(rows: list[Row]) -> tables.Table:
    team = tables.Column("Project", linkify=lambda record: record["node"] and reverse("budget", args=[record["node"]]))
    keys = ("owed", "delivered", "lost", "budget")
    amounts = [column for key in keys for column in _side_columns(key, key.capitalize(), amount)]
    gain = ChangeColumn("Gain B − A", amount)
    return _table(rows, ("name", team), ("gain", gain), *_compared("share", "Of owed", percentage), *amounts)


def waits(rows: list[Row], title: str) -> tables.Table:
    return _table(
        rows,
        ("name", tables.Column(title)),
        ("jobs_a", SideColumn("Jobs", amount)),
        *_side_columns("started", "Started", percentage),
        *_compared("p50_s", "Median wait", span),
        *_compared("p90_s", "p90 wait", span),
    )


def preemptions(rows: list[Row]) -> tables.Table:
    empty_text = "Neither side preempted a run."
    return _table(rows, ("name", tables.Column("Cause")), *_side_columns("runs", "Runs", amount), empty_text=empty_text)


def days(rows: list[Row]) -> tables.Table:
    return _table(rows, ("day", tables.Column("Day")), *_side_columns("held", "Cards held", amount))
