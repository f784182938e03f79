from django.db import models

from budgets.models import TreeNode
from common import clock
from scheduler_bridge.models.clusters import Cluster
from scheduler_bridge.models.jobs import Job


class ControlState(models.Model):
    """What the control loop keeps between a cluster's cycles."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="control")
    failures = models.PositiveIntegerField(default=0)  # Readings that failed in a row.
    retry_at_s = models.BigIntegerField(default=0)  # By the real clock.
    memory = models.JSONField(default=dict)  # An `engine.memory.Memory`.
    backend_state = models.JSONField(default=dict)  # The backend's own: what it made, adopted and must put back.
    rules = models.JSONField(default=list)  # A list of `RuleStatus`.
    advice = models.JSONField(default=list)  # The changes that the last cycle wanted and did not make.
    delivery = models.JSONField(default=dict)  # The last days' owed and delivered, as last worked out.

    def __str__(self) -> str:
        return f"Control of {self.cluster}"


class ChangeRecord(models.Model):
    """A change to a cluster. It is written before it is tried, so that a crash cannot hide it."""

    class Status(models.TextChoices):
        PENDING = "pending"
        DONE = "done"
        FAILED = "failed"
        SKIPPED = "skipped"  # Never tried, or cut off by a crash. A later cycle decides afresh.

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="changes")
    at_s = models.BigIntegerField(default=clock.now_s)
    kind = models.CharField(max_length=30)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, blank=True, related_name="changes")
    text = models.TextField()
    reason = models.TextField()
    change = models.JSONField()  # The whole `Change`, from which a later cycle can confirm it.
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    detail = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["cluster"], condition=models.Q(status="pending"), name="pending_changes")]

    def __str__(self) -> str:
        return self.text


class ProjectShare(models.Model):
    """The control loop's running count of what a project is owed and delivered, in weighted part-seconds."""

    project = models.ForeignKey(TreeNode, models.CASCADE, related_name="+")
    period = models.CharField(max_length=6)
    since_s = models.BigIntegerField(null=True)  # When the count began, if that is known.
    at_s = models.BigIntegerField()
    owed = models.BigIntegerField(default=0)
    delivered = models.BigIntegerField(default=0)
    by_model = models.JSONField(null=True, blank=True)  # Both again by model, where grants name models.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["period", "project"], name="one_share_a_period")]

    def __str__(self) -> str:
        return f"{self.project} in {self.period}"


class SimulatedWorld(models.Model):
    """The inside of a simulated cluster. Only its backend reads it."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    state = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"Inside {self.cluster}"
