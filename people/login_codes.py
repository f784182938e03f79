"""Gives a command line a token, once a signed-in user has approved the code that it printed."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from common.errors import Refused
from people.audit import audit
from people.models import LoginCode, Token, User
from people.tokens import digest_of, issue_token

LIFETIME = timedelta(minutes=10)
ALPHABET = "BCDFGHJKLMNPQRSTVWXZ"  # With no vowel it spells no word, and no letter looks like a digit.
# Anyone may ask for a code. A whole class may ask from one login node.
MOST_FROM_AN_ADDRESS, MOST = 200, 5_000


class TooManyCodes(Refused):
    code = "throttled"
    status = 429


@transaction.atomic
def begin_login(*, machine: str, address: str) -> tuple[LoginCode, str]:
    """The code to approve, and the secret with which to fetch the token."""
    now, codes = timezone.now(), LoginCode.objects
    codes.filter(expires_at__lte=now).delete()
    if codes.count() >= MOST or codes.filter(address=address).count() >= MOST_FROM_AN_ADDRESS:
        raise TooManyCodes("Too many logins wait for approval. Try again in ten minutes.")
    secret, code = secrets.token_urlsafe(32), "".join(secrets.choice(ALPHABET) for _ in range(8))
    waiting = codes.create(
        code=code, digest=digest_of(secret), machine=machine, address=address, expires_at=now + LIFETIME
    )
    return waiting, secret


def waiting_login(typed: str) -> LoginCode:
    code = "".join(filter(str.isalnum, typed.upper()))
    found = LoginCode.objects.filter(code=code, user=None, expires_at__gt=timezone.now()).first()
    if found is None:
        raise Refused("No login waits for that code. It may have expired, so run the command again.", field="code")
    return found


@transaction.atomic
def approve_login(*, actor: User, waiting: LoginCode) -> None:
    if not LoginCode.objects.filter(pk=waiting.pk, user=None).update(user=actor):
        raise Refused("That code has been used.", field="code")
    audit(actor, "approve login", waiting.machine, address=waiting.address)


def collect_token(secret: str) -> tuple[User, str] | None:
    """The approver with their new token, given only once. None while the code still waits."""
    codes = LoginCode.objects.filter(digest=digest_of(secret), expires_at__gt=timezone.now())
    found = codes.select_related("user").first()
    if found and found.user is None:
        return None
    with transaction.atomic():
        if not (found and found.user and codes.delete()[0]):
            raise Refused("The code has expired. Run `gpufolio login` again.", field="secret", code="expired")
        return found.user, issue_token(user=found.user, name=f"Login on {found.machine}", scope=Token.Scope.READ)
