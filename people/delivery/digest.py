"""The weekly digest: where a user's budgets stand, what awaits them, and what they have not read."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta

from django.db import transaction
from django.urls import reverse

from common import clock
from engine.units import DAY_S
from people.delivery.models import DigestWeek, Message
from people.delivery.outbox import channels_of, link, preferences_of
from people.inbox import awaiting
from people.models import User

HOUR_ON_MONDAY = 7
MOST_LINES = 15  # In each section.
Section = Callable[[], Mapping[int, Sequence[str]]]
_sections: dict[str, Section] = {}


def register(title: str, section: Section) -> None:
    """A section gives its lines for everyone at once, by user id."""
    _sections[title] = section


def write_digests() -> bool:
    """Once a week, and only to those for whom there is something to say. Returns whether it was due."""
    monday = (clock.now() - timedelta(hours=HOUR_ON_MONDAY)).date()
    monday -= timedelta(days=monday.weekday())
    if DigestWeek.objects.filter(monday=monday).exists():
        return False
    shared = {title: section() for title, section in _sections.items()}
    messages = []
    for user, preference in preferences_of(User.objects.filter(is_active=True)).items():
        channels = [channel for channel in channels_of(user, preference) if preference.wants(channel, "digest")]
        if channels and (body := _body(user, shared)):
            subject = f"Your week, {monday.day} {monday:%b}"
            messages += [Message(user=user, channel=channel, subject=subject, body=body) for channel in channels]
    with transaction.atomic():  # Only now, so that reading for everyone holds no lock.
        if DigestWeek.objects.get_or_create(monday=monday)[1]:
            Message.objects.bulk_create(messages)
    return True


def _body(user: User, shared: Mapping[str, Mapping[int, Sequence[str]]]) -> str:
    unread = user.notices.filter(read_at=None, at_s__gte=clock.now_s() - 7 * DAY_S)
    sections = {
        **{title: lines.get(user.pk, ()) for title, lines in shared.items()},
        "Awaiting your decision": [f"{item.kind}: {item.title}" for item in awaiting(user)],
        "Unread from this week": list(unread.values_list("text", flat=True)),
    }
    parts = [
        "\n".join([title, *(f"- {line}" for line in lines[:MOST_LINES])])
        + (f"\n- and {len(lines) - MOST_LINES:,} more" if len(lines) > MOST_LINES else "")
        for title, lines in sections.items()
        if lines
    ]
    return "\n\n".join(parts) + link(reverse("home")) if parts else ""
