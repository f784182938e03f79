"""All of these follow from other tables, so a backup leaves them out and they are made again."""

from django.db import models

from scheduler_bridge.models import Cluster


class Summary(models.Model):
    """A cluster's day, or a block of days that saves adding them up."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    first_day = models.IntegerField()  # As `date.toordinal` counts.
    days = models.PositiveSmallIntegerField(default=1)
    start_s = models.BigIntegerField(default=0)  # The part of a day that the records covered.
    end_s = models.BigIntegerField(default=0)
    basis = models.TextField(blank=True)  # The inputs that can change without leaving a `ChangedSpan`.
    made_s = models.BigIntegerField()
    is_stale = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "first_day", "days"], name="one_summary_a_block")]

    def __str__(self) -> str:
        return f"Summary of {self.days} days from {self.first_day}"


class Sheet(models.Model):
    """One of a summary's tables."""

    summary = models.ForeignKey(Summary, models.CASCADE, related_name="sheets", db_index=False)
    name = models.CharField(max_length=20)
    frame = models.BinaryField()  # As `storage.pack` writes it.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["summary", "name"], name="one_sheet_a_name")]

    def __str__(self) -> str:
        return self.name


class OwedByDay(models.Model):
    """What each project was owed and delivered on a day, over all clusters."""

    day = models.IntegerField()
    hours = models.PositiveSmallIntegerField()  # Of each piece of the day.
    digest = models.CharField(max_length=32, db_index=True)  # Of all that it follows from.
    frame = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["day", "hours"], name="one_owed_a_day")]

    def __str__(self) -> str:
        return f"Owed on day {self.day}"


class OwedByQuarter(models.Model):
    """A quarter's `OwedByDay` added up, as a `RecordedDelivery`, for the pages of budgets."""

    period = models.CharField(max_length=6, primary_key=True)
    digest = models.CharField(max_length=32)  # Of its days' digests.
    covered = models.JSONField(null=True)
    projects = models.JSONField()

    def __str__(self) -> str:
        return f"Owed in {self.period}"


class ForecastBasis(models.Model):
    """The one row that `dashboards.summaries.forecast_basis` keeps."""

    made_s = models.BigIntegerField()
    widths = models.JSONField()
    in_hand = models.BinaryField()  # Four 64-bit integers for each project with a queue.

    def __str__(self) -> str:
        return "The basis of budget forecasts"
