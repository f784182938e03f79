"""Degrades and returns cards, by telemetry or by an operator's word, and passes that on to their nodes."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from django.db import transaction
from django.urls import reverse

from common import clock
from common.database import insert_all, lock, update_all
from common.errors import Conflict, Refused
from people.access import require_operator
from people.audit import audit
from people.events.models import Topic
from people.events.publishing import News, publish
from people.models import User
from people.notices import notify, operators
from scheduler_bridge.models import Card, Cluster, Node
from scheduler_bridge.store.nodes import record_of, store_nodes
from scheduler_bridge.telemetry.health import rules
from scheduler_bridge.telemetry.models import CardEvent
from scheduler_bridge.telemetry.naming import Hosts
from scheduler_bridge.telemetry.options import Options
from scheduler_bridge.telemetry.source import HealthSample

MOST_NAMED = 5


def card_count(node: Node) -> int:
    """At most: the scheduler does not say how many cards its MIG slices lie on."""
    return node.gpus + sum(node.slices.values())


@transaction.atomic
def judge_cards(
    cluster: Cluster,
    hosts: Hosts,
    vitals: Sequence[HealthSample],
    at_s: int,
    options: Options,
    unread: Collection[str] = (),
) -> None:
    readings: dict[tuple[int, int], dict[str, float]] = defaultdict(dict)
    for device, _, signal, value in vitals:
        if (node := hosts.find(device.host)) and device.card < card_count(node):
            reading = readings[node.pk, device.card]
            # A card's values repeat on each of its slices and jobs. Of several XIDs, the hardware's matters.
            codes = options.hardware_xids if signal == "xid" else ()
            reading[signal] = max(value, reading.get(signal, value), key=lambda v: (v in codes, v))
    lock("budgets")
    stored = {(card.node_id, card.index): card for card in Card.objects.filter(node__cluster=cluster)}
    cards, changes = [], []
    for (node_id, index), reading in readings.items():
        cards.append(card := stored.get((node_id, index)) or Card(node_id=node_id, index=index))
        if text := rules.observe(card, reading, at_s, options, unread):
            changes.append((card, text))
    update_all([card for card in cards if card.pk])
    insert_all([card for card in cards if not card.pk])
    if changes:
        _record(cluster, changes, at_s, None)
    if degraded := [(card, text) for card, text in changes if card.is_degraded]:
        named = ". ".join(f"{card}: {text}" for card, text in degraded[:MOST_NAMED])
        more = f", and {len(degraded) - MOST_NAMED:,} more" if len(degraded) > MOST_NAMED else ""
        notify(
            operators(),
            key=f"degraded:{cluster.pk}:{at_s}",
            kind="health",
            text=f"Degraded on {cluster}. {named}{more}.",
            url=reverse("operations", args=["health"]),
        )


@transaction.atomic
def set_card_health(*, actor: User | None, node: Node, index: int, degraded: bool, reason: str) -> Card:
    """A card that an operator degrades stays so until one returns it. Returning overrules its present faults."""
    require_operator(actor, "degrade or return cards")
    if not 0 <= index < card_count(node):
        raise Refused(f"The cards of {node} are numbered 0 to {card_count(node) - 1}.", field="index")
    if not (reason := reason.strip()):
        raise Refused("Say why, for the next operator.", field="reason")
    lock("budgets")
    node.refresh_from_db()
    card, _ = Card.objects.get_or_create(node=node, index=index)
    now_s = clock.now_s()
    if degraded:
        rules.degrade(card, card.degraded_since_s or now_s, reason)
        card.by_operator = True
    elif card.is_degraded:
        rules.restore(card, now_s)
    elif index in node.degraded_cards:
        raise Conflict(f"{card} is marked sick by its scheduler or by an imported file. Clear it there.")
    else:
        raise Conflict(f"{card} is not degraded.")
    card.save()
    _record(node.cluster, [(card, reason)], now_s, actor)
    audit(actor, "degrade card" if degraded else "return card", card, reason=reason)
    return card


def _record(cluster: Cluster, changes: Sequence[tuple[Card, str]], at_s: int, actor: User | None) -> None:
    CardEvent.objects.bulk_create(
        CardEvent(card_id=card.pk, at_s=at_s, degraded=card.is_degraded, text=text, actor=actor)
        for card, text in changes
    )
    publish(Topic.HARDWARE, (_news(cluster, card, text) for card, text in changes))
    touched = {card.node_id for card, _ in changes}
    returned = {(card.node_id, card.index) for card, _ in changes if not card.is_degraded}
    records = []
    for node in cluster.nodes.select_related("model"):
        if node.pk in touched:
            records.append(record := record_of(node))
            record.degraded_cards = tuple(index for index in node.degraded_cards if (node.pk, index) not in returned)
    store_nodes(cluster, records, at_s)  # `store_nodes` adds the cards that telemetry has degraded.


def _news(cluster: Cluster, card: Card, reason: str) -> News:
    data = {"cluster": cluster.name, "node": card.node.name, "card": card.index, "reason": reason}
    return News("card_degraded" if card.is_degraded else "card_returned", data)
