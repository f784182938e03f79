"""The ways to reach a cluster. Each is a `Backend`."""

from django.utils.module_loading import import_string

from common.errors import Refused
from scheduler_bridge.backends.base import Backend
from scheduler_bridge.models import Cluster

BACKENDS = {
    "kubernetes": "scheduler_bridge.backends.kubernetes.backend.KubernetesBackend",
    "simulated": "scheduler_bridge.backends.simulated.backend.SimulatedBackend",
    "slurm": "scheduler_bridge.backends.slurm.backend.SlurmBackend",
}


def backend_for(cluster: Cluster) -> Backend:
    if cluster.backend not in BACKENDS:
        raise Refused(f"{cluster} is not connected to a scheduler. Its data comes from imported files.")
    return import_string(BACKENDS[cluster.backend])(cluster)
