from django.db import models

from budgets.models.tree import TreeNode
from common import clock
from people.models import User


class Closing(models.Model):
    """A quarter that is frozen."""

    period = models.CharField(max_length=6, unique=True)
    at_s = models.BigIntegerField(default=clock.now_s)
    actor = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    carry_over_percent = models.PositiveSmallIntegerField()
    carried_gpu_seconds = models.BigIntegerField()

    class Meta:
        ordering = ["period"]

    def __str__(self) -> str:
        return self.period


class ClosedNode(models.Model):
    """A node's name and place in a closed quarter."""

    closing = models.ForeignKey(Closing, models.CASCADE, related_name="nodes")
    node = models.ForeignKey(TreeNode, models.PROTECT, related_name="+")
    parent = models.ForeignKey(TreeNode, models.PROTECT, null=True, related_name="+")
    path = models.TextField()

    def __str__(self) -> str:
        return self.path


class LateCharge(models.Model):
    """How much of a project's late usage in a closed quarter has been turned into adjustments."""

    period = models.CharField(max_length=6)
    project = models.ForeignKey(TreeNode, models.PROTECT, related_name="+")
    gpu_seconds = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["period", "project"], name="one_late_charge")]

    def __str__(self) -> str:
        return f"Late usage of {self.project} in {self.period}"
