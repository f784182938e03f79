import re
from collections.abc import Collection
from typing import Any, NamedTuple, Self

from django.db import models
from django.urls import reverse

from budgets.models import Account, TreeNode
from budgets.models.staging import ShownManager, Staged
from common.database import InList
from engine.units import DAY_S
from people.models import User
from scheduler_bridge.models.clusters import Cluster, SchedulerUser
from scheduler_bridge.records import ARRAY_REST, JobState, Needs

ACTIVE_STATES = (JobState.WAITING, JobState.RUNNING)
STATE_CHOICES = [(state.value, state.value.replace("_", " ")) for state in JobState]
FEW_PROJECTS = 100
_PLAIN_NEEDS = Needs()
# Most jobs and runs are short, so those of a day are found by when they began. Only the rest need an index by end.
LONG_S = 2 * DAY_S
LONG_JOB = models.Q(last_s__gt=models.F("submit_s") + LONG_S)
LONG_RUN = models.Q(end_s__gt=models.F("start_s") + LONG_S)
# The needs that come and go while a job waits.
HOLDING_BACK = ("held", "awaits_dependency", "scheduler_blocks", "scheduler_reason")


class LoggedWait(NamedTuple):
    """A waiting job from `since_s` on: its deciding reason, and what later records of it overwrite."""

    since_s: int
    code: str
    text: str
    model_names: str
    held_back: dict[str, Any]  # Its needs among `HOLDING_BACK`.


def _visible(user: User, prefix: str = "") -> models.Q:
    """With the ids written out. Given subqueries, PostgreSQL would read every job to find a small project's."""
    project_ids = TreeNode.objects.visible_to(user).order_by().values_list("pk", flat=True)
    visible = models.Q(**{f"{prefix}project__in": InList(project_ids)})
    own_ids = list(user.scheduler_users.values_list("pk", flat=True))
    return visible | models.Q(**{f"{prefix}user__in": own_ids})


def _visible_among(rows: Any, keys: Collection[int], user: User, prefix: str = "") -> Any:
    """The rule is a column, not a filter. As a filter, SQLite would try every key on every job of the user's."""
    among = rows.filter(pk__in=InList(keys))
    if user.sees_everything:
        return among
    is_seen = models.ExpressionWrapper(_visible(user, prefix), models.BooleanField())
    return rows.filter(pk__in=InList(key for key, seen in among.values_list("pk", is_seen) if seen))


class JobQuerySet(models.QuerySet["Job"]):
    def visible_to(self, user: User) -> Self:
        """The jobs of projects on which the user has a role, and their own."""
        return self if user.sees_everything else self.filter(_visible(user))

    def visible_among(self, keys: Collection[int], user: User) -> Self:
        return _visible_among(self, keys, user)

    def with_id(self, job_id: str) -> Self:
        """On any cluster. They are named for the index's sake."""
        return self.filter(cluster__in=Cluster.objects.all(), job_id=job_id)

    def named(self, job_id: str) -> Self:
        """As `with_id`. An array also goes by the id that `sbatch` printed, and a waiting task by `squeue`'s."""
        array = re.fullmatch(r"(\d+)(_\d+|_\[.*\])?", job_id)
        if (exact := self.with_id(job_id)).exists() or not array:
            return exact
        if (rest := self.with_id(array[1] + ARRAY_REST)).exists() or array[2]:
            return rest
        # The range finds them by the index, and the prefix makes up for a collation that skips the underscore.
        tasks = self.filter(cluster__in=Cluster.objects.all(), job_id__range=(f"{job_id}_", f"{job_id}_z"))
        return tasks.filter(job_id__startswith=f"{job_id}_")

    def of_user(self, name: str) -> Self:
        """With the ids written out. Given a join, SQLite would go through all the viewer's projects."""
        return self.filter(user__in=list(SchedulerUser.objects.filter(name=name).values_list("pk", flat=True)))

    def submitted_by(self, user: User) -> Self:
        """Under any of the scheduler's users that are linked to the login."""
        return self.filter(user__in=list(user.scheduler_users.values_list("pk", flat=True)))

    def on_clusters(self, clusters: models.QuerySet[Cluster], seen_by: User) -> Self:
        """For someone with few projects, adding 0 keeps SQLite on their index instead of the one by cluster."""
        if seen_by.sees_everything or TreeNode.objects.visible_to(seen_by).count() > FEW_PROJECTS:
            return self.filter(cluster__in=clusters)
        return self.alias(cluster_key=models.F("cluster_id") + 0).filter(cluster_key__in=clusters.values("pk"))

    def in_states(self, states: Collection[str]) -> Self:
        """Most jobs are completed. Asked for by state, SQLite would read them all rather than use a better index."""
        if JobState.COMPLETED in states:
            return self.exclude(state__in=[state for state in JobState if state not in states])
        return self.filter(state__in=states)

    def active(self) -> Self:
        return self.filter(state__in=ACTIVE_STATES)


JobManager = ShownManager.from_queryset(JobQuerySet)


class Job(Staged):
    """One submission. Schedulers reuse ids, so `job_id` alone does not name it."""

    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="jobs", db_index=False)
    job_id = models.CharField(max_length=200)
    account = models.ForeignKey(Account, models.PROTECT, related_name="+")
    former_accounts = models.JSONField(null=True, blank=True)  # The ids of those that a file has corrected.
    project = models.ForeignKey(TreeNode, models.PROTECT, related_name="+", db_index=False)
    user = models.ForeignKey(SchedulerUser, models.PROTECT, null=True, blank=True, related_name="jobs")
    name = models.TextField(blank=True)
    job_class = models.CharField(max_length=20, blank=True)
    state = models.CharField(max_length=12, choices=STATE_CHOICES)
    state_s = models.BigIntegerField()  # The age of the record behind `state`, so that an older one cannot undo it.
    submit_s = models.BigIntegerField(db_index=True)
    last_s = models.BigIntegerField()  # The latest time that any record of it names.
    parts = models.BigIntegerField()
    model_names = models.TextField(blank=True)  # Those it asked for, joined by "|".
    partition = models.CharField(max_length=200, blank=True)
    time_limit_s = models.BigIntegerField(null=True, blank=True)
    min_runtime_s = models.BigIntegerField(null=True, blank=True)
    priority = models.BigIntegerField(default=0)
    needs = models.JSONField(null=True, blank=True)  # Where it departs from a plain `Needs`.
    # The spans [since_s, until_s] in which free cards would not have started it. The last may have no end.
    blocked = models.JSONField(null=True, blank=True)
    wait_log = models.JSONField(null=True, blank=True)  # A list of `LoggedWait`, the latest last.
    # From the last decision, while it waits.
    place = models.PositiveIntegerField(null=True, blank=True)
    would_be_funded = models.BooleanField(null=True, blank=True)
    reasons = models.JSONField(null=True, blank=True)  # A list of {"code", "text", "facts"}.
    expected_start_s = models.BigIntegerField(null=True, blank=True)

    objects = JobManager()

    class Meta:
        indexes = [
            models.Index(fields=["cluster", "job_id"]),
            models.Index(fields=["project", "submit_s"]),
            models.Index(fields=["state", "cluster"]),
            models.Index(fields=["cluster", "submit_s"], name="jobs_of_a_cluster"),
            models.Index(fields=["cluster", "last_s", "submit_s"], condition=LONG_JOB, name="long_jobs"),
        ]

    def __str__(self) -> str:
        return f"Job {self.job_id}"

    def get_absolute_url(self) -> str:
        return reverse("job", args=[self.pk])

    @property
    def needed(self) -> Needs:
        return Needs(**self.needs) if self.needs else _PLAIN_NEEDS

    @property
    def logged_waits(self) -> list[LoggedWait]:
        return [LoggedWait(*entry) for entry in self.wait_log or ()]


class RunQuerySet(models.QuerySet["Run"]):
    def visible_to(self, user: User) -> Self:
        return self if user.sees_everything else self.filter(_visible(user, "job__"))

    def preempted(self) -> Self:
        """By the scheduler, or by gpufolio for another job, which Slurm may record as a requeue."""
        gave_way = models.Q(stopped_for__isnull=False, end_s__isnull=False) & ~models.Q(state=JobState.COMPLETED)
        return self.filter(models.Q(state=JobState.PREEMPTED) | gave_way)

    def running(self) -> Self:
        """Those that hold their cards now."""
        return self.filter(job__state=JobState.RUNNING, end_s=None)

    def visible_among(self, keys: Collection[int], user: User) -> Self:
        return _visible_among(self, keys, user, "job__")


RunManager = ShownManager.from_queryset(RunQuerySet)


class Run(Staged):
    """One stay of a job on its cards. Its charges follow from this row alone."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="runs")
    state = models.CharField(max_length=12, choices=STATE_CHOICES)
    start_s = models.BigIntegerField(db_index=True)
    end_s = models.BigIntegerField(null=True, blank=True)
    # A run with neither this nor an end is charged up to now.
    seen_until_s = models.BigIntegerField(null=True, blank=True)
    shown_s = models.BigIntegerField(null=True, blank=True)  # For such a run, the time of the last file that had it.
    suspended_s = models.BigIntegerField(default=0)
    holdings = models.JSONField()  # As recorded: a list of `Holding`.
    parts = models.BigIntegerField()
    model_names = models.TextField(blank=True)  # Those it held, joined by "|".
    awaits_nodes = models.BooleanField(default=False)  # Its model or slice is unknown until its nodes are imported.
    nodes = models.TextField(blank=True)  # Joined by commas.
    # Only a live cluster's runs have the rest.
    spots = models.JSONField(null=True, blank=True)  # A list of `Spot`, by node name.
    funding = models.JSONField(null=True, blank=True)  # (since, funded) steps. With none, it is charged in full.
    takes_turns = models.BooleanField(default=False)
    idle_since_s = models.BigIntegerField(null=True, blank=True)
    stop_cause = models.CharField(max_length=20, blank=True)  # An `engine.actions.Cause`, if gpufolio stopped it.
    stopped_for = models.ForeignKey(Job, models.SET_NULL, null=True, blank=True, related_name="+", db_index=False)
    stop_deadline_s = models.BigIntegerField(null=True, blank=True)

    objects = RunManager()

    class Meta:
        indexes = [
            models.Index(fields=["job"], condition=models.Q(end_s=None), name="unended_runs"),
            models.Index(fields=["end_s", "start_s"], condition=LONG_RUN, name="long_runs"),
            # Without this index, deleting a job would scan every run.
            models.Index(fields=["stopped_for"], condition=models.Q(stopped_for__isnull=False), name="stopped_runs"),
            models.Index(fields=["job"], condition=models.Q(state=JobState.PREEMPTED.value), name="preempted_runs"),
        ]

    def __str__(self) -> str:
        return f"Run {self.pk}"

    @property
    def node_names(self) -> list[str]:
        return self.nodes.split(",") if self.nodes else []

    @property
    def is_funded(self) -> bool:
        return bool(self.funding[-1][1]) if self.funding else True

    @property
    def funded_since_s(self) -> int | None:
        """When its latest funded stretch began."""
        steps = self.funding or [(self.start_s, True)]
        return next((since_s for since_s, funded in reversed(steps) if funded), None)

    def protected_from_s(self, job: Job) -> int:
        """Protection counts once it is funded and its work can begin. The job's needs tell only of its current run."""
        return max(self.funded_since_s or 0, job.needed.begun_s if self.end_s is None else 0)
