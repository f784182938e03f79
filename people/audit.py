from typing import Any

from people.models import AuditEvent, User


def audit(actor: User | None, action: str, subject: object, **detail: Any) -> None:
    AuditEvent.objects.create(actor=actor, action=action, subject=str(subject), detail=detail)
