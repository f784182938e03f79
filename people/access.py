"""Site-wide rights. An actor of `None` is the command line or the control loop, which may do anything."""

from django.http import HttpRequest

from common.errors import NotAllowed
from people.models import User


def user_of(request: HttpRequest) -> User:
    if not isinstance(request.user, User):
        raise NotAllowed("Sign in first.")
    return request.user


def require_admin(actor: User | None, to: str) -> None:
    if actor is not None and not actor.is_superuser:
        raise NotAllowed(f"Only an admin can {to}.")


def require_operator(actor: User | None, to: str) -> None:
    if actor is not None and not actor.sees_everything:
        raise NotAllowed(f"Only an operator or an admin can {to}.")
