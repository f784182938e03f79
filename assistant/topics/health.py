"""Which hardware is out of service, now or in a period, and how hot the cards run."""

from collections.abc import Iterator

from assistant.answer import ITEM, Answer, Link, are
from assistant.asked import Asked
from assistant.topics.tables import Column, Group, ranked
from common import clock
from common.errors import Refused
from common.templatetags.figures import amount, cards, span, when
from engine.units import CARD
from scheduler_bridge.models import Card, Node
from scheduler_bridge.models.outages import NodeOutage
from scheduler_bridge.telemetry.idle import options_of
from tabular.faults import counted

LISTED = 12


def sick(asked: Asked) -> Answer:
    groups = asked.card_groups()
    unwell = list(dict.fromkeys(node for node, group in groups if group.healthy_parts < group.installed_parts))
    installed, healthy = (sum(getattr(g, name) for _, g in groups) for name in ("installed_parts", "healthy_parts"))
    figures = {"out_of_service": (installed - healthy) / CARD, "healthy": healthy / CARD, "nodes": len(unwell)}
    node_count = len({node for node, _ in groups})
    if not unwell:
        lines = [f"No card is sick: all {cards(installed)} are in service, on {counted(node_count, 'node')}."]
        return Answer(lines=lines, figures=figures, links=asked.node_maps())
    out, down = installed - healthy, sum(node.state != Node.State.UP for node in unwell)
    lines = [
        f"{cards(out)} of {cards(installed)} cards {are(out / CARD)} out of service, and {cards(healthy)} are healthy. "
        f"{down:,} of {counted(node_count, 'node')} {are(down)} down or draining.",
        *(ITEM + text for text in _ailments(asked, unwell[:LISTED])),
    ]
    lines += [f"And {counted(len(unwell) - LISTED, 'more node')}."] if len(unwell) > LISTED else []
    return Answer(lines=lines, figures=figures, links=asked.node_maps())


def outages(asked: Asked) -> Answer:
    _require_operator(asked)
    period, nodes = asked.period_or_week(), {node for node, _ in asked.card_groups()}
    during = NodeOutage.objects.during(period.start_s, period.end_s).filter(node__in=nodes)
    found = list(during.select_related("node").order_by("-since_s"))
    lines = [f"There {'was' if len(found) == 1 else 'were'} {counted(len(found), 'outage')} of nodes {asked.when}."]
    for outage in found[:LISTED]:
        since = f" from {when(outage.since_s)}" if outage.since_s else ""
        until = f"to {when(outage.until_s)}" if outage.until_s else "until now"
        length = f" ({span((outage.until_s or clock.now_s()) - outage.since_s)})" if outage.since_s else ""
        lines.append(f"{ITEM}{outage.node} was {outage.state}{since} {until}{length}. {outage.reason}".strip())
    return Answer(lines=lines, figures={"outages": len(found)}, links=[Link("Health", asked.cockpit("health"))])


def readings(asked: Asked) -> Answer:
    _require_operator(asked)
    nodes, groups = {node for node, _ in asked.card_groups()}, []
    for cluster in asked.clusters:
        fresh = Card.objects.filter(node__cluster=cluster, seen_s__gte=clock.now_s() - options_of(cluster).fresh_s)
        for name, index, vitals in fresh.filter(node__in=nodes).values_list("node__name", "index", "vitals"):
            groups.append(Group(f"{name} #{index}", {key: vitals.get(key) for key in ("temperature", "power")}))
    if not groups:
        raise Refused("That is unknown: none of those cards has reported lately.")
    columns = {
        "temperature": Column("temperature", lambda v: f"{amount(v)} °C"),
        "power": Column("power", lambda v: f"{amount(v)} W"),
    }
    answer = ranked(asked, "card", groups, columns, asked.query.figure or "temperature")
    answer.links.append(Link("Health", asked.cockpit("health")))
    return answer


def _require_operator(asked: Asked) -> None:
    if not asked.asker.sees_everything:
        raise Refused("Only an operator or an admin can see that. I can tell you what is out of service now.")


def _ailments(asked: Asked, nodes: list[Node]) -> Iterator[str]:
    findings = Card.objects.filter(node__in=nodes).exclude(degraded_since_s=None).order_by("index")
    for node in nodes:
        name = f"{node.name} ({node.cards_in_words}, {node.cluster})"
        if node.state != Node.State.UP:
            changed = node.history.exclude(state=node.state).order_by("-since_s").first()
            first = node.history.filter(since_s__gt=changed.since_s).first() if changed else None
            yield (
                f"{name} is {node.state}{f', since {when(first.since_s)}' if first else ''}, as its scheduler reports."
            )
            continue
        degraded = sorted(node.degraded_cards or node.cordoned_cards)
        state = f"{'card' if len(degraded) == 1 else 'cards'} {', '.join(map(str, degraded))} {are(len(degraded))} "
        # What an operator wrote may speak of anyone's job.
        causes = [
            f"Card {card.index}, since {when(card.degraded_since_s)}: "
            + ("an operator took it out." if card.by_operator and not asked.asker.sees_everything else card.reason)
            for card in findings
            if card.node_id == node.pk
        ]
        cause = " ".join(causes[:2]) or "No cause is on record."
        yield f"{name}: {state}{'degraded' if node.degraded_cards else 'cordoned'}. {cause}"
