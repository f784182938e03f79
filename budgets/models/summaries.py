"""Daily usage summed further, in the ways that pages read it. `budgets.summaries` keeps them true."""

from typing import Any, Self

from django.db import models

from budgets.models.hardware import GpuModel
from budgets.models.tree import Account, TreeNode
from budgets.periods import Days
from budgets.quarters import Quarter
from people.models import User


class QuarterQuerySet(models.QuerySet[Any]):
    def visible_to(self, user: User) -> Self:
        return self if user.sees_everything else self.filter(project__in=TreeNode.objects.visible_to(user))

    def during(self, quarter: Quarter) -> Self:
        """As it was closed, if it is."""
        return self.filter(period=str(quarter), is_late=False)


class SiteUsageQuerySet(models.QuerySet["SiteUsage"]):
    def during(self, period: Quarter | Days) -> Self:
        return self.filter(day__range=(period.first_day, period.last_day), is_late=False)


class Summary(models.Model):
    """The columns mean what they do in `DailyUsage`."""

    is_late = models.BooleanField()
    part_seconds = models.BigIntegerField()
    charged_ms = models.BigIntegerField()
    cost_milli = models.BigIntegerField(null=True)
    priced_rows = models.IntegerField()  # Daily rows with a price. With none, the cost is None.

    class Meta:
        abstract = True


class QuarterUsage(Summary):
    """All that `DailyUsage` tells but the day."""

    period = models.CharField(max_length=6)
    project = models.ForeignKey(TreeNode, models.PROTECT, related_name="+", db_index=False)
    account = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    cluster = models.CharField(max_length=100)
    user = models.CharField(max_length=200, blank=True)
    model = models.ForeignKey(GpuModel, models.PROTECT, related_name="+", db_index=False)
    funded = models.BooleanField()

    objects = QuarterQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["period", "project", "account", "cluster", "user", "model", "funded", "is_late"],
                name="one_quarter_usage_row",
            )
        ]

    def __str__(self) -> str:
        return f"Usage in {self.period}"


class ProjectUsage(Summary):
    """A project's quarter in one row, so that a whole tree's balances and forecasts take one short query."""

    period = models.CharField(max_length=6)
    project = models.ForeignKey(TreeNode, models.PROTECT, related_name="+", db_index=False)
    daily_charged_ms = models.BinaryField(default=bytes)  # See `budgets.summaries.DAYS`.

    objects = QuarterQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["period", "project", "is_late"], name="one_project_usage_row")]

    def __str__(self) -> str:
        return f"Usage of {self.project} in {self.period}"


class SiteUsage(Summary):
    """A day of all projects together."""

    day = models.DateField()
    cluster = models.CharField(max_length=100)
    model = models.ForeignKey(GpuModel, models.PROTECT, related_name="+", db_index=False)
    funded = models.BooleanField()

    objects = SiteUsageQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["day", "cluster", "model", "funded", "is_late"], name="one_site_usage_row")
        ]

    def __str__(self) -> str:
        return f"The site's usage on {self.day}"


class Checkpoint(models.Model):
    """What a project's earmarked time had paid in a quarter by the end of a day. See `budgets.tallies`."""

    period = models.CharField(max_length=6)
    project = models.ForeignKey(TreeNode, models.CASCADE, related_name="+", db_index=False)
    last_day = models.DateField()
    basis = models.CharField(max_length=64)  # A digest of the purses, and of what they had spent as the quarter began.
    sums = models.JSONField()  # For each purse, in the order in which they pay: what was drawn, and `charged_ms`.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "period"], name="one_checkpoint")]

    def __str__(self) -> str:
        return f"Checkpoint of project {self.project_id} in {self.period}"
