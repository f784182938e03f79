"""Names the model and the slice where a job's record does not."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from budgets.models import GpuModel
from engine.units import CARD
from scheduler_bridge.models import Cluster, Node
from scheduler_bridge.records import Holding


class Hardware(NamedTuple):
    model: str
    gpu_parts: int  # What the scheduler's one "GPU" is here: a card, or a slice on a node that has only slices.
    shard_parts: int | None


Places = tuple[Hardware | None, ...]  # Of a run's nodes. None where nothing tells.


class Held(NamedTuple):
    parts_by_model: dict[str, int]
    is_known: bool


class Inventory:
    def __init__(self, cluster: Cluster) -> None:
        self._by_node: dict[str, Hardware] = {}
        self._by_partition: dict[str, set[Hardware]] = {}
        self._model_ids: dict[str, int] = {}
        for node in cluster.nodes.select_related("model"):
            hardware = self._by_node[node.name] = _hardware(node)
            for partition in ("", *node.partitions):
                self._by_partition.setdefault(partition, set()).add(hardware)

    def model_id(self, name: str) -> int:
        if name not in self._model_ids:
            self._model_ids |= GpuModel.ids_for([name])
        return self._model_ids[name]

    def resolve(self, holdings: Iterable[Sequence], nodes: Sequence[str], partition: str) -> Held:
        return self.resolve_on(holdings, self.places(nodes, partition))

    def places(self, nodes: Sequence[str], partition: str) -> Places:
        places = tuple(map(self._by_node.get, nodes))
        return places if places and all(places) else (self._common(partition),)

    def resolve_on(self, holdings: Iterable[Sequence], places: Places) -> Held:
        """Cards of no named model are spread evenly over the run's nodes."""
        parts: Counter[str] = Counter()
        is_known = True
        for holding in map(Holding._make, holdings):
            if holding.model and not holding.shards:
                parts[holding.model] += holding.parts
                continue
            for index, hardware in enumerate(places):
                whole, shards = (_share(amount, index, len(places)) for amount in (holding.parts, holding.shards))
                if hardware is None:
                    parts[holding.model] += whole
                else:
                    if not holding.model and holding.parts % CARD == 0:
                        whole = whole * hardware.gpu_parts // CARD
                    parts[holding.model or hardware.model] += whole + shards * (hardware.shard_parts or 0)
                is_known &= hardware is not None and not (shards and hardware.shard_parts is None)
        return Held(dict(parts), is_known)

    def _common(self, partition: str) -> Hardware | None:
        """What all nodes of the partition have in common, or failing that all nodes of the cluster."""
        kinds = self._by_partition.get(partition) or self._by_partition.get("", set())
        if len(kinds) == 1:
            return next(iter(kinds))
        models = {hardware.model for hardware in kinds}
        return Hardware(models.pop(), CARD, None) if len(models) == 1 else None


def _hardware(node: Node) -> Hardware:
    gpu_parts = node.sliced_parts // sum(node.slices.values()) if node.slices and not node.gpus else CARD
    shard_parts = (node.gpus * CARD + node.sliced_parts) // node.shards if node.shards else None
    return Hardware(node.model.name, gpu_parts, shard_parts)


def _share(amount: int, index: int, among: int) -> int:
    return amount // among + (index < amount % among)
