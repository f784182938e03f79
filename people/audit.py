from collections.abc import Iterable
from typing import Any

from django.dispatch import Signal

from people.models import AuditEvent, User

audited = Signal()  # Sent with `rows`, in the transaction that writes them.


def audit(actor: User | None, action: str, subject: object, **detail: Any) -> None:
    _record([AuditEvent(actor=actor, action=action, subject=str(subject), detail=detail)])


def audit_each(actor: User | None, events: Iterable[tuple[str, object]]) -> None:
    """Many events at once, each an action and its subject."""
    _record([AuditEvent(actor=actor, action=action, subject=str(subject), detail={}) for action, subject in events])


def _record(rows: list[AuditEvent]) -> None:
    AuditEvent.objects.bulk_create(rows, batch_size=2_000)
    audited.send(AuditEvent, rows=rows)
