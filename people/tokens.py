"""Issues and revokes API tokens, and warns of those that are about to stop."""

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import F
from django.urls import reverse
from django.utils import timezone

from common.errors import Refused
from common.templatetags.figures import when
from people.access import require_admin
from people.audit import audit
from people.models import LoginCode, Token, User
from people.notices import notify

DEFAULT_DAYS = 90
MAX_DAYS = 3_650
WARNING = timedelta(days=5)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@transaction.atomic
def issue_token(*, user: User, name: str, scope: str, days: int | None = DEFAULT_DAYS) -> str:
    """Return the secret, which is not kept. With `days` of None it lasts until it is revoked."""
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
    if Token.objects.unrevoked().filter(pk=token.pk).update(revoked_at=timezone.now()):
        audit(actor, "revoke token", token, owner=token.user.username)
        if actor != token.user:
            text = f"An admin revoked your API token “{token}”."
            notify([token.user], key=f"token-revoked:{token.pk}", kind="token", text=text, url=reverse("tokens"))
    token.refresh_from_db()


@transaction.atomic
def revoke_access(*, actor: User | None, user: User) -> int:
    """End the login's sessions, links and tokens for good, and return how many tokens that was."""
    if actor != user:
        require_admin(actor, "revoke another user's sessions and tokens")
    count = Token.objects.unended().filter(user=user).update(revoked_at=timezone.now())
    LoginCode.objects.filter(user=user).delete()
    end_sessions(user)
    audit(actor, "revoke access", user.username, tokens=count)
    return count


def end_sessions(user: User) -> None:
    User.objects.filter(pk=user.pk).update(revocations=F("revocations") + 1)
    user.refresh_from_db(fields=["revocations"])


def warn_of_ending_tokens() -> None:
    """So that no script stops unannounced. A token made to last only days gets no warning."""
    now, url = timezone.now(), reverse("tokens")
    tokens = Token.objects.unended()
    for token in tokens.filter(expires_at__lte=now + WARNING, created_at__lte=now - WARNING).select_related("user"):
        text = f"Your API token “{token}” expires on {when(token.expires_at)}. Make a new one if it is still in use."
        notify([token.user], key=f"token-expires:{token.pk}", kind="token", text=text, url=url)
    for user in User.objects.filter(tokens__in=tokens, tokens_lapse_at__range=(now, now + WARNING)).distinct():
        text = f"Sign in by {when(user.tokens_lapse_at)}, or your API tokens stop working until you do."
        notify([user], key=f"tokens-lapse:{user.tokens_lapse_at}", kind="token", text=text, url=url)
