from django.db import models

from budgets.models.earmarks import Earmark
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


class ClosedSource(models.Model):
    """What usage had done to a node's earmarked time when a quarter was closed. See `budgets.sources.Source`."""

    closing = models.ForeignKey(Closing, models.CASCADE, related_name="sources")
    node = models.ForeignKey(TreeNode, models.PROTECT, related_name="+")
    earmark = models.ForeignKey(Earmark, models.PROTECT, related_name="+")
    kept_gpu_seconds = models.BigIntegerField()
    charged_ms = models.BigIntegerField()
    drawn_gpu_seconds = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.earmark} for {self.node} in {self.closing}"


class LateCharge(models.Model):
    """How much of a project's late usage in a closed quarter has been turned into adjustments."""

    period = models.CharField(max_length=6)
    project = models.ForeignKey(TreeNode, models.PROTECT, related_name="+")
    earmark = models.ForeignKey(Earmark, models.PROTECT, null=True, blank=True, related_name="+")
    gpu_seconds = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["period", "project"], condition=models.Q(earmark=None), name="one_late_charge"
            ),
            models.UniqueConstraint(fields=["period", "project", "earmark"], name="one_late_charge_an_earmark"),
        ]

    def __str__(self) -> str:
        return f"Late usage of {self.project} in {self.period}"
