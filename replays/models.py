from functools import cached_property
from typing import Any, Self

from django.db import models
from django.urls import reverse

from background.models import Task
from budgets.planning.models import Draft
from common import clock
from people.models import User
from replays.access import answers_for_supply
from replays.sides import Side, labels
from scheduler_bridge.models import Cluster


class ReplayQuerySet(models.QuerySet["Replay"]):
    def visible_to(self, user: User) -> Self:
        """The replay of a draft is for the draft's owners, on its own page."""
        return self.filter(what_if=None) if answers_for_supply(user) else self.none()


class Replay(models.Model):
    """A stretch of history, replayed for two sides. Its result stands, whatever is imported later."""

    creator = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    created_s = models.BigIntegerField(default=clock.now_s)
    clusters = models.ManyToManyField(Cluster, related_name="+")
    first_day = models.DateField()
    last_day = models.DateField()
    stored_sides = models.JSONField()
    checkpoint_percent = models.PositiveSmallIntegerField()  # Of the jobs that do not declare it.
    task = models.OneToOneField(Task, models.PROTECT, related_name="replay")

    objects = ReplayQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return " against ".join(self.labels)

    def get_absolute_url(self) -> str:
        return reverse("replay", args=[self.pk])

    @cached_property
    def sides(self) -> list[Side]:
        return [Side.from_json(side) for side in self.stored_sides]

    @property
    def labels(self) -> tuple[str, str]:
        return labels(*self.sides)

    @property
    def result(self) -> dict[str, Any] | None:
        """Show it through `results.result_for`, which hides teams."""
        return self.task.result


class WhatIf(models.Model):
    """A replay of one version of a draft plan."""

    draft = models.ForeignKey(Draft, models.SET_NULL, null=True, related_name="what_ifs")
    version = models.PositiveIntegerField()
    replay = models.OneToOneField(Replay, models.CASCADE, related_name="what_if")

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Replay of {self.draft}"
