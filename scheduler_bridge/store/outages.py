"""Keeps each node's outages as spans of time, and tells operators of them."""

from collections.abc import Sequence

from django.db.models import F, Q
from django.urls import reverse

from common.database import insert_all, update_all
from engine.units import DAY_S, MINUTE_S
from people.events.models import Topic
from people.events.publishing import News, publish
from people.notices import notify, operators
from scheduler_bridge.models import Cluster, Node, NodeOutage
from scheduler_bridge.records import Absence

BETWEEN_NOTICES_S = 15 * MINUTE_S
MOST_NAMED = 5


def track_outages(cluster: Cluster, changed: Sequence[Node], at_s: int) -> None:
    ongoing = {outage.node_id: outage for outage in NodeOutage.objects.filter(node__cluster=cluster, until_s=None)}
    outages, news = [], []
    for node in changed:
        outage = ongoing.get(node.pk)
        if node.state in (Node.State.DOWN, Node.State.DRAINING) and node.absence != Absence.SWITCHED_OFF:
            outage = outage or NodeOutage(node_id=node.pk, since_s=at_s)
            outage.reason = outage.reason or node.reason
            if outage.state != Node.State.DOWN:
                outage.state = node.state
            if node.absence:
                outage.needed_person = outage.needed_person or node.absence == Absence.UNTIL_RESUMED
        elif outage:
            outage.until_s, outage.repaired = max(at_s, outage.since_s), node.state == Node.State.UP
        if outage:
            outages.append(outage)
            if not outage.pk or outage.repaired:
                data = {"cluster": cluster.name, "node": node.name, "state": node.state, "reason": outage.reason}
                news.append(News("node_returned" if outage.repaired else "node_out", data))
    if news:
        publish(Topic.HARDWARE, news)
    update_all([outage for outage in outages if outage.pk])
    insert_all([outage for outage in outages if not outage.pk])


def announce_outages(cluster: Cluster, now_s: int) -> None:
    """The first news goes out at once. What follows is gathered, so that a failing rack sends no flood."""
    lately_s = now_s - DAY_S
    recent = NodeOutage.objects.filter(Q(since_s__gt=lately_s) | Q(until_s__gt=lately_s), node__cluster=cluster)
    untold = recent.filter(Q(told_s=None) | Q(told_s__lt=F("until_s")))
    if not untold.exists() or recent.filter(told_s__gt=now_s - BETWEEN_NOTICES_S).exists():
        return
    latest = {outage.node.name: outage for outage in untold.select_related("node")}.values()
    news = {
        "Out of service": [f"{o.node} ({o.reason or o.state})" for o in latest if o.until_s is None],
        "Back in service": [o.node.name for o in latest if o.repaired and o.told_s],
        "Out, and back since": [o.node.name for o in latest if o.repaired and not o.told_s],
    }
    if text := " ".join(f"{title}: {_some(names)}." for title, names in news.items() if names):
        key, url = f"outages:{cluster.pk}:{now_s}", reverse("operations", args=["health"])
        notify(operators(), key=key, kind="health", text=f"Nodes of {cluster}. {text}", url=url)
    untold.update(told_s=now_s)


def _some(names: Sequence[str]) -> str:
    more = f", and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(sorted(names)[:MOST_NAMED]) + more
