from collections.abc import Iterable
from functools import cached_property
from typing import Self

from django.db import models
from django.urls import reverse

from budgets.models.hardware import GpuModel
from budgets.models.tree import TreeNode
from people.models import User


class AwardQuerySet(models.QuerySet["Award"]):
    def visible_to(self, user: User) -> Self:
        if user.sees_everything:
            return self
        funding = Award.objects.filter(earmarks__entries__lines__node__in=TreeNode.objects.visible_to(user))
        return self.filter(models.Exists(funding.filter(pk=models.OuterRef("pk"))))


class Award(models.Model):
    """A funder's time or money. Entries with its earmarks hand it to projects, quarter by quarter."""

    reference = models.CharField(max_length=100)
    key = models.TextField(unique=True)  # The reference, case-folded.
    funder = models.CharField(max_length=200, blank=True)
    first_day = models.DateField()
    last_day = models.DateField()
    gpu_seconds = models.BigIntegerField()  # For an award in money, what that buys at its price.
    money_milli = models.BigIntegerField(null=True, blank=True)  # Thousandths of the site's currency.
    price_milli = models.BigIntegerField(null=True, blank=True)  # Of a GPU-hour, for an award in money.
    is_open_ended = models.BooleanField(default=False)  # No amount was stated, so it grows with the rows of files.
    has_open_days = models.BooleanField(default=False)  # No day was stated, so they follow the rows too.

    objects = AwardQuerySet.as_manager()

    class Meta:
        ordering = ["key"]

    def __str__(self) -> str:
        return self.reference

    def get_absolute_url(self) -> str:
        return reverse("award", args=[self.pk])


class Earmark(models.Model):
    """What limits some time in the ledger: an award, certain GPU models, or both. Ordinary time has none."""

    award = models.ForeignKey(Award, models.CASCADE, null=True, blank=True, related_name="earmarks")
    keys = models.TextField(blank=True)  # Of the GPU models, sorted and with commas between. Empty allows all.

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["keys"], condition=models.Q(award=None), name="one_earmark_for_models"),
            models.UniqueConstraint(fields=["award", "keys"], name="one_earmark_an_award"),
        ]

    def __str__(self) -> str:
        only = f"{' or '.join(self.model_names)} only" if self.keys else ""
        return ", ".join(filter(None, (str(self.award or ""), only)))

    @classmethod
    def of(cls, model_keys: Iterable[str], award: Award | None = None) -> "Earmark | None":
        keys = ",".join(sorted(set(model_keys)))
        return cls.objects.get_or_create(award=award, keys=keys)[0] if keys or award else None

    @property
    def model_keys(self) -> tuple[str, ...]:
        return tuple(self.keys.split(",")) if self.keys else ()

    @cached_property
    def model_names(self) -> list[str]:
        names = dict(GpuModel.objects.filter(key__in=self.model_keys).values_list("key", "name"))
        return [names.get(key, key) for key in self.model_keys]
