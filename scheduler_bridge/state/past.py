"""A cluster's nodes, jobs and runs, wound back to a past second. The rows are changed in memory, and never saved."""

from collections.abc import Mapping

from django.db.models import Max, OuterRef, Subquery

from budgets.models import GpuModel
from common.database import InList
from engine.units import CARD
from scheduler_bridge.gres import sliced_parts
from scheduler_bridge.models import Cluster, Job, Node, NodeHealth, Run
from scheduler_bridge.models.jobs import HOLDING_BACK, LoggedWait
from scheduler_bridge.records import JobState
from scheduler_bridge.spans import jobs_during, runs_during


class PastCluster:
    def __init__(self, cluster: Cluster, at_s: int) -> None:
        self.cluster, self.at_s = cluster, at_s
        self.nodes = _nodes_at(cluster, at_s)
        self.runs: list[Run] = []
        self.jobs: dict[int, Job] = {}  # Those that ran or waited.
        self.waiting_since_s: dict[int, int] = {}  # By job, as are the next.
        self.logged: dict[int, LoggedWait] = {}
        jobs = jobs_during(cluster, at_s, at_s + 1).in_bulk()
        users = cluster.users.filter(pk__in=InList({job.user_id or 0 for job in jobs.values()})).in_bulk()
        for each in jobs.values():  # With a join, each job would get a user of its own, which is slower.
            each.user = users.get(each.user_id)
        unseen = set()
        for run in runs_during(cluster, at_s, at_s + 1).filter(start_s__lte=at_s).order_by("pk"):
            if run.end_s is None and not cluster.backend and (run.seen_until_s or at_s) < at_s:
                unseen.add(run.job_id)  # No record tells what became of it.
            elif job := jobs.get(run.job_id):
                job.state, self.jobs[job.pk] = JobState.RUNNING, job
                job.model_names = job.model_names or run.model_names  # It may have been requeued since.
                self.runs.append(run_as_of(run, at_s))
        for key in sorted(jobs.keys() - self.jobs.keys() - unseen):
            if (job := jobs[key]).state == JobState.WAITING or at_s < job.last_s:
                job.state, self.jobs[key], self.waiting_since_s[key] = JobState.WAITING, job, job.submit_s
        self._wind_back_waits()

    def _wind_back_waits(self) -> None:
        """A requeued job waits afresh, and what was logged before then was of another wait."""
        earlier = Run.objects.filter(job__in=InList(self.waiting_since_s), end_s__lte=self.at_s)
        self.waiting_since_s.update(earlier.values_list("job").annotate(Max("end_s")))
        for key, since_s in self.waiting_since_s.items():
            job = self.jobs[key]
            log = [entry for entry in job.logged_waits if since_s <= entry.since_s <= self.at_s]
            if log:
                self.logged[key] = entry = log[-1]
                lasting = {name: value for name, value in (job.needs or {}).items() if name not in HOLDING_BACK}
                job.model_names, job.needs = entry.model_names, lasting | entry.held_back or None


def run_as_of(run: Run, at_s: int) -> Run:
    """Takes back what came to the run later."""
    if run.funding:
        run.funding = [step for step in run.funding if step[0] <= at_s] or run.funding[:1]
    if run.idle_since_s is not None and run.idle_since_s > at_s:
        run.idle_since_s = None
    return run


def _nodes_at(cluster: Cluster, at_s: int) -> list[Node]:
    """Their size, model and health have a history. Their domains, partitions and slices are today's."""
    nodes, models = cluster.nodes.in_bulk(), GpuModel.objects.in_bulk()
    history = NodeHealth.objects.filter(node=OuterRef("pk"), since_s__lte=at_s).order_by("-since_s", "-pk")
    latest = cluster.nodes.order_by().values(then=Subquery(history.values("pk")[:1]))
    found = []
    for health in NodeHealth.objects.filter(pk__in=latest).exclude(state=Node.State.REMOVED).order_by():
        node = nodes[health.node_id]
        node.model, node.state = models[health.model_id], health.state
        if health.mix or node.mix or health.installed_parts != node.installed_parts:
            _resize(node, health, models)
        node.degraded_cards, node.cordoned_cards = health.degraded_cards, health.cordoned_cards
        if (unnamed := (node.healthy_parts - health.healthy_parts) // CARD) > 0:
            node.degraded_cards = list(range(node.gpus))[-unnamed:]  # Older records tell only how many were sick.
        found.append(node)
    return sorted(found, key=lambda node: node.name)


def _resize(node: Node, health: NodeHealth, models: Mapping[int, GpuModel]) -> None:
    """Gives it as many whole cards of each model as it had beside today's slices."""
    slices = {key: cut for key, _, _, cut in node.mix} if node.mix else {health.model_id: node.slices}
    mix: list[tuple[int, str, int, dict[str, int]]] = []
    for key, (installed, _) in health.by_model.items():
        name, cut = models[key].name, slices.get(key, {})
        mix.append((key, name, max(0, installed - sliced_parts(name, cut)) // CARD, cut))
    node.gpus, node.mix = sum(gpus for _, _, gpus, _ in mix), mix if health.mix else None
