from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import django_tables2 as tables
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from common.tables import NUMERIC, CardsColumn, LargeTable, NumberColumn, TimeColumn
from common.templatetags.figures import cards, percent, span
from engine.units import CARD, HOUR_S
from scheduler_bridge.models import ChangeRecord, Job
from scheduler_bridge.state.delivery import ProjectDelivery
from scheduler_bridge.state.reason_wording import brief_reason
from scheduler_bridge.web.start_column import StartColumn

ONE_LINE = {"td": {"class": "time"}}
PROSE = {"td": {"class": "prose"}}


class QueueTable(tables.Table):
    place = NumberColumn("Place")
    job_id = tables.Column("Job", linkify=True)
    project = tables.Column("Project", accessor="project__name", attrs=ONE_LINE)
    user = tables.Column("User", accessor="user__name", attrs=ONE_LINE)
    parts = CardsColumn("Cards")
    would_be_funded = tables.Column("Would run")
    submit_s = tables.Column("Submitted", attrs=ONE_LINE)
    likely_start = StartColumn()
    reasons = tables.Column("Why it waits", orderable=False, attrs=PROSE, empty_values=())

    class Meta:
        empty_text = "No job that you can see is waiting."

    def __init__(self, jobs: object, now_s: int) -> None:
        super().__init__(jobs)
        self.now_s = now_s

    def render_parts(self, record: Job) -> str:
        copies = record.needed.copies
        asked = f"{cards(record.parts)} {record.model_names.replace('|', ' or ')}".strip()
        return f"{copies:,} × {asked}" if copies > 1 else asked

    def value_parts(self, record: Job) -> float:
        return record.parts * record.needed.copies / CARD

    def render_would_be_funded(self, value: bool) -> str:
        return "funded" if value else "unfunded"

    def render_submit_s(self, value: int) -> str:
        return f"{span(self.now_s - value)} ago"

    def render_reasons(self, record: Job) -> str:
        text = brief_reason(record)
        return format_html('{} <a href="{}">Why?</a>', text, reverse("why", args=[record.pk]))

    def value_reasons(self, value: list[dict[str, str]] | None) -> str:
        return value[0]["text"] if value else ""


class DeliveryTable(tables.Table):
    path = tables.Column("Project", linkify=("budget", [tables.A("id")]))
    owed = NumberColumn("Owed, GPU-hours")
    delivered = NumberColumn("Delivered, GPU-hours")
    ratio = tables.Column("Delivered ÷ owed", attrs=NUMERIC)

    class Meta:
        empty_text = "No project that you can see had jobs here."

    def __init__(self, projects: Sequence[ProjectDelivery]) -> None:
        super().__init__(
            [
                asdict(p) | {"owed": p.owed / HOUR_S, "delivered": p.delivered / HOUR_S, "ratio": p.ratio}
                for p in projects
            ]
        )

    def render_ratio(self, value: float, record: dict[str, object]) -> str:
        if record["is_far_behind"]:
            return format_html('<span class="tag warn">far behind</span> {}', percent(value))
        return percent(value)

    def value_ratio(self, value: float) -> float:
        return round(value, 3)


class ChangeTable(LargeTable):
    at_s = TimeColumn("When")
    text = tables.Column("Change", attrs=PROSE, linkify=lambda record: record.job and record.job.get_absolute_url())
    reason = tables.Column("Why", orderable=False, attrs=PROSE)
    status = tables.Column("Result")

    class Meta:
        empty_text = "No change is on record yet."

    def render_status(self, record: ChangeRecord) -> SafeString:
        tone = "bad" if record.status == ChangeRecord.Status.FAILED else ""
        return format_html('<span class="tag {}">{}</span> {}', tone, record.status, record.detail)

    def exported(self) -> dict[str, tuple[Any, ...]]:
        return {"status": (lambda status, detail: f"{status} {detail}".strip(), "status", "detail")}


class AdviceTable(tables.Table):
    text = tables.Column("Change", attrs=PROSE)
    reason = tables.Column("Why", attrs=PROSE)

    class Meta:
        orderable = False
        empty_text = "Nothing: the cluster is in line with the budgets."


class ClusterTable(tables.Table):
    name = tables.Column("Cluster", linkify=lambda record: record["url"])
    source = tables.Column("Data from")
    mode = tables.Column("Mode")
    models = tables.Column("Models")
    installed = CardsColumn("Cards")
    healthy = CardsColumn("Healthy")
    held = CardsColumn("Held")
    waiting = NumberColumn("Jobs waiting")
    age = tables.Column("Last read", orderable=False)
    problem = tables.Column("Problem", orderable=False, attrs={"td": {"class": "warn"}}, default="")
