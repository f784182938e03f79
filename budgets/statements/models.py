from django.db import models

from budgets.models import Award, TreeNode
from budgets.models.ledger import AppendOnly, AppendOnlyQuerySet
from budgets.periods import Month
from common import clock
from people.models import User


class Kind(models.TextChoices):
    FUNDED = "funded", "Funded usage"
    UNFUNDED = "unfunded", "Unfunded usage"
    CREDIT = "credit", "Refund"


class IssuedStatement(AppendOnly):
    """Months are issued in order and with no gap, and so are the numbers."""

    number = models.PositiveIntegerField(unique=True)
    first_day = models.DateField(unique=True)
    currency = models.TextField()
    actor = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    at_s = models.BigIntegerField(default=clock.now_s)

    objects = AppendOnlyQuerySet.as_manager()

    class Meta:
        ordering = ["number"]

    def __str__(self) -> str:
        return f"Statement {self.number}, {self.month}"

    @property
    def month(self) -> Month:
        return Month.containing(self.first_day)


class IssuedLine(AppendOnly):
    """The columns mean what they do in `lines.Line`. Names are copied, so that renaming changes no statement."""

    statement = models.ForeignKey(IssuedStatement, models.PROTECT, related_name="lines")
    month = models.CharField(max_length=7)
    project = models.ForeignKey(TreeNode, models.PROTECT, related_name="+")
    cost_centre = models.TextField(blank=True)
    award = models.ForeignKey(Award, models.PROTECT, null=True, related_name="+")
    model = models.TextField(blank=True)
    kind = models.CharField(max_length=10, choices=Kind)
    part_seconds = models.BigIntegerField()
    unpriced_part_seconds = models.BigIntegerField()
    refunded_s = models.BigIntegerField()
    unpriced_refunded_s = models.BigIntegerField()
    cents = models.BigIntegerField()
    path = models.TextField()
    reference = models.TextField(blank=True)

    objects = AppendOnlyQuerySet.as_manager()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Line of {self.statement}"


class UnfundedBilling(models.Model):
    """Whether unfunded runs are billed from a day on. Before the first of these they are free."""

    since = models.DateField(unique=True)
    is_billed = models.BooleanField()

    class Meta:
        ordering = ["since"]

    def __str__(self) -> str:
        return f"Unfunded runs from {self.since}"
