"""What one GPU of a request can turn out to be on a cluster: a card of some model, a MIG slice or a shard."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from engine.units import CARD
from scheduler_bridge.gres import slice_parts, split_type
from scheduler_bridge.models import Cluster

SHARD = "shard"  # As a profile: one of the equal shares into which Slurm cuts a node's cards.


@dataclass(slots=True, kw_only=True)
class Offer:
    """The like GPUs of the nodes that lie in the same partitions."""

    model_id: int
    model: str
    profile: str  # Empty for whole cards.
    partitions: tuple[str, ...]
    parts: int  # In one GPU.
    is_plain: bool  # A request that names no profile may get it. Slices are plain on a node with no whole card.
    gpus: int = 0
    nodes: int = 0
    gpus_per_node: int = 0  # The most.

    @property
    def name(self) -> str:
        return f"{self.model} {self.profile}".strip()

    def is_type(self, gpu_type: str) -> bool:
        """As a request writes it, such as `h100`, `a100_3g.20gb`, `3g.20gb` or `shard`. Empty is any."""
        if gpu_type.endswith(SHARD):
            model, profile = gpu_type.removesuffix(SHARD).strip(), SHARD
        else:
            model, profile = split_type(gpu_type)
        is_cut_so = profile == self.profile if profile else self.is_plain
        return is_cut_so and model.casefold() in ("", self.model.casefold())


def offers_of(cluster: Cluster) -> list[Offer]:
    found: dict[tuple, Offer] = {}
    for node in cluster.nodes.present().prefetch_related("model"):
        groups, partitions = node.groups, tuple(node.partitions)
        kinds = [(group, "", CARD, group.gpus) for group in groups if group.gpus]
        kinds += [(g, name, slice_parts(g.model, name), count) for g in groups for name, count in g.slices.items()]
        if node.shards:
            main = next(group for group in groups if group.model_id == node.model_id)
            kinds.append((main, SHARD, node.installed_parts // node.shards, node.shards))
        for group, profile, parts, count in kinds:
            is_plain = not profile or (profile != SHARD and not node.gpus)
            key = group.model_id, profile, partitions, parts, is_plain
            if key not in found:
                found[key] = Offer(
                    model_id=group.model_id,
                    model=group.model,
                    profile=profile,
                    partitions=partitions,
                    parts=parts,
                    is_plain=is_plain,
                )
            offer = found[key]
            offer.gpus, offer.nodes = offer.gpus + count, offer.nodes + 1
            offer.gpus_per_node = max(offer.gpus_per_node, count)
    return sorted(found.values(), key=lambda offer: (offer.name.casefold(), offer.partitions))


def matching(offers: Iterable[Offer], types: Collection[str], partitions: Collection[str]) -> list[Offer]:
    """Those of any of the types, in any of the partitions. With none of either, any will do."""
    wanted = {name.casefold() for name in partitions}
    return [
        offer
        for offer in offers
        if any(map(offer.is_type, types or [""]))
        and (not wanted or not wanted.isdisjoint(name.casefold() for name in offer.partitions))
    ]
