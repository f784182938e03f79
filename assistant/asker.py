from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.db.models.functions import Lower

from budgets.models import AccountMapping, Award, CostCentre, DailyUsage, QuarterUsage, TreeNode
from budgets.models.tree import TreeNodeQuerySet
from common import clock
from common.errors import Refused
from engine.units import DAY_S
from people.models import User
from scheduler_bridge.models import Job, SchedulerUser
from scheduler_bridge.models.jobs import ACTIVE_STATES, JobQuerySet

NAMED_JOBS_S = 14 * DAY_S  # How far back a job is found by its name. By its id, it always is.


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

    def jobs_called(self, text: str) -> QuerySet[Job]:
        """By id, or failing that by the name of a recent job. The newest first."""
        jobs = self.jobs().order_by("-submit_s", "-pk")
        by_id = jobs.named(text)
        if text.isdigit() or by_id.exists():
            return by_id
        recent = Q(state__in=ACTIVE_STATES) | Q(submit_s__gt=clock.now_s() - NAMED_JOBS_S)
        return jobs.filter(recent, name__iexact=text)

    def users_called(self, names: Collection[str]) -> set[str]:
        """The schedulers' users with these lower-case names, of whom the asker may see a job or some usage."""
        users = SchedulerUser.objects.alias(lowered=Lower("name")).filter(lowered__in=names)
        found = set(users.values_list("name", flat=True))
        if self.sees_everything:
            return found
        usage = QuarterUsage.objects.filter(project__in=self.tree())
        return {n for n in found if self.jobs().filter(user__name=n).exists() or usage.filter(user=n).exists()}

    def projects_by_name(self) -> dict[str, list[TreeNode]]:
        """By path or any end of it, and failing that by the scheduler's account. Several may share a name."""
        nodes = {node.pk: node for node in self.tree()}
        accounts = AccountMapping.objects.filter(project__in=self.tree()).values_list("account__key", "project_id")
        named = defaultdict(list)
        for node in nodes.values():
            parts = node.key.split("/")
            for start in range(1, len(parts)):
                named["/".join(parts[start:])].append(node)
        by_account = {key: [nodes[pk]] for key, pk in accounts if pk in nodes}
        return by_account | named | {node.key: [node] for node in nodes.values()}

    def project_called(self, name: str) -> TreeNode:
        found = self.projects_by_name().get(name.strip().strip("/").casefold(), [])
        found = [node for node in found if not node.archived_s] or found
        if not found:
            raise Refused(f'There is no project "{name[:100]}" that you can see.', field="project")
        if len(found) > 1:
            paths = ", ".join(node.path for node in found[:5])
            raise Refused(f"Several projects have that name. Choose from {paths}.", field="project")
        return found[0]

    def tree(self) -> TreeNodeQuerySet:
        return TreeNode.objects.visible_to(self.user) if self.user else TreeNode.objects.all()

    def awards(self) -> QuerySet[Award]:
        return Award.objects.visible_to(self.user) if self.user else Award.objects.all()

    def cost_centres(self) -> set[str]:
        """Those set on a node that the asker may see."""
        return set(CostCentre.objects.filter(node__in=self.tree()).exclude(name="").values_list("name", flat=True))

    def usage(self) -> QuerySet[DailyUsage]:
        return DailyUsage.objects.visible_to(self.user) if self.user else DailyUsage.objects.all()
