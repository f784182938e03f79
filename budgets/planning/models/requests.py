from typing import Self

from django.db import models
from django.db.models import Exists, OuterRef, Q, Value
from django.db.models.functions import Concat, Length, Substr
from django.urls import reverse

from budgets.models import GpuModel, Role, TreeNode
from budgets.planning.models.exemptions import Exemption
from budgets.quarters import Quarter
from common import clock
from common.templatetags.figures import hours, span
from people.models import User


class RequestQuerySet(models.QuerySet["Request"]):
    def visible_to(self, user: User) -> Self:
        return self.filter(project__in=TreeNode.objects.visible_to(user))

    def decided_by(self, user: User) -> Self:
        """Time is for any owner above the project to give. An exception costs other teams too, so it is the top's."""
        if user.is_superuser:
            return self
        above = user.memberships.filter(role=Role.OWNER).alias(
            branch=Concat("node__key", Value("/"), output_field=models.TextField())
        )
        above = above.filter(branch=Substr(OuterRef("project__key"), 1, Length("node__key") + 1))
        return self.filter(Q(Exists(above), kind__in=FOR_TIME) | Q(Exists(above.filter(node__parent=None))))


class Request(models.Model):
    """What a team asks for during a quarter."""

    class Kind(models.TextChoices):
        TOP_UP = "top_up", "Top-up"
        BURST = "burst"
        SERVING = "serving", "Serving cap"
        RESERVATION = "reservation"
        PROTECTION = "protection", "Longer protection"

    class State(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        DECLINED = "declined"
        WITHDRAWN = "withdrawn"
        LAPSED = "lapsed"

    kind = models.CharField(max_length=12, choices=Kind)
    project = models.ForeignKey(TreeNode, models.PROTECT, related_name="+")
    asker = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    at_s = models.BigIntegerField(default=clock.now_s)
    reason = models.TextField()
    first_day = models.DateField()
    last_day = models.DateField()
    gpu_seconds = models.BigIntegerField(default=0)  # Asked for; or for an exception, what it would cost.
    # Only exceptions have these.
    cluster = models.CharField(max_length=100, blank=True)
    model = models.ForeignKey(GpuModel, models.PROTECT, null=True, blank=True, related_name="+")
    cards = models.PositiveIntegerField(default=0)
    protection_s = models.BigIntegerField(default=0)
    job_id = models.CharField(max_length=200, blank=True)

    state = models.CharField(max_length=10, choices=State, default=State.PENDING, db_index=True)
    decider = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    decided_s = models.BigIntegerField(null=True, blank=True)
    note = models.TextField(blank=True)
    granted_gpu_seconds = models.BigIntegerField(null=True, blank=True)
    exemption = models.OneToOneField(Exemption, models.PROTECT, null=True, blank=True, related_name="request")

    objects = RequestQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} for {self.project}"

    def get_absolute_url(self) -> str:
        return reverse("request", args=[self.pk])

    @property
    def quarter(self) -> Quarter:
        return Quarter.containing(self.first_day)

    @property
    def is_for_time(self) -> bool:
        return self.kind in FOR_TIME

    @property
    def terms(self) -> str:
        if self.kind == self.Kind.TOP_UP:
            return f"{hours(self.gpu_seconds)} GPU-hours in {self.quarter}"
        year = "" if self.first_day.year == self.last_day.year else f" {self.first_day.year}"
        days = f"{self.first_day.day} {self.first_day:%b}{year} to {self.last_day.day} {self.last_day:%b %Y}"
        if self.kind == self.Kind.BURST:
            return f"{hours(self.gpu_seconds)} GPU-hours, {days}"
        protection = f", protected for {span(self.protection_s)}" if self.protection_s else ""
        return f"{self.cards:,} {self.model} in {self.cluster}{protection}, {days}"


FOR_TIME = (Request.Kind.TOP_UP, Request.Kind.BURST)
