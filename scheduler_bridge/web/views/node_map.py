"""The node map of every page: which card holds what. Cards of jobs that the user may not see show only as occupied."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from math import ceil
from typing import NamedTuple

from django.template.loader import render_to_string
from django.utils.html import format_html_join

from common.templatetags.figures import cards as in_cards
from engine.cluster import Spot
from engine.units import CARD
from people.models import User
from scheduler_bridge.models import Cluster, Job, Node, Run
from scheduler_bridge.models.clusters import CardGroup
from scheduler_bridge.state.protections import Protections
from scheduler_bridge.state.spots import Seating, spots_of

CARDS_SHOWN_UP_TO = 96  # With more nodes than this, each is one tile.
# Tiles are too many to tab through. The table of nodes has the same links.
TILE = '<a href="{0}" tabindex="-1" class="tile {1}" title="{2}" aria-label="{2}">{3}</a>'
UNSURE = "free, or held by a run that names no node"
CARD_STATES = {
    "running": "running",
    "protected": "protected",
    "funded": "past its protection",
    "unfunded": "unfunded",
    "occupied": "another project's",
    "free": "free",
    "unsure": UNSURE,
    "sick": "sick or down",
}
TILE_STATES = {
    "full": "full",
    "partial": "partly free",
    "vacant": "wholly free",
    "unsure": UNSURE,
    "degraded": "! has a degraded card",
    "down": "× down or draining",
}


@dataclass(slots=True)
class Card:
    state: str = "free"
    parts: int = 0
    labels: list[str] = field(default_factory=list)
    url: str = ""
    model: str = ""  # Only on a node of several models.
    is_sick: bool = False  # A job may hold it all the same.

    @property
    def fill_percent(self) -> int:
        return min(100, round(100 * self.parts / CARD))

    @property
    def title(self) -> str:
        said = "; ".join(self.labels) or CARD_STATES[self.state]
        return f"{self.model}: {said}" if self.model else said


class Tile(NamedTuple):
    """A node's cards of one model."""

    node: Node
    group: CardGroup
    state: str
    free_parts: int | None
    url: str

    @property
    def caption(self) -> str:
        return {"degraded": "!", "down": "×", "full": "", "unsure": "?"}.get(self.state, in_cards(self.free_parts))

    @property
    def title(self) -> str:
        node, free = self.node, f"{in_cards(self.free_parts)} of {in_cards(self.group.installed_parts)} cards free"
        return f"{node.name}{f' in {node.domain}' if node.domain else ''}: {node.state}, {free}"


class NodeMap:
    """Some of a cluster's nodes, with all the runs that held its cards at that time."""

    def __init__(
        self,
        cluster: Cluster,
        nodes: Sequence[Node],
        runs: Iterable[Run],
        *,
        user: User,
        at_s: int,
        url_of: Callable[[str], str] = lambda key: "",
    ) -> None:
        self.cluster, self.nodes, self.user, self.at_s, self.url_of = cluster, nodes, user, at_s, url_of
        self._groups = {node.name: node.groups for node in nodes}
        self._placed: list[tuple[Run, list[Spot]]] = []
        self._is_unsure = False  # Whether the cards that look free may have been held.
        seating = Seating(nodes)
        for run in runs:
            spots = spots_of(run)
            self._is_unsure |= not spots
            if here := [spot for spot in spots if spot.node_id in self._groups]:
                self._placed.append((run, seating.seat(here, run.holdings)))

    def html(self, *, with_legend: bool = True) -> str:
        if len(self.nodes) > CARDS_SHOWN_UP_TO:
            # A loop in the template would take several times as long for a thousand nodes.
            by_model = [
                (model, format_html_join("", TILE, ((t.url, t.state, t.title, t.caption) for t in tiles)))
                for model, tiles in groupby(self.tiles, lambda tile: tile.group.model)
            ]
            context: dict[str, object] = {"by_model": by_model}
        else:
            rows = [(node, cards, self.url_of(node.name)) for node, cards in self.cards()]
            context = {"rows": rows}
        return render_to_string("bridge/node_map.html", context | {"legend": with_legend and self.legend})

    @property
    def legend(self) -> dict[str, str]:
        states = TILE_STATES if len(self.nodes) > CARDS_SHOWN_UP_TO else CARD_STATES
        unused = {"running"} if self.cluster.mode == Cluster.Mode.ENFORCE else {"protected", "funded"}
        unused |= {"free", "partial", "vacant"} if self._is_unsure else {"unsure"}
        if not self.cluster.backend:
            unused.add("unfunded")
        if self.user.sees_everything:
            unused.add("occupied")
        return {state: text for state, text in states.items() if state not in unused}

    @cached_property
    def tiles(self) -> list[Tile]:
        """By model, and then by domain."""
        held: Counter[str] = Counter()
        for _, spots in self._placed:
            for spot in spots:
                held[spot.node_id] += spot.parts
        tiles = [self._tile(node, group, held[group.key]) for node in self.nodes for group in self._groups[node.name]]
        return sorted(tiles, key=lambda tile: (tile.group.model, tile.node.domain, tile.node.name))

    def _tile(self, node: Node, group: CardGroup, held_parts: int) -> Tile:
        free = max(0, group.healthy_parts - held_parts)
        if node.state != Node.State.UP:
            state = "down"
        elif group.healthy_parts < group.installed_parts:
            state = "degraded"
        elif not free:
            state = "full"
        else:
            state = "unsure" if self._is_unsure else "partial" if held_parts else "vacant"
        return Tile(node, group, state, None if free and self._is_unsure else free, self.url_of(group.key))

    def cards(self) -> list[tuple[Node, list[Card]]]:
        cards = {group.key: self._unheld(node, group) for node in self.nodes for group in self._groups[node.name]}
        seen = Job.objects.visible_among([run.job_id for run, _ in self._placed], self.user)
        jobs, protections = seen.select_related("project").in_bulk(), Protections(self.cluster, self.at_s)
        unnumbered = defaultdict(list)
        for run, spots in self._placed:
            held = Card("occupied", labels=["occupied"])
            if job := jobs.get(run.job_id):
                state = self._state(run, job, protections)
                held = Card(state, 0, [f"{job}, {job.project.name}, {CARD_STATES[state]}"], job.get_absolute_url())
            for spot in spots:
                row = cards[spot.node_id]
                if spot.cards and max(spot.cards) < len(row):
                    for index in spot.cards:
                        _hold(row[index], held, spot.parts // len(spot.cards))
                else:
                    unnumbered[spot.node_id].append((spot.parts, held))
        for key, holders in unnumbered.items():
            _fill_in_order(cards[key], holders)
        return [(node, [card for group in self._groups[node.name] for card in cards[group.key]]) for node in self.nodes]

    def _unheld(self, node: Node, group: CardGroup) -> list[Card]:
        state, model = "unsure" if self._is_unsure else "free", group.model if node.mix else ""
        cards = [Card(state, model=model) for _ in range(ceil(group.installed_parts / CARD))]
        for index, card in enumerate(cards):
            if node.state == Node.State.DOWN or index in group.degraded_cards or index in group.cordoned_cards:
                card.state, card.is_sick = "sick", True
        return cards

    def _state(self, run: Run, job: Job, protections: Protections) -> str:
        if not run.is_funded:
            return "unfunded"
        if self.cluster.mode != Cluster.Mode.ENFORCE:  # Protection is promised only in enforce mode.
            return "running"
        until_s = run.protected_from_s(job) + protections.promised_s(job)
        return "protected" if job.job_class == "serving" or self.at_s < until_s else "funded"


def _fill_in_order(row: list[Card], holders: list[tuple[int, Card]]) -> None:
    """For a scheduler that does not say which cards a job has."""
    for parts, held in sorted(holders, key=lambda holder: -holder[0]):
        for card in sorted(row, key=lambda card: card.state == "sick"):
            if taken := min(parts, CARD - card.parts):
                _hold(card, held, taken)
                parts -= taken


def _hold(card: Card, held: Card, parts: int) -> None:
    card.parts += parts
    card.labels += held.labels
    if not card.url:
        card.state, card.url = held.state, held.url
