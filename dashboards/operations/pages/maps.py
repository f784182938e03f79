"""Puts the portal's node map into a view."""

from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from urllib.parse import quote_plus

from django.utils.html import format_html

from dashboards.operations.scope import Scope
from scheduler_bridge.models import Cluster, Node, Run
from scheduler_bridge.web.views.node_map import NodeMap


def map_of(scope: Scope, cluster: Cluster, nodes: Iterable[Node], runs: Iterable[Run], at_s: int) -> NodeMap:
    """Of the nodes that pass the filter on models."""
    shown = [node for node in nodes if not scope.model or any(scope.accepts(group.model) for group in node.groups)]
    return NodeMap(cluster, shown, runs, user=scope.user, at_s=at_s, url_of=node_urls(scope, cluster))


def node_urls(scope: Scope, cluster: Cluster) -> Callable[[str], str]:
    """From a node's key to this view with that node opened."""
    base_url = scope.url(at=scope.query.get("at"), node="")
    return lambda key: f"{base_url}{quote_plus(key)}&of={cluster.pk}"


def html_of(maps: Sequence[NodeMap]) -> str:
    heading = "<h3>{}</h3>{}" if len(maps) > 1 else "{1}"
    shown = [each for each in maps if each.nodes]
    return "".join(
        format_html(heading, each.cluster.name, each.html(with_legend=not following or following.legend != each.legend))
        for each, following in zip_longest(shown, shown[1:])
    )
