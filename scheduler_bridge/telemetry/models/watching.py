from django.db import models

from scheduler_bridge.models import Cluster, Node, Run
from scheduler_bridge.telemetry.options import Options, options_from


class Monitor(models.Model):
    """A cluster's telemetry: its settings, and how far it has been read."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="monitor")
    settings = models.JSONField(default=dict)  # Where it departs from `Options`.
    read_until_s = models.BigIntegerField(null=True, blank=True)  # Activity is rolled up to here.
    tokens_until_s = models.BigIntegerField(null=True, blank=True)  # Tokens are, or if null as far as activity.
    sampled_s = models.BigIntegerField(null=True, blank=True)  # Free cards are accounted for up to here.
    vitals_s = models.BigIntegerField(null=True, blank=True)
    problem = models.TextField(blank=True)
    strangers = models.JSONField(default=list)  # Some hosts that report cards, and match no node.
    cluster_label = models.TextField(blank=True)  # What the cluster's series call it, once that has been seen.

    def __str__(self) -> str:
        return f"Telemetry of {self.cluster}"

    @property
    def options(self) -> Options:
        return options_from(self.settings)


class RunWatch(models.Model):
    """What a running job's cards were doing when last measured."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="watch")
    measured_s = models.BigIntegerField(default=0)
    idle_parts = models.BigIntegerField(default=0)
    partly_idle_since_s = models.BigIntegerField(null=True, blank=True)  # Since when some cards have been idle.
    idle_since_s = models.BigIntegerField(null=True, blank=True)  # Since when all have, each of them measured.
    last_busy_s = models.BigIntegerField(null=True, blank=True)
    warned_s = models.BigIntegerField(null=True, blank=True)
    exempt_reason = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Watch on run {self.run_id}"

    def add_step(self, start_s: int, end_s: int, *, held: int, busy: int, idle: int) -> None:
        """Take in the next measurement, which is in parts of cards."""
        self.measured_s, self.idle_parts = end_s, idle
        self.partly_idle_since_s = (self.partly_idle_since_s or start_s) if idle else None
        self.idle_since_s = (self.idle_since_s or start_s) if idle >= held else None
        self.last_busy_s = end_s if busy else self.last_busy_s


class Mismatch(models.Model):
    """A stretch in which the scheduler, the job's state, billing and telemetry disagreed on whether cards are held."""

    class Kind(models.TextChoices):
        LEFTOVER = "leftover", "In use with no job"
        STALE_LABEL = "stale_label", "Still mapped to an ended job"
        BILLED_AFTER_END = "billed_after_end", "Charged after the job ended"
        UNCONFIRMED = "unconfirmed", "Charged on an old file's word"
        UNBILLED = "unbilled", "Held and not charged"
        DEAD_NODE = "dead_node", "Running on a node that is gone"
        OVERSTAY = "overstay", "Held past its deadline"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=20, choices=Kind)
    node = models.ForeignKey(Node, models.CASCADE, null=True, blank=True, related_name="+")
    run = models.ForeignKey(Run, models.CASCADE, null=True, blank=True, related_name="+")
    parts = models.BigIntegerField()
    since_s = models.BigIntegerField()
    until_s = models.BigIntegerField(null=True, blank=True, db_index=True)

    def __str__(self) -> str:
        return self.get_kind_display()
