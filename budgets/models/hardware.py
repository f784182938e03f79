from collections.abc import Iterable

from django.db import models

from budgets.models.staging import Naming, ShownManager, Staged, name_now

UNKNOWN_MODEL = "unknown"
WEIGHT_ONE = 1_000


class GpuModel(Staged):
    """A kind of card, GPU or NPU. `A100` and `a100` are one model, shown as it was first written."""

    name = models.CharField(max_length=200)
    key = models.TextField(unique=True)
    vendor = models.CharField(max_length=60, blank=True)
    memory_gib = models.PositiveIntegerField(null=True, blank=True)
    # The work that a card does in an hour, beside the other models. Only comparisons of hardware read it.
    speed_milli = models.PositiveIntegerField(null=True, blank=True)

    objects = ShownManager["GpuModel"]()

    class Meta:
        ordering = ["key"]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def ids_for(cls, names: Iterable[str], naming: Naming = name_now) -> dict[str, int]:
        """Ids by the names as given, making the models that are new. An empty name is the model `unknown`."""
        known = dict(cls.objects.values_list("key", "id"))
        ids = {}
        for name in names:
            key = name.casefold() or UNKNOWN_MODEL
            if key not in known:
                known[key] = naming(cls, {"name": name or UNKNOWN_MODEL}, key=key)
            ids[name] = known[key]
        return ids


class Rate(models.Model):
    """What a card-hour of a model costs from a day on, in budget and in money."""

    model = models.ForeignKey(GpuModel, models.CASCADE, related_name="rates")
    cluster = models.CharField(max_length=100, blank=True, default="", db_default="")  # Empty: the whole site.
    since = models.DateField()
    weight_milli = models.PositiveIntegerField(default=WEIGHT_ONE)
    price_milli = models.PositiveBigIntegerField(null=True, blank=True)  # Thousandths of the site's currency.

    class Meta:
        ordering = ["model_id", "since", "cluster"]
        constraints = [models.UniqueConstraint(fields=["model", "cluster", "since"], name="one_rate_a_day")]

    def __str__(self) -> str:
        return f"{self.model}{f' in {self.cluster}' if self.cluster else ''} from {self.since}"


class Capacity(models.Model):
    """A cluster's cards of one model from `since_s` on, in parts of a card."""

    cluster = models.CharField(max_length=100)
    model = models.ForeignKey(GpuModel, models.PROTECT, related_name="+")
    since_s = models.BigIntegerField()
    installed_parts = models.BigIntegerField()
    healthy_parts = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "model", "since_s"], name="one_capacity_at_a_time")]

    def __str__(self) -> str:
        return f"{self.model} in {self.cluster}"


class Maintenance(models.Model):
    """Cards that will be out of service. It reduces the supply, and drains nothing."""

    cluster = models.CharField(max_length=100)
    # None means every model.
    model = models.ForeignKey(GpuModel, models.PROTECT, null=True, blank=True, related_name="+")
    cards = models.PositiveIntegerField(null=True, blank=True)  # None means all the cards.
    start_s = models.BigIntegerField()
    end_s = models.BigIntegerField()
    reason = models.TextField()

    class Meta:
        ordering = ["-start_s", "-id"]

    def __str__(self) -> str:
        return f"{self.cards or 'All'} {self.model or 'cards'} in {self.cluster}"
