"""The backends that an admin can connect, by what they have in common."""

from importlib import import_module
from types import ModuleType

from scheduler_bridge.backends.setup.findings import Diagnosis
from scheduler_bridge.backends.setup.proposal import Candidate
from scheduler_bridge.models import Cluster

SCHEDULERS = ("slurm", "kubernetes")


def discover(cluster: Cluster) -> tuple[dict[str, str], list[Candidate]]:
    """What is on the cluster, for people, and its accounts. May raise BackendUnavailable."""
    return _module(cluster, "setup.connecting").discover(cluster)


def diagnose(cluster: Cluster) -> Diagnosis:
    connection = _module(cluster, "connection").Connection.from_json(cluster.connection)
    return _module(cluster, "setup.doctor").diagnose(connection)


def _module(cluster: Cluster, name: str) -> ModuleType:
    return import_module(f"scheduler_bridge.backends.{cluster.backend}.{name}")
