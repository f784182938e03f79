"""What one answer hands to the next question: its query. The client keeps it, so it grants nothing."""

from urllib.parse import parse_qsl, urlencode

from django.urls import Resolver404, resolve

from assistant.asker import Asker
from assistant.measures import misfit
from assistant.query import KEY_MARK, Query
from scheduler_bridge.models import Cluster


def written(query: Query | None) -> str:
    return urlencode(query.given()) if query else ""


def parsed(text: str) -> Query | None:
    """Anything else than what `written` gave is no context."""
    try:
        query = Query.parse(dict(parse_qsl(text)))
    except ValueError:
        return None
    return None if misfit(query) else query


def of_page(asker: Asker, path: str) -> Query | None:
    """On a job's page, "why?" is about that job."""
    try:
        match = resolve(path)
    except Resolver404:
        return None
    if (key := match.kwargs.get("pk", 0)) >= 10**15:
        return None
    if match.url_name in ("job", "why", "repack-for-job"):
        return Query(measure="status", job=f"{KEY_MARK}{key}")
    if match.url_name == "budget" and (project := asker.tree().filter(pk=key).first()):
        return Query(measure="balance", project=project.path)
    if match.url_name in ("cluster", "repacks") and (cluster := Cluster.objects.filter(pk=key).first()):
        return Query(measure="free", cluster=cluster.name)
    return None
