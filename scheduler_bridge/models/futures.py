"""What the futures last gave. It is made again every few minutes, so nothing is lost with it."""

from django.db import models

from scheduler_bridge.models.clusters import Cluster


class Futures(models.Model):
    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    as_of_s = models.BigIntegerField(null=True, blank=True)  # The reading that they began from.
    rests_until_s = models.BigIntegerField(default=0)  # By the real clock. They are not run again before then.
    finished_jobs = models.PositiveIntegerField(default=0)  # How many their run times were drawn from.

    def __str__(self) -> str:
        return f"The futures of {self.cluster}"


class ProjectFutures(models.Model):
    """Each value is a `StartEstimate`. Jobs and the project are bare keys, so that storing these locks neither."""

    futures = models.ForeignKey(Futures, models.CASCADE, related_name="projects", db_index=False)
    project_key = models.BigIntegerField()
    starts = models.JSONField()  # By the key of each waiting job.
    ends = models.JSONField()  # By the key of each running job.
    newcomers = models.JSONField()  # By model, and then by the most cards.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["futures", "project_key"], name="one_future_a_project")]

    def __str__(self) -> str:
        return f"The futures of project {self.project_key}"
