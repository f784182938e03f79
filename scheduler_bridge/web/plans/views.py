from typing import Any

import django_tables2 as tables
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from common.tables import CardsColumn, NumberColumn, TimeColumn, show
from engine.units import HOUR_S
from people.access import user_of
from scheduler_bridge.models import Cluster, Job
from scheduler_bridge.web.plans.outlook import WON_BACK_DAYS, VisibleBlock, outlook_of
from scheduler_bridge.web.plans.switching import switch_planner
from scheduler_bridge.web.plans.timeline import MOST_NODES, timeline


class BlockTable(tables.Table):
    job = tables.Column(linkify=lambda record: record["url"])
    project = tables.Column()
    state = tables.Column()
    cards = CardsColumn("Cards")
    nodes = tables.Column(attrs={"td": {"class": "time"}})  # The class keeps the text on one line.
    start_s = TimeColumn("Start")
    end_s = TimeColumn("Forecast end")
    low = NumberColumn("Hours left, low")
    high = NumberColumn("Hours left, high")

    class Meta:
        empty_text = "No job that you can see runs or is scheduled here."


class SlotTable(tables.Table):
    at_s = TimeColumn("From")
    actual = NumberColumn("Actual, cards")
    expected = NumberColumn("Forecast")
    low = NumberColumn("Low")
    high = NumberColumn("High")
    kept = NumberColumn("Kept clear of protection")


def plan_page(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = get_object_or_404(Cluster.objects.exclude(backend=""), pk=pk)
    outlook = outlook_of(cluster, user_of(request))
    figure, height = timeline(outlook)
    rows = [_row(seen, seen.job) for seen in sorted(outlook.blocks, key=lambda s: s.block.is_running) if seen.job]
    ahead = [slot.kept for slot in outlook.slots if slot.actual is None]
    context = {
        "cluster": cluster,
        "outlook": outlook,
        "figure": figure,
        "height": height,
        "won_back_days": WON_BACK_DAYS,
        "gain_percent": 100 * (outlook.gain or 0),
        "kept": {"now": ahead[0], "least": min(ahead), "most": max(ahead)} if ahead else None,
        "nodes_shown": MOST_NODES if len(outlook.cards_by_node) > MOST_NODES else None,
        "blocks": show(request, BlockTable(rows), "blocks", per_page=15),
        "slots": show(request, SlotTable(outlook.slots), "serving", per_page=len(outlook.slots) or 1),
    }
    return render(request, "plans/plan.html", context)


@require_POST
def switch(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = get_object_or_404(Cluster.objects.exclude(backend=""), pk=pk)
    switch_planner(actor=user_of(request), cluster=cluster, on="on" in request.POST)
    return redirect("plan", pk)


def _row(seen: VisibleBlock, job: Job) -> dict[str, Any]:
    block = seen.block
    return {
        "job": block.job_id,
        "url": job.get_absolute_url(),
        "project": job.project.name,
        "state": seen.state,
        "cards": seen.cards,
        "nodes": ", ".join(name for name, _ in block.cards),
        "start_s": block.start_s,
        "end_s": block.end_s,
        "low": block.run_time.low_s / HOUR_S,
        "high": block.run_time.high_s / HOUR_S,
    }
