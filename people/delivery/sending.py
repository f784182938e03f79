"""Sends the messages that are due. It runs on a timer, so no decision ever waits for it."""

from collections.abc import Callable
from http.client import HTTPException
from textwrap import shorten
from typing import TypeVar

from django.conf import settings
from django.core.mail import EmailMessage
from django.urls import reverse

from common import clock
from common.errors import Refused
from engine.units import DAY_S, MINUTE_S
from people.delivery import webhooks
from people.delivery.digest import write_digests
from people.delivery.models import Channel, Message, Outgoing, Preference
from people.delivery.outbox import dispatch_notices, link

MAX_ATTEMPTS = 11  # The wait doubles from a minute, so the last comes after 17 hours.
KEPT_S = 30 * DAY_S
FAILURES_A_RUN = 5  # For each channel. Each may cost a timeout.
Sent = TypeVar("Sent", bound=Outgoing)


def deliver() -> None:
    if not (settings.EMAIL_HOST or settings.WEBHOOK_HOSTS):
        return
    dispatch_notices()
    for channel in Channel:
        failures = 0
        due = Message.objects.filter(channel=channel, due_s__lte=clock.now_s()).order_by("attempts", "id")
        for message in due.select_related("user")[:1_000]:
            if not attempt(message, _send):
                failures += 1
            if failures >= FAILURES_A_RUN:
                break
    if write_digests():
        Message.objects.filter(at_s__lt=clock.now_s() - KEPT_S).delete()


def attempt(message: Sent, send: Callable[[Sent], None]) -> bool:
    """The next try is booked first: that keeps other senders off it, and a crash loses nothing."""
    stored, attempts = type(message)._default_manager.filter(pk=message.pk), message.attempts + 1
    next_s = clock.now_s() + MINUTE_S * 2**message.attempts if attempts < MAX_ATTEMPTS else None
    if not stored.filter(attempts=message.attempts, sent_s=None).update(attempts=attempts, due_s=next_s):
        return True
    try:
        send(message)
    except (Refused, ValueError) as error:  # Trying again would change nothing.
        stored.update(due_s=None, problem=shorten(str(error), 300))
    except (OSError, HTTPException) as error:
        stored.update(problem=shorten(str(error) or type(error).__name__, 300))
        return False
    else:
        stored.update(due_s=None, sent_s=clock.now_s(), problem="")
    return True


def _send(message: Message) -> None:
    user = message.user
    if not user.is_active:
        raise Refused("The login was deactivated.")
    if message.channel == Channel.CHAT:
        preference = Preference.objects.filter(user=user).first()
        if not (preference and preference.webhook_url):
            raise Refused("The webhook was removed.")
        webhooks.post(preference.webhook_url, message.body)
        return
    if not (settings.EMAIL_HOST and user.email):
        raise Refused("Email is no longer set up for this login.")
    subject = " ".join(message.subject.split())
    EmailMessage(
        subject=f"[gpufolio] {subject if len(subject) <= 100 else subject[:99] + '…'}",
        body=f"{message.body}\n\n-- \nChange what you get under Notice settings.{link(reverse('notice-settings'))}\n",
        to=[user.email],
        headers={"Auto-Submitted": "auto-generated"},
    ).send()
