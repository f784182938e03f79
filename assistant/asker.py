from dataclasses import dataclass

from django.db.models import QuerySet

from budgets.models import DailyUsage, TreeNode
from budgets.models.tree import TreeNodeQuerySet
from people.models import User
from scheduler_bridge.models import Job
from scheduler_bridge.models.jobs import JobQuerySet


@dataclass(frozen=True, slots=True)
class Asker:
    """Every answer starts from these. With no user it is the server's command line, which sees everything."""

    user: User | None
    on_server: bool = False  # A command, which may take seconds and cannot count on work in the background.

    @property
    def sees_everything(self) -> bool:
        return self.user is None or self.user.sees_everything

    def jobs(self) -> JobQuerySet:
        jobs = Job.objects.select_related("cluster", "project", "user")
        return jobs.visible_to(self.user) if self.user else jobs

    def own_first(self, jobs: QuerySet[Job]) -> QuerySet[Job]:
        """Those that the asker submitted, if there are any."""
        own = jobs.filter(user__login=self.user) if self.user else jobs
        return own if own.exists() else jobs

    def tree(self) -> TreeNodeQuerySet:
        return TreeNode.objects.visible_to(self.user) if self.user else TreeNode.objects.all()

    def usage(self) -> QuerySet[DailyUsage]:
        return DailyUsage.objects.visible_to(self.user) if self.user else DailyUsage.objects.all()
