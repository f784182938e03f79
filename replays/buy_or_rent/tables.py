from collections.abc import Callable
from datetime import date
from typing import Any

import django_tables2 as tables
from django.conf import settings
from django.template.loader import render_to_string
from django.utils.formats import date_format

from background.models import Task
from common.tables import NUMERIC, TimeColumn
from common.templatetags.figures import UNKNOWN, amount, span
from replays.buy_or_rent.curves import Row
from replays.measures import percentage, signed


class ComparisonTable(tables.Table):
    title = tables.Column("Comparison", linkify=lambda record: record.url)
    days = tables.Column("Days", accessor="arguments", orderable=False, attrs={"td": {"class": "time"}})
    state = tables.Column("State")
    owner = tables.Column("By", default="", order_by="owner__username")
    created_s = TimeColumn("Started")

    def render_days(self, value: dict[str, Any]) -> str:
        return " to ".join(date_format(date.fromisoformat(value[end]), "j M Y") for end in ("first_day", "last_day"))

    def render_state(self, record: Task) -> str:
        return render_to_string("background/state.html", {"task": record})

    def value_state(self, record: Task) -> str:
        return record.state


class _Figure(tables.Column):
    """Written for people on the page, and as a bare number in the export."""

    def __init__(self, title: str, show: Callable[[Any], str] = amount, default: str = UNKNOWN) -> None:
        super().__init__(title, attrs=NUMERIC, default=default)
        self.show = show

    def render(self, value: float) -> str:
        return self.show(value)

    def value(self, value: float | None) -> float | None:
        return value


class _UnitCost(_Figure):
    empty_values = ()

    def render(self, value: float | None, record: Row) -> str:  # type: ignore[override]
        if value is None:
            return UNKNOWN if record["extra_cost"] is None else "–"
        return f"{value:,.2f}"


def _change(value: float) -> str:
    return signed(amount, value)


class OptionTable(tables.Table):
    option = tables.Column("Option")
    cost = _Figure(f"Cost, {settings.CURRENCY}")
    extra_cost = _Figure("Extra cost", _change)
    cost_per_extra_card_hour = _UnitCost(f"{settings.CURRENCY} for an extra card-hour")
    p90_wait_s = _Figure("p90 wait", span)
    p50_wait_s = _Figure("Median wait", span)
    started = _Figure("Jobs started", percentage)
    completed_jobs = _Figure("Jobs done")
    owed_delivered = _Figure("Delivered of owed", percentage, "–")
    work = _Figure("Work, card-hours")
    extra_work = _Figure("Extra work", _change)
    rented_card_hours = _Figure("Rented card-hours")
