"""The lab's past, which the engine's simulator lives through."""

import random
from collections import defaultdict
from dataclasses import replace

from budgets.models import TreeNode
from budgets.quarters import Quarter
from demo import lab
from engine import tree
from engine.cluster import Node, Request
from engine.jobs import Job, JobClass
from engine.simulation.scenario import Failure, Scenario, TraceJob
from engine.units import DAY_S, HOUR_S
from scheduler_bridge.backends.simulated.world import SimulatedJob
from scheduler_bridge.records import Needs
from scheduler_bridge.state.ledger import engine_node, grants_in

DAYS_BETWEEN_FAILURES = 6


def scenario_of(
    jobs: dict[str, tuple[str, SimulatedJob]], quarters: list[Quarter], until_s: int, seed: int
) -> Scenario:
    """The budgets are read back from the ledger, so that history and pages cannot disagree."""
    nodes = tuple(
        Node(id=n.name, cards=n.gpus, model=n.model, cluster=cluster, domain=n.domain)
        for cluster in lab.CLUSTERS
        for n in lab.nodes_of(cluster)
    )
    rows = list(TreeNode.objects.exclude(kind=TreeNode.Kind.UNASSIGNED))
    project_ids = defaultdict(str, {row.name: str(row.pk) for row in rows if row.kind == TreeNode.Kind.PROJECT})
    return Scenario(
        nodes=nodes,
        jobs=tuple(_trace(key, cluster, job, project_ids[job.account]) for key, (cluster, job) in jobs.items()),
        tree=tuple(engine_node(row, row.parent_id) for row in rows),
        # No usage is stored yet, so awards would seem to have kept all of their earlier quarters.
        grants=tuple(grant for quarter in quarters for grant in grants_in(quarter, sources={})),
        until_s=until_s,
        period_starts_s=tuple(quarter.start_s for quarter in quarters),
        weights={name: round(model.weight * tree.UNIT_WEIGHT) for name, model in lab.MODELS.items()},
        failures=_failures(nodes, quarters[0].start_s, until_s, random.Random(seed)),
        review_s=2 * HOUR_S,
        enforce_limits=True,
    )


def _trace(key: str, cluster: str, job: SimulatedJob, project_id: str) -> TraceJob:
    needs = replace(Needs(), **job.needs)
    return TraceJob(
        job=Job(
            id=key,
            project_id=project_id,
            request=Request(parts=job.parts, models=tuple(job.models), cluster=cluster, same_domain=needs.same_domain),
            submit_s=job.submit_s,
            job_class=JobClass(job.job_class),
            user=job.user,
            priority=job.priority,
            min_runtime_s=job.min_runtime_s,
            time_limit_s=job.time_limit_s,
            checkpoints=needs.checkpoints,
        ),
        duration_s=job.remaining_s,
        idle_after_s=job.idle_after_s,
        gives_up_at_s=job.gives_up_at_s,
    )


def _failures(nodes: tuple[Node, ...], from_s: int, until_s: int, draw: random.Random) -> tuple[Failure, ...]:
    """One at a time, and all mended before the visitor comes."""
    step_s = DAYS_BETWEEN_FAILURES * DAY_S
    starts = [at_s + draw.randrange(3 * DAY_S) for at_s in range(from_s, until_s - step_s, step_s)]
    return tuple(
        Failure(node_id=draw.choice(nodes).id, starts_at_s=at_s, ends_at_s=at_s + draw.randrange(4, 40) * HOUR_S)
        for at_s in starts
    )
