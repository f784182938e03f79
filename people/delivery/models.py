from django.db import models

from common import clock
from people.models import Notice, User

# Kinds of notice, for people. Any other kind counts as "other".
TOPICS = {
    "request": "Requests and decisions",
    "funding": "Plans and funding",
    "round": "Rounds and reviews",
    "threshold": "Budget thresholds and early run-out",
    "preemption": "Preemptions of your jobs",
    "other": "Everything else",
}


class Channel(models.TextChoices):
    EMAIL = "email"
    CHAT = "chat"


class Preference(models.Model):
    """A user with no row has these defaults."""

    user = models.OneToOneField(User, models.CASCADE, primary_key=True, related_name="+")
    webhook_url = models.CharField(max_length=1_000, blank=True)
    muted = models.JSONField(default=list, blank=True)  # As "email:funding", or "chat:digest".

    def __str__(self) -> str:
        return f"Notice settings of {self.user}"

    def wants(self, channel: str, topic: str) -> bool:
        return f"{channel}:{topic}" not in self.muted


class Dispatch(models.Model):
    """The notice has been put in its user's messages, if they wanted it in any."""

    notice = models.OneToOneField(Notice, models.CASCADE, primary_key=True, related_name="dispatch")

    def __str__(self) -> str:
        return f"Dispatch of notice {self.pk}"


class DigestWeek(models.Model):
    """That week's digests have been written."""

    monday = models.DateField(unique=True)

    def __str__(self) -> str:
        return str(self.monday)


class Outgoing(models.Model):
    """Something that is sent, and tried again if that fails."""

    at_s = models.BigIntegerField(default=clock.now_s)
    attempts = models.PositiveSmallIntegerField(default=0)
    due_s = models.BigIntegerField(null=True, default=clock.now_s, db_index=True)  # None once sent, or given up.
    sent_s = models.BigIntegerField(null=True, blank=True)
    problem = models.TextField(blank=True)

    class Meta:
        abstract = True


class Message(Outgoing):
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    channel = models.CharField(max_length=10, choices=Channel)
    subject = models.TextField()
    body = models.TextField()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.subject
