from collections.abc import Iterable
from typing import Any

from django.utils.text import slugify

from people.events.models import Topic
from people.events.publishing import News, publish
from people.models import AuditEvent, User


def audit(actor: User | None, action: str, subject: object, **detail: Any) -> None:
    _record([AuditEvent(actor=actor, action=action, subject=str(subject), detail=detail)])


def audit_each(actor: User | None, events: Iterable[tuple[str, object]]) -> None:
    """Many events at once, each an action and its subject."""
    _record([AuditEvent(actor=actor, action=action, subject=str(subject), detail={}) for action, subject in events])


def _record(rows: list[AuditEvent]) -> None:
    AuditEvent.objects.bulk_create(rows, batch_size=2_000)
    publish(Topic.AUDIT, map(_news, rows))


def _news(row: AuditEvent) -> News:
    data = {"actor": row.actor and row.actor.username, "subject": row.subject, "detail": row.detail}
    return News(slugify(row.action).replace("-", "_"), data)
