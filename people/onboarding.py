"""The first admin. Only someone who can read the server's output or run its commands gets the link."""

from django.conf import settings
from django.core import signing
from django.db import transaction
from django.urls import reverse

from common.database import lock
from common.errors import Refused
from people.audit import audit
from people.models import AuditEvent, User
from people.passwords import set_password
from people.users import active_admins, create_user

SET_UP = "set up the first admin"


def first_admin_link() -> str | None:
    """The path of the set-up page, or None once there is an admin."""
    return None if active_admins().exists() else reverse("setup", args=[_signer().sign("admin")])


def check_setup_link(signature: str) -> None:
    if active_admins().exists():
        raise Refused("This portal already has an admin. Sign in, or ask them for a link.")
    try:
        _signer().unsign(signature, max_age=settings.PASSWORD_RESET_TIMEOUT)
    except signing.BadSignature:
        raise Refused("This link is incomplete or has expired. Restart `gpufolio serve` for a new one.") from None


@transaction.atomic
def create_first_admin(*, signature: str, username: str, full_name: str, password: str) -> User:
    lock("people")
    check_setup_link(signature)
    admin = create_user(actor=None, username=username, full_name=full_name, admin=True)
    set_password(user=admin, password=password)
    audit(admin, SET_UP, admin.username)
    return admin


def _signer() -> signing.TimestampSigner:
    """The salt changes with each use, so a link stays dead even if the portal loses its admins."""
    return signing.TimestampSigner(salt=f"setup:{AuditEvent.objects.filter(action=SET_UP).count()}")
