"""What an admin does with endpoints."""

from base64 import b64encode
from collections.abc import Sequence
from secrets import token_bytes

from django.db import transaction

from common.errors import Conflict
from people.access import require_admin
from people.audit import audit
from people.delivery.webhooks import require_allowed
from people.events.models import Endpoint
from people.events.publishing import News, queue
from people.models import User


@transaction.atomic
def add_endpoint(*, actor: User | None, url: str, topics: Sequence[str]) -> Endpoint:
    require_admin(actor, "add a webhook")
    require_allowed(url)
    if same := Endpoint.objects.filter(url=url).first():
        raise Conflict(f"{same} has this address. Remove it first to change its events or its secret.")
    endpoint = Endpoint.objects.create(url=url, topics=topics, secret=f"whsec_{b64encode(token_bytes(32)).decode()}")
    audit(actor, "add webhook", endpoint, topics=topics)
    return endpoint


@transaction.atomic
def remove_endpoint(*, actor: User | None, endpoint: Endpoint) -> None:
    require_admin(actor, "remove a webhook")
    audit(actor, "remove webhook", endpoint)
    endpoint.delete()


@transaction.atomic
def set_endpoint_paused(*, actor: User | None, endpoint: Endpoint, paused: bool) -> None:
    require_admin(actor, "pause or resume a webhook")
    Endpoint.objects.filter(pk=endpoint.pk).update(paused=paused)
    audit(actor, "pause webhook" if paused else "resume webhook", endpoint)


def queue_ping(*, actor: User | None, endpoint: Endpoint) -> None:
    require_admin(actor, "test a webhook")
    queue([endpoint], "test", [News("ping", {})])
