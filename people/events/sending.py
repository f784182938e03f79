"""Sends the events that are due, signed as the Standard Webhooks specification says."""

import time
from datetime import UTC, datetime

from standardwebhooks import Webhook

from common import clock
from engine.units import DAY_S
from people.delivery import webhooks
from people.delivery.sending import attempt
from people.events.models import Endpoint, Event

KEPT_S = 100 * DAY_S  # Longer than a quarter, in which a budget's warning must not come twice.
TURN_S = 10  # For each endpoint, so that a slow one does not hold up the others.


def deliver_events() -> None:
    for endpoint in Endpoint.objects.filter(paused=False):
        until = time.monotonic() + TURN_S
        for event in endpoint.events.filter(due_s__lte=clock.now_s()).order_by("attempts", "id")[:1_000]:
            attempt(event, _send)
            if time.monotonic() > until:
                break
    for endpoint in Endpoint.objects.all():
        endpoint.events.filter(at_s__lt=clock.now_s() - KEPT_S).delete()


def _send(event: Event) -> None:
    now = datetime.now(UTC)  # The receiver compares it with its own clock.
    headers = {
        "webhook-id": event.key,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(event.endpoint.secret).sign(event.key, now, event.body),
    }
    webhooks.post_json(event.endpoint.url, event.body, headers)
