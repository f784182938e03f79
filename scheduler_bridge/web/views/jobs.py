"""One job: its runs, how it used its cards, its protection, and what stopped it."""

from collections import defaultdict
from typing import Any

import django_tables2 as tables
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.html import format_html

from budgets.models import Segment, TreeNode
from budgets.rates import RateCard
from budgets.statements.unfunded import unfunded_price
from common import clock
from common.tables import NumberColumn, PercentColumn, TimeColumn, show
from common.templatetags.figures import cards, span
from engine.units import CARD, HOUR_S
from people.access import user_of
from people.models import User
from scheduler_bridge.backends.wording import cause_text
from scheduler_bridge.models import Job, Run
from scheduler_bridge.records import JobState
from scheduler_bridge.state.protections import Protections
from scheduler_bridge.state.reason_wording import scheduler_text
from scheduler_bridge.state.start_wording import start_text
from scheduler_bridge.state.starts import reading_s, starts_of
from scheduler_bridge.telemetry.idle import options_of
from scheduler_bridge.web.job_report.advice import advice_on
from scheduler_bridge.web.job_report.charts import RunCharts
from scheduler_bridge.web.job_report.report import JobReport

MOST_NAMED = 8  # A longer list of nodes is folded.


class RunTable(tables.Table):
    start_s = TimeColumn("Start")
    end_s = TimeColumn("End")
    cards = tables.Column("Cards", attrs={"td": {"class": "time"}})
    nodes = tables.Column("Nodes")
    funding = tables.Column("Funding")
    card_hours = NumberColumn("Card-hours")
    charged = NumberColumn("GPU-hours charged")
    outcome = tables.Column("Outcome")

    class Meta:
        orderable = False

    def render_nodes(self, value: str) -> str:
        if (count := value.count(",") + 1) <= MOST_NAMED:
            return value
        return format_html("<details><summary>{} nodes</summary>{}</details>", count, value)

    def value_nodes(self, value: str) -> str:
        return value

    def render_outcome(self, value: str, record: dict[str, Any]) -> str:
        if job := record["stopped_for"]:
            link = job.get_absolute_url()
            return format_html('{} The cards went to <a href="{}">job {}</a>.', value, link, job.job_id)
        return value

    def value_outcome(self, value: str) -> str:
        return value


class SpanColumn(NumberColumn):
    """Takes seconds, and exports hours."""

    def render(self, value: float) -> str:  # type: ignore[override]
        return span(value) if value else "0"

    def value(self, value: float | None) -> float | None:
        return super().value(value and value / HOUR_S)


class CardTable(tables.Table):
    node = tables.Column()
    card = tables.Column()
    measured_s = SpanColumn("Hours measured")
    idle_s = SpanColumn("Hours idle")
    utilization = PercentColumn("Utilization")
    peak_gib = NumberColumn("Peak memory, GiB", default="unknown")


def job_page(request: HttpRequest, pk: int) -> HttpResponse:
    user, now_s = user_of(request), clock.now_s()
    job = get_object_or_404(Job.objects.visible_to(user).select_related("cluster", "project", "account", "user"), pk=pk)
    report = JobReport(job, request.GET.get("run", ""))
    runs = report.runs
    rows = _rows(runs, user)
    current = runs[0] if runs and runs[0].end_s is None and job.state == JobState.RUNNING else None
    promised_s = Protections(job.cluster, now_s).promised_s(job)
    start = starts_of([job]).get(job.pk)
    context = {
        "job": job,
        "needs": job.needed,
        "models": job.model_names.replace("|", " or "),
        "sees_project": TreeNode.objects.visible_to(user, only=job.project_id).exists(),
        "runs": show(request, RunTable(rows), "runs"),
        "report": report,
        "advice": advice_on(report),
        "charged": sum(row["charged"] for row in rows),
        "preemptions": job.runs.preempted().count(),
        "current": current,
        "unfunded_price": unfunded_price,
        "stop_reason": current and cause_text(current.stop_cause),
        "is_enforced": job.cluster.mode == job.cluster.Mode.ENFORCE,
        "protection_s": promised_s,
        "protected_until_s": current and current.protected_from_s(job) + promised_s,
        "now_s": now_s,
        "likely_start": start_text(start, reading_s(job.cluster)) if start else "",
        "reasons": _reasons(job),
    }
    if report.cards:
        idle_below, node = options_of(job.cluster).idle_below, request.GET.get("node", "")
        context["charts"] = RunCharts(report.cards, node, idle_below, report.card_gib)
        cards_table = CardTable(report.cards.cards, order_by="-idle_s")
        context["card_table"] = show(request, cards_table, "cards", per_page=8)
    return render(request, "bridge/job.html", context)


def _reasons(job: Job) -> list[str]:
    texts, said = [reason["text"] for reason in job.reasons or ()], job.needed.scheduler_reason
    return [*texts, scheduler_text(said)] if said and all(f'"{said}"' not in text for text in texts) else texts


def _rows(runs: list[Run], user: User) -> list[dict[str, Any]]:
    rates = RateCard()
    part_seconds: dict[int, int] = defaultdict(int)
    charged_ms: dict[int, int] = defaultdict(int)
    for segment in Segment.objects.filter(run_id__in=[run.pk for run in runs]):
        for day, seconds in clock.split_by_day(segment.start_s, segment.end_s):
            part_seconds[segment.run_id] += segment.parts * seconds
            if segment.funded:
                rate = rates.on(day, segment.cluster, segment.model_id)
                charged_ms[segment.run_id] += rate.gpu_ms(segment.parts * seconds)
    beneficiaries = Job.objects.visible_to(user).in_bulk([run.stopped_for_id for run in runs if run.stopped_for_id])
    return [
        {
            "start_s": run.start_s,
            "end_s": run.end_s,
            "cards": f"{cards(run.parts)} {run.model_names.replace('|', ', ')}",
            "nodes": ", ".join(run.node_names),
            "funding": _funding(run),
            "card_hours": part_seconds[run.pk] / (CARD * HOUR_S),
            "charged": charged_ms[run.pk] / (1000 * HOUR_S),
            "outcome": _outcome(run, run.stopped_for_id in beneficiaries),
            "stopped_for": beneficiaries.get(run.stopped_for_id or 0) if run.state != JobState.COMPLETED else None,
        }
        for run in runs
    ]


def _funding(run: Run) -> str:
    steps = [bool(funded) for _, funded in run.funding or [(0, True)]]
    return "partly funded" if len(set(steps)) > 1 else "funded" if steps[0] else "unfunded"


def _outcome(run: Run, sees_beneficiary: bool) -> str:
    if run.state == JobState.NODE_FAILED:
        return "Killed by a hardware failure."
    if run.state == JobState.LOST:
        return "It left the cluster, and no record of its end has come."
    if not run.stop_cause or run.state == JobState.COMPLETED:
        return f"{run.get_state_display().capitalize()}."
    verb = "Stopping" if run.end_s is None else "Preempted" if run.stopped_for_id else "Stopped"
    hidden = " The cards went to another project's job." if run.stopped_for_id and not sees_beneficiary else ""
    return f"{verb}. {cause_text(run.stop_cause)}{hidden}"
