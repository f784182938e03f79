from typing import Any, NoReturn, Self

from django.db import models

from budgets.models.earmarks import Earmark
from budgets.models.tree import TreeNode
from common import clock
from people.models import User


def _refuse_change() -> NoReturn:
    raise TypeError("The ledger is append-only. Correct an entry with another entry.")


class AppendOnlyQuerySet(models.QuerySet[Any]):
    def update(self, **values: Any) -> NoReturn:
        _refuse_change()

    def delete(self) -> NoReturn:
        _refuse_change()


class AppendOnly(models.Model):
    class Meta:
        abstract = True

    def save(self, **options: Any) -> None:
        if not self._state.adding:
            _refuse_change()
        super().save(**options)

    def delete(self, *args: Any, **options: Any) -> NoReturn:
        _refuse_change()


class EntryQuerySet(AppendOnlyQuerySet):
    def visible_to(self, user: User) -> Self:
        if user.sees_everything:
            return self
        return self.filter(pk__in=Line.objects.visible_to(user).values("entry"))


class Entry(AppendOnly):
    """One movement of GPU time. Its lines add up to zero."""

    class Kind(models.TextChoices):
        BASE = "base", "Base grant"
        GRANT = "grant"
        TRANSFER = "transfer"
        REFUND = "refund"
        ADJUSTMENT = "adjustment"
        CARRY_OVER = "carry_over", "Carry-over"
        MODEL_BASE = "model_base", "Base grant for models"
        AWARD = "award"

    kind = models.CharField(max_length=12, choices=Kind)
    period = models.CharField(max_length=6, db_index=True)
    actor = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    at_s = models.BigIntegerField(default=clock.now_s)
    reason = models.TextField()
    # A window narrower than the period, for a burst. Both days are inside it.
    first_day = models.DateField(null=True, blank=True)
    last_day = models.DateField(null=True, blank=True)
    earmark = models.ForeignKey(Earmark, models.PROTECT, null=True, blank=True, related_name="entries")
    split = models.PositiveSmallIntegerField(null=True, blank=True)  # Of an award: see `budgets.paying.Deposit`.
    is_stopgap = models.BooleanField(default=False, db_default=False)  # See `budgets.stopgaps`.
    idempotency_key = models.TextField(null=True, blank=True, unique=True)

    objects = EntryQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.pk}"


class LineQuerySet(AppendOnlyQuerySet):
    def visible_to(self, user: User) -> Self:
        return self if user.sees_everything else self.filter(node__in=TreeNode.objects.visible_to(user))

    def ordinary(self) -> Self:
        """Time that is from no award, and good for any model."""
        return self.filter(entry__earmark=None)

    def planned(self) -> Self:
        """Time handed down for a whole quarter. A published plan replaces it, and leaves the rest standing."""
        return self.ordinary().filter(entry__kind__in=(Entry.Kind.BASE, Entry.Kind.GRANT), entry__first_day=None)


class Line(AppendOnly):
    """A node holds only what it has not handed down, so a portfolio's budget is the sum over its subtree."""

    entry = models.ForeignKey(Entry, models.PROTECT, related_name="lines")
    node = models.ForeignKey(TreeNode, models.PROTECT, null=True, related_name="lines")  # None is the site's supply.
    gpu_seconds = models.BigIntegerField()

    objects = LineQuerySet.as_manager()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.gpu_seconds:+} GPU-seconds for {self.node or 'the supply'}"
