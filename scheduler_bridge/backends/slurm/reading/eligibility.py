"""The nodes that a job's partitions and constraint leave open to it."""

import re
from collections.abc import Iterable

from scheduler_bridge.backends.slurm.facts import SlurmJob, SlurmNode

_SIMPLE = re.compile(r"[\w.=+-]+(?:[&,|][\w.=+-]+)*")


class Eligibility:
    def __init__(self, nodes: Iterable[SlurmNode]) -> None:
        self._nodes = [node for node in nodes if node.gpus]
        self._known: dict[tuple[str, str], frozenset[str]] = {}

    def nodes(self, job: SlurmJob) -> frozenset[str]:
        if job.required_nodes and len(job.required_nodes) >= job.node_count:
            return frozenset(job.required_nodes)
        key = job.partition, job.constraint
        if key not in self._known:
            partitions = set(job.partition.split(","))
            inside = (node for node in self._nodes if partitions.intersection(node.partitions))
            self._known[key] = frozenset(node.name for node in inside if _satisfies(node, job.constraint))
        return self._known[key]


def _satisfies(node: SlurmNode, constraint: str) -> bool:
    """Counts and brackets are left to Slurm: any node may do."""
    if not _SIMPLE.fullmatch(constraint):
        return True
    first, *rest = re.split("([&,|])", constraint)
    holds = first in node.features
    for operator, feature in zip(rest[::2], rest[1::2], strict=True):  # From left to right, as Slurm does.
        holds = (holds or feature in node.features) if operator == "|" else (holds and feature in node.features)
    return holds
