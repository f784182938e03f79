"""How long each job's funded runs are protected, with the exemptions in force."""

from budgets.planning.models import Exemption
from budgets.rates import RateCard
from engine.protection import lane_limit_s, protection_s
from engine.tree import ExemptionKind
from engine.units import CARD
from scheduler_bridge.models import Cluster, Job
from scheduler_bridge.records import JobState
from scheduler_bridge.state.exemptions import exemptions_on
from scheduler_bridge.state.hardware import EngineCluster
from scheduler_bridge.state.policy import policy_of


class Protections:
    def __init__(self, cluster: Cluster, now_s: int) -> None:
        self._policy = policy_of(cluster)
        self._approved_s: dict[str, int] = {}  # By the scheduler's id of each flagship job.
        longer = Exemption.objects.filter(cluster=cluster.name, kind=Exemption.Kind.PROTECTION)
        if projects := set(longer.overlapping(now_s, now_s + 1).values_list("project_id", flat=True)):
            site = EngineCluster(cluster, RateCard(), now_s)
            active = cluster.jobs.active().filter(project__in=projects).select_related("user")
            jobs = [site.job(job) for job in sorted(active, key=lambda job: (job.state != JobState.RUNNING, job.pk))]
            for each in exemptions_on(cluster.name, now_s, jobs):
                if each.kind == ExemptionKind.PROTECTION:
                    self._approved_s[each.job_id] = max(each.protection_s, self._approved_s.get(each.job_id, 0))

    def seconds(self, job: Job) -> int:
        return protection_s(self._policy, job.min_runtime_s, self._approved_s.get(job.job_id, 0))

    def promised_s(self, job: Job) -> int:
        """What its owner can count on: no longer than its time limit, or the fast lane's."""
        lane_s = lane_limit_s(self._policy, job.job_class, -(-job.parts // CARD), job.time_limit_s)
        return min(seconds for seconds in (self.seconds(job), job.time_limit_s, lane_s) if seconds)
