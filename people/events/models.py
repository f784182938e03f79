from urllib.parse import urlsplit

from django.db import models

from people.delivery.models import Outgoing


class Topic(models.TextChoices):
    """The first word of an event's type."""

    BUDGET = "budget", "Budgets that pass a threshold, run out early or are spent"
    LEDGER = "ledger", "Every move of GPU time"
    DELIVERY = "delivery", "Projects that fall far behind what they are owed"
    JOB = "job", "Jobs that gpufolio stops"
    HARDWARE = "hardware", "Nodes and cards that fail or return"
    AUDIT = "audit", "Everything in the audit trail"


class Endpoint(models.Model):
    url = models.CharField(max_length=1_000)
    secret = models.CharField(max_length=60)
    topics = models.JSONField(default=list)
    paused = models.BooleanField(default=False)  # Its events wait.

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        """The rest of the address may be a secret."""
        return f"Webhook {self.pk} on {urlsplit(self.url).netloc}"


class Event(Outgoing):
    """One event, for one endpoint."""

    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="events")
    key = models.CharField(max_length=64)  # Sent as its id, which is the same in every try.
    type = models.CharField(max_length=80)
    body = models.TextField()

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["endpoint", "key"], name="event_once")]

    def __str__(self) -> str:
        return self.type
