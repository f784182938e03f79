"""How GPU time was funded and moved, and what is planned."""

from django.db.models import Q
from django.urls import reverse

from assistant.answer import ITEM, Answer, Link, are
from assistant.asked import Asked
from budgets.balances import balances, total_of
from budgets.models import Line, Maintenance
from budgets.planning.models import Request, Round
from budgets.quarters import Quarter
from budgets.supply import healthy_supply
from common import clock
from common.errors import Refused
from common.links import address
from common.templatetags.figures import hours, when
from dashboards.advice.moves import suggest_moves
from dashboards.horizon import Horizon
from dashboards.tables.ledger import HIDDEN, SUPPLY, entries_of
from engine.units import HOUR_S
from tabular.faults import counted

LISTED = 10


def ledger(asked: Asked) -> Answer:
    period = asked.period = asked.period or Quarter.current()
    quarter, kind = period if isinstance(period, Quarter) else None, asked.query.state
    entries = entries_of(asked.branch(), quarter).order_by("-at_s", "-pk")
    entries = entries if quarter else entries.filter(at_s__gte=period.start_s, at_s__lt=period.end_s)
    entries = entries.filter(kind__in=[kind, *(["base"] if kind == "grant" else [])]) if kind else entries
    lines_of: dict[int, list[Line]] = {}
    for line in Line.objects.filter(entry__in=entries).order_by("gpu_seconds"):
        lines_of.setdefault(line.entry_id, []).append(line)
    moved = sum(lines[-1].gpu_seconds for lines in lines_of.values())
    net = sum(line.gpu_seconds for lines in lines_of.values() for line in lines if line.node_id in asked.branch_keys)
    count = (
        f"{len(lines_of):,} "
        f"{kind.replace('_', '-') + ' ' if kind else ''}{'entry' if len(lines_of) == 1 else 'entries'}"
    )
    lines = [
        f"{asked.whose} has {count} {asked.when}, which moved {hours(moved)} GPU-hours and changed its budget by "
        f"{hours(net)}."
    ]
    for entry in entries[:LISTED]:
        given, received = lines_of[entry.pk][0], lines_of[entry.pk][-1]
        source, target = (
            SUPPLY if side.node_id is None else asked.paths.get(side.node_id, HIDDEN) for side in (given, received)
        )
        lines.append(
            f"{ITEM}{when(entry.at_s)}: {entry.get_kind_display()} of {hours(received.gpu_seconds)}, from {source} "
            f"to {target}. {entry.reason[:200]}"
        )
    url = address("ledger", project=asked.project and asked.project.pk, period=quarter, kind=kind or None)
    return Answer(
        lines=lines, links=[Link("Ledger", url)], figures={"gpu_hours": moved / HOUR_S, "entries": len(lines_of)}
    )


def moves(asked: Asked) -> Answer:
    found = suggest_moves(asked.viewer, Horizon.of(Quarter.current()))
    lines = [f"{counted(len(found), 'move')} {are(len(found))} suggested among the projects that you own."]
    lines += [
        f"{ITEM}{move.gpu_hours:,} GPU-hours from {move.giver.node} to {move.receiver.node}." for move in found[:LISTED]
    ]
    return Answer(lines=lines, links=[Link("Suggested moves", reverse("suggested-moves"))])


def supply(asked: Asked) -> Answer:
    quarter = asked.quarter()
    if not (asked.asker.sees_everything or asked.asker.tree().filter(kind="unassigned").exists()):
        raise Refused("The supply shows to admins, operators and the owners of top-level portfolios.")
    if (healthy := healthy_supply(quarter)) is None:
        raise Refused("The supply is unknown: no cluster's cards are on record.")
    funded = total_of(balances(quarter, asked.asker.user).values(), 0).budget
    lead = f"Healthy cards supply {hours(healthy)} GPU-hours in {quarter}, and budgets come to {hours(funded)}."
    return Answer(
        lines=[lead],
        figures={"supply": healthy / HOUR_S},
        links=[Link("Budgets", address("portfolio", period=quarter))],
    )


def requests(asked: Asked) -> Answer:
    pending = Request.objects.filter(
        project__in=asked.branch(), state=Request.State.PENDING, last_day__gte=clock.today()
    )
    found = list(pending.select_related("project", "model"))
    lines = [f"{counted(len(found), 'request')} {are(len(found))} waiting for a decision."]
    lines += [f"{ITEM}{item.project}: {item.get_kind_display()}, {item.terms}." for item in found[:LISTED]]
    return Answer(lines=lines, links=[Link("Requests", reverse("requests"))], figures={"requests": len(found)})


def rounds(asked: Asked) -> Answer:
    calls = Round.objects.visible_to(asked.asker.user) if asked.asker.user else Round.objects.all()
    found = list(calls.filter(period=str(asked.period)) if asked.period else calls.under_way())
    lines = [
        f"The round of {call} is {call.state}. Its deadline for proposals is {call.deadline.day} {call.deadline:%b %Y}."
        for call in found
    ]
    none = (
        f"There is no round for {asked.period} that you can see."
        if asked.period
        else "No round that you can see is under way."
    )
    return Answer(lines=lines or [none], links=[Link(str(call), call.get_absolute_url()) for call in found])


def maintenance(asked: Asked) -> Answer:
    period = asked.period
    windows = Maintenance.objects.filter(cluster__in=[cluster.name for cluster in asked.clusters])
    windows = (
        windows.filter(end_s__gt=period.start_s, start_s__lt=period.end_s)
        if period
        else windows.filter(end_s__gt=clock.now_s())
    )
    found = list((windows.filter(Q(model=None) | Q(model=asked.model)) if asked.model else windows).order_by("start_s"))
    lines = [
        f"{counted(len(found), 'maintenance window')} {are(len(found))} scheduled{f' {asked.when}' if period else ''}."
    ]
    lines += [f"{ITEM}{window}, from {when(window.start_s)} to {when(window.end_s)}." for window in found[:LISTED]]
    return Answer(lines=lines, links=[Link("Planning", reverse("planning"))])
