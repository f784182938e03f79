"""The clusters as they stand: what is free on each node, and which waiting jobs it is useless to."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import QuerySet

from dashboards.operations.scope import Scope
from engine import cluster as hardware
from engine.fragmentation import Room
from engine.jobs import Job as EngineJob
from engine.jobs import Run as EngineRun
from engine.reasons import ReasonCode
from engine.snapshot import Snapshot
from engine.units import CARD
from scheduler_bridge.control.hardware import PART_OF, Hardware
from scheduler_bridge.control.spots import spots_from
from scheduler_bridge.gres import slice_parts
from scheduler_bridge.models import Cluster, Job, Run
from scheduler_bridge.records import JobState

SHAPE_REASONS = [str(ReasonCode.FRAGMENTATION), str(ReasonCode.TOPOLOGY)]


class Holding(NamedTuple):
    run_id: int
    parts: int


@dataclass(slots=True)
class Tile:
    """A node. Its MIG slices are counted apart from its whole cards."""

    name: str
    model: str
    domain: str
    state: str
    cards: int = 0
    free: int = 0
    sick: int = 0
    sliced_parts: int = 0
    free_sliced_parts: int = 0
    holdings: list[Holding] = field(default_factory=list)

    @property
    def kind(self) -> str:
        if self.state != "up":
            return "down"
        if self.sick:
            return "sick"
        if not self.holdings:
            return "free"
        return "partial" if self.free or self.free_sliced_parts else "full"


class Floor:
    """Reads only the columns that shapes depend on. A full snapshot of 10,000 cards would take most of a second."""

    def __init__(self, scope: Scope, cluster: Cluster) -> None:
        self.cluster = cluster
        self.hardware = Hardware(cluster, scope.rates, cluster.seen_s or scope.start_s)
        self.tiles: dict[str, Tile] = {}
        for node in self.hardware.nodes.values():
            name, _, profile = node.id.partition(PART_OF) if not node.shareable else (node.id, "", "")
            model = node.model.removesuffix(f" {profile}")
            tile = self.tiles.get(name) or self.tiles.setdefault(name, Tile(name, model, node.domain, node.status))
            if profile:
                tile.sliced_parts += node.cards * slice_parts(model, profile)
            else:
                tile.cards, tile.sick = node.cards, len({*node.sick_cards, *node.cordoned_cards})
        self.unplaced_parts = 0
        running = tuple(self._runs())
        self.room = Room(Snapshot(now_s=0, nodes=tuple(self.hardware.nodes.values()), running=running))
        for node_id, free in self.room.free_cards().items():
            if node_id in self.tiles:
                self.tiles[node_id].free = free
            else:
                name, _, profile = node_id.partition(PART_OF)
                self.tiles[name].free_sliced_parts += free * slice_parts(self.tiles[name].model, profile)

    def _runs(self) -> Iterator[EngineRun]:
        """Whole cards at unknown indexes are merged into one run for each node."""
        merged: dict[str, int] = defaultdict(int)
        known: dict[str, tuple[int, ...]] = defaultdict(tuple)
        rows = Run.objects.filter(job__cluster=self.cluster, job__state=JobState.RUNNING, end_s=None)
        for key, stored, nodes, parts, job_class, needs in rows.values_list(
            "pk", "spots", "nodes", "parts", "job__job_class", "job__needs"
        ):
            spots = [s for s in spots_from(stored, nodes.split(",") if nodes else [], parts) if s.node_id in self.tiles]
            self.unplaced_parts += parts - sum(spot.parts for spot in spots)
            for spot in spots:
                self.tiles[spot.node_id].holdings.append(Holding(key, spot.parts))
                if profile := (needs or {}).get("slice_profile"):
                    size = slice_parts(self.tiles[spot.node_id].model, profile)
                    merged[f"{spot.node_id}{PART_OF}{profile}"] += CARD * round(spot.parts / size)
                elif parts < CARD and job_class != "training":
                    yield _run(str(key), spot)
                elif spot.cards:
                    known[spot.node_id] += spot.cards
                else:
                    merged[spot.node_id] += -(-spot.parts // CARD) * CARD
        yield from (_run(f"k{name}", hardware.Spot(name, len(cards) * CARD, cards)) for name, cards in known.items())
        yield from (_run(f"m{name}", hardware.Spot(name, parts)) for name, parts in merged.items() if parts)

    def suffers(self, job: Job) -> bool:
        """Whether it would fit but for the shapes of the free cards. A job from a file has no stored reason."""
        if job.reasons:
            return job.reasons[0]["code"] in SHAPE_REASONS
        fit = self.room.fit(request := self.hardware.job(job).request)
        return not fit.copies and fit.free_parts >= request.parts

    def nearest_fit(self, job: Job) -> list[Tile]:
        """The nodes that would have the fewest cards to give up for the job."""
        request = self.hardware.job(job).request
        suited = [self.tiles[name] for name in self.room.suited_nodes(request) if name in self.tiles]
        largest = max((tile.cards for tile in suited), default=1)
        count = request.nodes or -(-request.cards // largest)
        each = min(largest, -(-request.cards // count))
        groups: dict[str, list[Tile]] = defaultdict(list)
        for tile in sorted(suited, key=lambda tile: -tile.free):
            if tile.state == "up" and tile.cards - tile.sick >= each:
                groups[tile.domain or tile.name if request.same_domain else ""].append(tile)
        choices = [tiles[:count] for tiles in groups.values() if len(tiles) >= count]
        return max(choices, key=lambda tiles: sum(min(each, tile.free) for tile in tiles), default=[])


def _run(key: str, spot: hardware.Spot) -> EngineRun:
    job = EngineJob(id=key, project_id="", request=hardware.Request(parts=spot.parts), submit_s=0)
    return EngineRun(job=job, spots=(spot,), started_at_s=0, funded=False)


def waiting_jobs(scope: Scope) -> QuerySet[Job]:
    return scope.jobs().filter(state=JobState.WAITING).order_by("last_s", "pk")
