"""Builds the engine's snapshot of a cluster from the database alone, so that anything can ask "what if?"."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from budgets.rates import RateCard
from common import clock
from engine.memory import Memory
from engine.policy import PolicyName
from engine.snapshot import Snapshot
from engine.tree import TreeNode
from scheduler_bridge.models import Cluster, ControlState, Job, Run
from scheduler_bridge.records import JobState
from scheduler_bridge.state.exemptions import exemptions_on
from scheduler_bridge.state.forecasts import forecasts_for
from scheduler_bridge.state.hardware import EngineCluster
from scheduler_bridge.state.policy import policy_of
from scheduler_bridge.state.standing import budget_tree


def build_snapshot(cluster: Cluster, now_s: int | None = None, *, with_forecasts: bool = False) -> Snapshot:
    """As of the cluster's last reading, unless a time is given. Under the planner it always has forecasts."""
    now_s = now_s or cluster.seen_s or clock.now_s()
    rates, policy = RateCard(), policy_of(cluster)
    site = EngineCluster(cluster, rates, now_s)
    active = cluster.jobs.active().select_related("user").defer("wait_log", "reasons", "blocked")
    jobs = {job.pk: job for job in active}
    runs = Run.objects.running().filter(job__cluster=cluster)
    tree = budget_tree(now_s, policy.usage_window_s, rates, cluster.name)
    memory = ControlState.objects.filter(cluster=cluster).values_list("memory", flat=True).first()
    snapshot = snapshot_from(site, jobs, runs, tree, now_s)
    snapshot = replace(snapshot, mix=site.mix(now_s), memory=Memory.from_json(memory or {}))
    if with_forecasts or policy.name == PolicyName.PLANNER:
        return replace(snapshot, forecasts=forecasts_for(cluster, site.job, now_s))
    return snapshot


def snapshot_from(
    site: EngineCluster,
    jobs: Mapping[int, Job],
    runs: Iterable[Run],
    tree: Sequence[TreeNode],
    now_s: int,
) -> Snapshot:
    """From the jobs that run or wait, by key, and their runs. They may be today's, or those of a past moment."""
    running = [site.run(run, jobs[run.job_id]) for run in runs if run.job_id in jobs]
    waiting = tuple(task for job in jobs.values() if job.state == JobState.WAITING for task in site.tasks(job))
    return Snapshot(
        now_s=now_s,
        nodes=tuple(site.nodes.values()),
        tree=tuple(replace(n, allowed_pools=site.pools(n.allowed_pools)) if n.allowed_pools else n for n in tree),
        waiting=waiting,
        running=tuple(run for run in running if run.spots),
        weights=site.weights,
        supply_elsewhere=site.supply_elsewhere(now_s) if any(node.earmarks for node in tree) else {},
        exemptions=exemptions_on(site.cluster.name, now_s, [*(run.job for run in running), *waiting]),
    )
