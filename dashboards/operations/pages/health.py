"""Healthy against degraded cards, and what each degraded one is waiting for."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from django.urls import reverse

from common import clock
from common.templatetags.figures import span
from dashboards.operations import charts
from dashboards.operations.blocks import Block, Chart, Column, Figure, Figures, Lead, Link, Side, Table, Tag, percent
from dashboards.operations.pages.parts import job_link, telemetry_notes
from dashboards.operations.scope import Scope
from engine.units import CARD
from scheduler_bridge.control.spots import spots_of
from scheduler_bridge.models import Node, Run
from scheduler_bridge.telemetry.health.rules import clean_spell_s
from scheduler_bridge.telemetry.models import Card, CardEvent
from tabular.faults import counted

STATES = {"Healthy": 1, "Degraded": 6, "Node out": 2, "Unknown": 8}
SIGNALS = {
    "temperature": "°C",
    "power": "W",
    "xid": "Last XID",
    "ecc_uncorrected": "ECC, uncorrected",
    "ecc_corrected_per_hour": "ECC, corrected/h",
    "remapped_rows": "Remapped rows",
}
MOST_EVENTS = 1_000


def build(scope: Scope) -> list[Block]:
    present = Node.objects.filter(scope.of_model(), cluster__in=scope.clusters).exclude(state=Node.State.REMOVED)
    nodes = present.select_related("cluster", "model").in_bulk()
    cards = {(card.node_id, card.index): card for card in Card.objects.filter(node__in=present)}
    oldest_s = {cluster.pk: clock.now_s() - scope.options(cluster).fresh_s for cluster in scope.clusters}
    fresh = {key: card for key, card in cards.items() if (card.seen_s or 0) >= oldest_s[nodes[key[0]].cluster_id]}
    by_model: dict[str, Counter[str]] = defaultdict(Counter)
    for node in nodes.values():
        for index in range(-(-node.installed_parts // CARD)):
            state = "Healthy" if (node.pk, index) in fresh else "Unknown"
            state = "Degraded" if index in node.degraded_cards else state if node.state == "up" else "Node out"
            by_model[node.model.name][state] += 1
    total = sum(by_model.values(), Counter[str]())
    reporting = percent(min(1, len(fresh) / total.total()) if total else None)
    figures = [
        Figure("Healthy", total["Healthy"], "number", f"{reporting} of cards report"),
        Figure("Degraded", total["Degraded"], "number", "cards with a fault"),
        Figure("Node out", total["Node out"], "number", "cards on nodes down or draining"),
        Figure("Unknown", total["Unknown"], "number", "in service, with no recent telemetry"),
    ]
    return [
        Lead(f"{total['Degraded']:,} of {counted(total.total(), 'card')} degraded."),
        *telemetry_notes(scope),
        Figures(figures),
        _degraded(scope, list(nodes.values()), cards),
        Side([_models(by_model), _events(scope)]),
        _readings(nodes, list(fresh.values())),
    ]


def _degraded(scope: Scope, nodes: Sequence[Node], cards: dict[tuple[int, int], Card]) -> Table:
    holders = defaultdict(list)
    if any(node.degraded_cards for node in nodes):
        for run in Run.objects.filter(job__cluster__in=scope.clusters, end_s=None).select_related("job"):
            for spot in spots_of(run):
                holders[run.job.cluster_id, spot.node_id].append((spot.cards, run.job))
    rows = []
    for node in nodes:
        where = {"cluster": node.cluster.name, "node": node.name}
        if node.state != Node.State.UP:
            rows.append(where | {"card": "all", "reason": f"The scheduler has it {node.state}"})
        for index in node.degraded_cards:
            row: dict[str, Any] = {"card": str(index), "reason": "Its scheduler or an imported file says so"}
            row["kept"] = "cordoned" if index in node.cordoned_cards else Tag("not cordoned", "warn")
            if jobs := [job for held, job in holders[node.cluster_id, node.name] if index in held or not held]:
                row["job"] = job_link(jobs[0])
            if (card := cards.get((node.pk, index))) and card.degraded_since_s is not None:
                left_s = clean_spell_s(card, scope.options(node.cluster)) - card.clean_s
                returns = f"after {span(left_s)} {'clean' if card.faults else 'more'}"
                row |= {"reason": card.reason, "for": clock.now_s() - card.degraded_since_s}
                row["returns"] = "on an operator's word" if card.by_operator else returns
                row["action"] = Link("Return", reverse("card-return", args=[node.pk, index]))
            rows.append(where | row)
    columns = [Column(key, key.capitalize()) for key in ("cluster", "node", "card", "reason")]
    columns += [Column("job", "Job there"), Column("kept", "New jobs"), Column("returns", "Returns")]
    columns += [Column("for", "Out for", "span"), Column("action", "")]
    note = "The scheduler keeps new jobs off a card only once it is cordoned: in enforce mode, and within the cap."
    action = Link("Degrade a card", reverse("card-degrade"))
    return Table("degraded", "Out of service", columns, rows, note, "No card is known to be degraded.", action)


def _models(by_model: dict[str, Counter[str]]) -> Chart:
    names = sorted(by_model)
    series = {state: [by_model[name][state] for name in names] for state in STATES}
    columns = [Column("model", "Model"), *(Column(state.lower(), state, "number") for state in STATES)]
    rows = [{"model": name, **{state.lower(): by_model[name][state] for state in STATES}} for name in names]
    figure = charts.bars(names, series, "cards", list(STATES.values()))
    return Chart("By model", figure, Table("models", "", columns, rows), charts.bar_height(len(names)))


def _events(scope: Scope) -> Table:
    events = CardEvent.objects.filter(
        scope.of_model("card__node__model"),
        card__node__cluster__in=scope.clusters,
        at_s__range=(scope.start_s, max(scope.end_s, clock.now_s()) if "to" not in scope.query else scope.end_s),
    )
    rows = [
        {
            "at": event.at_s,
            "card": f"{event.card.node} #{event.card.index}",
            "change": "degraded" if event.degraded else "returned",
            "why": event.text + (f" ({event.actor})" if event.actor else ""),
        }
        for event in events.select_related("card__node", "actor").order_by("-at_s", "-pk")[:MOST_EVENTS]
    ]
    columns = [Column("card", "Card"), Column("change", "Change"), Column("why", "Why"), Column("at", "When", "time")]
    return Table("events", "Changes", columns, rows, empty=f"None from {scope.days_text}.")


def _readings(nodes: dict[int, Node], cards: list[Card]) -> Table:
    cards.sort(key=lambda card: (not card.is_degraded, -card.vitals.get("temperature", 0)))
    rows = [
        {"cluster": nodes[card.node_id].cluster.name, "node": nodes[card.node_id].name, "card": str(card.index)}
        | {signal: card.vitals.get(signal) for signal in SIGNALS}
        for card in cards
    ]
    columns = [Column(key, key.capitalize()) for key in ("cluster", "node", "card")]
    columns += [Column(signal, label, "number") for signal, label in SIGNALS.items()]
    note = "Degraded cards first, then the hottest. Temperature and power are the lowest of five minutes."
    return Table("readings", "Latest readings", columns, rows, note, "No card has reported lately.")
