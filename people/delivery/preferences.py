"""A user's own settings for notices."""

from collections.abc import Collection

from django.db import transaction

from common.errors import Conflict, Refused
from people.audit import audit
from people.delivery import webhooks
from people.delivery.models import TOPICS, Channel, Message, Preference
from people.delivery.outbox import channels_of
from people.models import User

ROWS = TOPICS | {"digest": "A weekly digest, on Mondays"}
SWITCHES = [f"{channel}:{topic}" for topic in ROWS for channel in Channel.values]
TEST_SUBJECT = "A test"


def preference_of(user: User) -> Preference:
    return Preference.objects.filter(user=user).first() or Preference(user=user)


@transaction.atomic
def save_preference(*, user: User, webhook_url: str, muted: Collection[str]) -> Preference:
    preference = preference_of(user)
    if webhook_url and webhook_url != preference.webhook_url:
        webhooks.require_allowed(webhook_url)
    if not set(muted) <= set(SWITCHES):
        raise Refused(f"Each switch must be one of: {', '.join(SWITCHES)}.", field="muted")
    preference.webhook_url, preference.muted = webhook_url, sorted(set(muted))
    preference.save()
    audit(user, "set notices", user.username, has_webhook=bool(webhook_url))  # The address is a secret.
    return preference


@transaction.atomic
def queue_test(user: User) -> None:
    if not (channels := channels_of(user, preference_of(user))):
        raise Conflict("There is nowhere to send it. It needs an email address, or a webhook.")
    Message.objects.filter(user=user, subject=TEST_SUBJECT, sent_s=None).delete()
    body = "Notices from gpufolio reach you here."
    Message.objects.bulk_create(Message(user=user, channel=c, subject=TEST_SUBJECT, body=body) for c in channels)
