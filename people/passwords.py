"""Passwords, and the one-time links with which people set them."""

from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest
from django.urls import reverse

from common.errors import Conflict, Refused
from people.access import require_admin
from people.audit import audit
from people.models import AuditEvent, User

ISSUED = "issue password link"


class _LinkSigner(PasswordResetTokenGenerator):
    """Django's links lapse with time, a sign-in or a new password. Ours also lapse with a newer link."""

    def _make_hash_value(self, user: User, timestamp: int) -> str:
        issued = AuditEvent.objects.filter(action=ISSUED, subject=user.username).count()
        return f"{super()._make_hash_value(user, timestamp)}:{issued}"


@transaction.atomic
def issue_password_link(*, actor: User | None, user: User) -> str:
    """Return the link's path. The user's present password works until they follow it."""
    require_admin(actor, "make a password link")
    if not user.is_active:
        raise Conflict(f"{user.username} is deactivated. Make the login active first.")
    audit(actor, ISSUED, user.username)
    return reverse("set-password", args=[user.pk, _LinkSigner().make_token(user)])


def full_address(request: HttpRequest, path: str) -> str:
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)


def user_for_link(user_id: int, signature: str) -> User:
    user = User.objects.filter(pk=user_id, is_active=True).first()
    if user is None or not _LinkSigner().check_token(user, signature):
        raise Refused("This link was used, was replaced or has expired. Ask an admin for a new one.")
    return user


@transaction.atomic
def set_password(*, user: User, password: str) -> None:
    """For a caller that has made sure of who asks. It ends the user's sessions."""
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Refused(" ".join(error.messages), field="password") from None
    user.set_password(password)
    user.save(update_fields=["password"])
    audit(user, "set password", user.username)
