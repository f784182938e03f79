"""Issues and revokes API tokens."""

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from common.errors import Refused
from people.access import require_admin
from people.audit import audit
from people.models import Token, User

MAX_DAYS = 3_650


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@transaction.atomic
def issue_token(*, user: User, name: str, scope: str, days: int | None) -> str:
    """Return the secret, which is not kept. With no `days` it lasts until it is revoked."""
    if not user.is_active:
        raise Refused(f"{user.username} is deactivated, so a token would not work.")
    if not 0 < len(name.strip()) <= 100:
        raise Refused("A token's name needs 1 to 100 characters.", field="name")
    if days is not None and not 1 <= days <= MAX_DAYS:
        raise Refused(f"A token can last from 1 to {MAX_DAYS:,} days.", field="days")
    secret = f"gpf_{secrets.token_urlsafe(32)}"
    expires_at = timezone.now() + timedelta(days=days) if days else None
    Token.objects.create(
        user=user, name=name.strip(), digest=digest_of(secret), scope=Token.Scope(scope), expires_at=expires_at
    )
    audit(user, "issue token", name, scope=scope, days=days)
    return secret


@transaction.atomic
def revoke_token(*, actor: User | None, token: Token) -> None:
    if actor != token.user:
        require_admin(actor, "revoke another user's token")
    Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now())
    audit(actor, "revoke token", token)
