"""Queues events. Call it in the transaction that makes the change, so that one which is undone tells nobody."""

import json
from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import product
from typing import Any, NamedTuple
from uuid import uuid4

from django.core.serializers.json import DjangoJSONEncoder
from django.utils.text import slugify

from common import clock
from common.database import BATCH
from people.events.models import Endpoint, Event, Topic
from people.models import AuditEvent


class News(NamedTuple):
    name: str  # The type, after its topic.
    data: dict[str, Any]
    once: str = ""  # News with the same text here is sent only once.


def publish(topic: Topic, news: Iterable[News]) -> None:
    """`news` is not read unless an endpoint wants it, so a generator costs a site with none nothing."""
    if endpoints := [endpoint for endpoint in Endpoint.objects.all() if topic in endpoint.topics]:
        queue(endpoints, topic, news)


def publish_audit(rows: Sequence[AuditEvent], **signal: Any) -> None:
    def news(row: AuditEvent) -> News:
        data = {"actor": row.actor and row.actor.username, "subject": row.subject, "detail": row.detail}
        return News(slugify(row.action).replace("-", "_"), data)

    publish(Topic.AUDIT, map(news, rows))


def queue(endpoints: Sequence[Endpoint], topic: str, news: Iterable[News]) -> None:
    now = clock.moment(clock.now_s()).isoformat()

    def fields(item: News) -> dict[str, str]:
        kind = f"{topic}.{item.name}"
        body = json.dumps({"type": kind, "timestamp": now, "data": item.data}, cls=DjangoJSONEncoder)
        return {"key": sha256(item.once.encode()).hexdigest() if item.once else uuid4().hex, "type": kind, "body": body}

    events = [Event(endpoint=endpoint, **given) for given, endpoint in product(map(fields, news), endpoints)]
    Event.objects.bulk_create(events, batch_size=BATCH, ignore_conflicts=True)
