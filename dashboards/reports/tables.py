from typing import Any

import django_tables2 as tables
from django.urls import reverse

from common.tables import NumberColumn, TimeColumn
from common.templatetags.figures import amount, path
from dashboards.operations.blocks import FORMATS
from dashboards.operations.scope import card_hours
from dashboards.reports.scorecard import Line
from scheduler_bridge.backends.wording import cause_text
from scheduler_bridge.models import AdvisedStop


class AtRiskColumn(NumberColumn):
    def render(self, value: float) -> str:  # type: ignore[override]
        return amount(card_hours(value))

    def value(self, value: float | None) -> float | None:
        return super().value(card_hours(value or 0))


class StopsTable(tables.Table):
    name = tables.Column("Name")
    preemptions = NumberColumn("Preempted")
    no_checkpoint = NumberColumn("No checkpoint")
    lost = AtRiskColumn("Card-hours at risk")
    ended = NumberColumn("Ended")

    def render_name(self, value: str) -> str:
        return path(value)

    def value_name(self, value: str) -> str:
        return value


class RunsTable(tables.Table):
    job = tables.Column("Job", "run__job__job_id", linkify=lambda record: reverse("job", args=[record.run.job_id]))
    cluster = tables.Column("Cluster", "cluster__name")
    project = tables.Column("Project", "run__job__project__path")
    user = tables.Column("User", "run__job__user__name", default="", attrs={"td": {"class": "time"}})
    at_s = TimeColumn("First advised")
    cause = tables.Column("Why")
    checkpoints = tables.BooleanColumn(verbose_name="Checkpoints", yesno="yes,no")
    at_risk = AtRiskColumn("Card-hours at risk")

    def render_cause(self, record: AdvisedStop) -> str:
        return cause_text(record.cause)


def scorecard_row(line: Line) -> dict[str, Any]:
    write, change = FORMATS[line.measure.kind], line.change
    if change is None:
        difference = ""
    elif line.measure.kind == "percent":
        difference = f"{points:+g} points".replace("-", "−") if (points := round(change * 100, 1)) else "none"
    else:
        difference = f"{'+' if change > 0 else '−'}{write(abs(change))}" if change else "none"
    sides = [{"text": write(score.value), "score": score} for score in (line.before, line.after)]
    return {"label": line.measure.label, "sides": sides, "change": difference}
