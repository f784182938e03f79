from datetime import date
from typing import Self

from django.db import models

from budgets.models import GpuModel, TreeNode
from common import clock
from engine.tree import ExemptionKind


class ExemptionQuerySet(models.QuerySet["Exemption"]):
    def overlapping(self, start_s: int, end_s: int) -> Self:
        return self.filter(start_s__lt=end_s, end_s__gt=start_s).exclude(end_s=models.F("start_s"))


class Exemption(models.Model):
    """An approved, dated exception to the contract, for some of one cluster's cards."""

    class Kind(models.TextChoices):
        SERVING = ExemptionKind.SERVING.value, "Serving cap"
        RESERVATION = ExemptionKind.RESERVATION.value, "Reservation"
        PROTECTION = ExemptionKind.PROTECTION.value, "Longer protection"

    kind = models.CharField(max_length=12, choices=Kind)
    project = models.ForeignKey(TreeNode, models.PROTECT, related_name="+")
    cluster = models.CharField(max_length=100)
    model = models.ForeignKey(GpuModel, models.PROTECT, related_name="+")  # Sets the price of the cards.
    cards = models.PositiveIntegerField()
    start_s = models.BigIntegerField()
    end_s = models.BigIntegerField(db_index=True)
    job_id = models.CharField(max_length=200, blank=True)  # Empty: the project's largest jobs, up to `cards`.
    protection_s = models.BigIntegerField(default=0)
    is_settled = models.BooleanField(default=False)  # What went unused has been charged.

    objects = ExemptionQuerySet.as_manager()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} of {self.cards:,} {self.model} in {self.cluster}"

    @property
    def last_day(self) -> date:
        return clock.moment(self.end_s - 1).date()
