"""A simulated cluster to run the loop on."""

from engine.units import CARD
from scheduler_bridge.backends.simulated.world import open_world
from scheduler_bridge.control.cycle import run_cycle
from scheduler_bridge.models import Cluster
from scheduler_bridge.records import NodeRecord


def simulated_cluster(nodes=1, mode="enforce", name="sim", policy=None, models=(), **options):
    """With `models`, it has one node of each."""
    cluster = Cluster.objects.create(
        name=name, backend="simulated", mode=mode, policy={"lane_reserve": 0} | (policy or {}), **options
    )
    with open_world(cluster) as world:
        world.nodes = {
            f"n{i}": NodeRecord(name=f"n{i}", gpus=8, model=model)
            for i, model in enumerate(models or ["H100"] * nodes, 1)
        }
    return cluster


def submit(cluster, account, gpus=8, hours=100, **values):
    with open_world(cluster) as world:
        return world.add(account=account, parts=int(gpus * CARD), remaining_s=int(hours * 3600), **values).id


def inside(cluster):
    with open_world(cluster) as world:
        return world


def states(cluster):
    return dict(cluster.jobs.values_list("job_id", "state"))


def run_for(cluster, site_clock, seconds, step=1800):
    for _ in range(seconds // step):
        site_clock.advance(step)
        run_cycle(cluster)
