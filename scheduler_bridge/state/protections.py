"""How long each job's funded runs are protected, with the exemptions in force."""

from collections import Counter
from collections.abc import Collection
from functools import cache

from django.db.models import F

from budgets.models import Segment
from budgets.planning.models import Exemption
from budgets.quarters import Quarter
from budgets.rates import RateCard
from common import clock
from common.database import InList
from engine.protection import lane_limit_s, protection_s
from engine.tree import ExemptionKind
from engine.units import CARD
from scheduler_bridge.models import Cluster, Job, Run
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


def cost_of_protections(project_ids: Collection[int]) -> Counter[int]:
    """The GPU-seconds that enforced runs will be charged this quarter before they can lose their funding."""
    now_s, found = clock.now_s(), Counter[int]()
    # Adding 0 keeps SQLite on the index by state. The one by project holds all of history.
    running = Run.objects.running().alias(key=F("job__project_id") + 0).filter(key__in=InList(project_ids))
    runs = running.filter(job__cluster__mode=Cluster.Mode.ENFORCE).select_related("job__cluster").in_bulk()
    segments = list(Segment.objects.filter(run_id__in=InList(runs), funded=True).order_by("end_s")) if runs else []
    charged_until_s = {segment.run_id: segment.end_s for segment in segments}
    rates, protections, end_s = RateCard(), cache(Protections), Quarter.current().end_s
    for segment in segments:
        run = runs[segment.run_id]
        if run.is_funded and segment.end_s == charged_until_s[run.pk]:
            promised_s = protections(run.job.cluster, now_s).promised_s(run.job)
            until_s = min(end_s, run.protected_from_s(run.job) + promised_s)
            if until_s > now_s:
                gpu_ms = rates.gpu_ms(segment.cluster, segment.model_id, segment.parts, segment.end_s, until_s)
                found[run.job.project_id] += round(gpu_ms / 1000)
    return found
