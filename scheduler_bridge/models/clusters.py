from collections.abc import Mapping
from typing import NamedTuple, Self

from django.db import models
from django.urls import reverse

from budgets.models import GpuModel
from budgets.models.staging import ShownManager, Staged
from common.database import InList
from engine.units import CARD
from people.models import User
from scheduler_bridge import gres
from scheduler_bridge.records import PART_OF


class Cluster(Staged):
    class Mode(models.TextChoices):
        OBSERVE = "observe", "Observe: only read"
        ADVISE = "advise", "Advise: show the changes that it would make"
        ENFORCE = "enforce", "Enforce: make the changes, and record each"

    name = models.CharField(max_length=100, unique=True)
    backend = models.CharField(max_length=20, blank=True)  # Empty where its data comes from files.
    connection = models.JSONField(default=dict, blank=True)  # The backend's own settings. Never a secret itself.
    mode = models.CharField(max_length=10, choices=Mode, default=Mode.OBSERVE)
    paused = models.BooleanField(default=False)
    max_changes = models.PositiveIntegerField(default=200)  # In one cycle.
    max_age_s = models.PositiveIntegerField(default=120)  # Of a reading that is acted on.
    policy = models.JSONField(default=dict, blank=True)  # Where it departs from `engine.policy.Policy`.
    tuning = models.JSONField(null=True, blank=True)  # The weights last adopted for its placement.
    seen_s = models.BigIntegerField(null=True, blank=True)  # When it was last read whole.
    problem = models.TextField(blank=True)  # Why the last cycle stopped short.

    objects = ShownManager["Cluster"]()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("cluster", args=[self.pk])

    @property
    def is_enforced(self) -> bool:
        return self.mode == self.Mode.ENFORCE and not self.paused


class CardGroup(NamedTuple):
    """A node's cards of one model. Its cards are numbered from 0, which is the node's card `first`."""

    key: str  # The node's name. For any but its most numerous model, the model's name follows.
    model_id: int
    model: str
    gpus: int
    slices: Mapping[str, int]
    first: int
    degraded_cards: tuple[int, ...]
    cordoned_cards: tuple[int, ...]
    installed_parts: int
    healthy_parts: int


class NodeQuerySet(models.QuerySet["Node"]):
    def present(self) -> Self:
        return self.exclude(state=Node.State.REMOVED)

    def with_model(self, model: GpuModel | None) -> Self:
        """Those with any card of it. With None, all."""
        if model is None:
            return self
        mixed = self.filter(mix__isnull=False).values_list("pk", "mix")
        keys = [key for key, mix in mixed if any(model_id == model.pk for model_id, *_ in mix)]
        return self.filter(models.Q(model=model) | models.Q(pk__in=InList(keys)))

    def kinds(self) -> list[tuple[int, str, int, dict[str, int]]]:
        """Each kind of group, with its model's id and name, its whole cards and its slices. Some may repeat."""
        rows = self.order_by().values_list("mix", "model_id", "model__name", "gpus", "slices").distinct()
        return [tuple(kind) for mix, *whole in rows for kind in mix or [whole]]


class Node(models.Model):
    class State(models.TextChoices):
        UP = "up"
        DRAINING = "draining"
        DOWN = "down"
        REMOVED = "removed"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="nodes")
    name = models.CharField(max_length=200)
    model = models.ForeignKey(GpuModel, models.PROTECT, related_name="+")  # Of several, the most numerous.
    gpus = models.PositiveIntegerField()  # Whole cards.
    slices = models.JSONField(default=dict)  # MIG profile to how many.
    # Only where it has several models: the id, name, whole cards and slices of each, in the order of its cards.
    mix = models.JSONField(null=True, blank=True)
    shards = models.PositiveIntegerField(default=0)
    memory_per_card_gib = models.PositiveIntegerField(null=True, blank=True)
    domain = models.CharField(max_length=200, blank=True)
    partitions = models.JSONField(default=list)
    cpus = models.PositiveIntegerField(null=True, blank=True)
    memory_gib = models.PositiveIntegerField(null=True, blank=True)
    state = models.CharField(max_length=10, choices=State, default=State.UP)
    reason = models.TextField(blank=True)  # Why it is not up, in the scheduler's words.
    absence = models.CharField(max_length=20, blank=True)  # A `records.Absence`, where the scheduler tells.
    degraded_cards = models.JSONField(default=list)
    cordoned_cards = models.JSONField(default=list)

    objects = NodeQuerySet.as_manager()

    class Meta:
        ordering = ["cluster_id", "name"]
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="one_node_a_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def sliced_parts(self) -> int:
        if self.mix:
            return sum(gres.sliced_parts(model, slices) for _, model, _, slices in self.mix)
        return gres.sliced_parts(self.model.name, self.slices) if self.slices else 0

    @property
    def installed_parts(self) -> int:
        return 0 if self.state == self.State.REMOVED else self.gpus * CARD + self.sliced_parts

    @property
    def healthy_parts(self) -> int:
        if self.state != self.State.UP:
            return 0
        return max(0, self.installed_parts - CARD * len({*self.degraded_cards, *self.cordoned_cards}))

    @property
    def groups(self) -> list[CardGroup]:
        """Whatever counts by model counts these. Most nodes have one."""
        mix = self.mix or [(self.model_id, self.model.name, self.gpus, self.slices)]
        # The cards that are cut into slices come after all whole ones.
        sliced_id = next((model_id for model_id, _, _, slices in mix if slices), self.model_id)
        groups, first = [], 0
        for model_id, model, gpus, slices in mix:
            degraded, cordoned = (
                (
                    *(card - first for card in cards if first <= card < first + gpus),
                    *(card - self.gpus + gpus for card in cards if card >= self.gpus and model_id == sliced_id),
                )
                for cards in (self.degraded_cards, self.cordoned_cards)
            )
            installed = 0 if self.state == self.State.REMOVED else gpus * CARD + gres.sliced_parts(model, slices)
            healthy = max(0, installed - CARD * len({*degraded, *cordoned})) if self.state == self.State.UP else 0
            key = self.name if model_id == self.model_id else f"{self.name}{PART_OF}{model}"
            groups.append(CardGroup(key, model_id, model, gpus, slices, first, degraded, cordoned, installed, healthy))
            first += gpus
        return groups

    @property
    def cards_in_words(self) -> str:
        """Its model, or as in `1 t4 + 3 a100`."""
        if not self.mix:
            return self.model.name
        return " + ".join(f"{group.installed_parts / CARD:.3g} {group.model}" for group in self.groups)


class NodeHealth(models.Model):
    """A node's capacity and health from `since_s` on."""

    node = models.ForeignKey(Node, models.CASCADE, related_name="history")
    since_s = models.BigIntegerField()
    model = models.ForeignKey(GpuModel, models.PROTECT, related_name="+")
    state = models.CharField(max_length=10, choices=Node.State)
    installed_parts = models.BigIntegerField()
    healthy_parts = models.BigIntegerField()
    mix = models.JSONField(null=True, blank=True)  # Only with several models: each one's id and those two amounts.
    degraded_cards = models.JSONField(default=list)
    cordoned_cards = models.JSONField(default=list)
    corrects = models.BooleanField(default=False)  # Its models were new here, and have been written into the past.

    class Meta:
        ordering = ["since_s", "id"]

    def __str__(self) -> str:
        return f"{self.node} {self.state}"

    @property
    def by_model(self) -> dict[int, tuple[int, int]]:
        return parts_by_model(self.model_id, self.installed_parts, self.healthy_parts, self.mix)


def parts_by_model(model_id: int, installed: int, healthy: int, mix: list | None) -> dict[int, tuple[int, int]]:
    """Installed and healthy, from these columns of `NodeHealth`."""
    return {key: (installed, healthy) for key, installed, healthy in mix or [(model_id, installed, healthy)]}


class Spec(models.Model):
    """A standard shape that a cluster offers, such as 8×H100 on one node."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="specs")
    name = models.CharField(max_length=100)
    model = models.ForeignKey(GpuModel, models.PROTECT, related_name="+")
    parts = models.BigIntegerField()
    node_count = models.PositiveIntegerField(default=0)  # 0 is as few as will hold it.
    same_domain = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="one_spec_a_name")]

    def __str__(self) -> str:
        return self.name


class SchedulerUser(Staged):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="users")
    name = models.CharField(max_length=200)
    login = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="scheduler_users")

    objects = ShownManager["SchedulerUser"]()

    class Meta:
        ordering = ["name", "id"]
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="one_user_a_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def full_name(self) -> str:
        return f"{self.name} on {self.cluster}"
