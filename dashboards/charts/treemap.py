"""The portfolio as a treemap: area is budget, and colour is pace."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from budgets.views.lookup import budget_url
from common.charts import plain
from common.templatetags.figures import hours, percent
from dashboards.standing import Standing

MAX_TILES = 150
NEUTRAL = "var(--page)"
SLOWEST, FASTEST = 0.5, 1.5
# Quiet within a tenth of an even pace. Every shade is soft enough for the page's own text colour.
SCALE = [[0, "var(--slow)"], [0.4, "var(--even)"], [0.6, "var(--even)"], [1, "var(--fast)"]]


class Tile(NamedTuple):
    id: str
    parent: str
    label: str
    area: int  # Apart from the tiles inside it.
    pace: float | None = None
    hover: str = ""
    url: str = ""


def treemap_figure(roots: Sequence[Standing]) -> dict[str, Any] | None:
    tiles = _tiles(roots)
    if len(tiles) < 2:
        return None
    if sum(not tile.parent for tile in tiles) > 1:  # Plotly would add a root of its own, in a colour of its own.
        tiles = [Tile("all", "", "All", 0), *(tile._replace(parent=tile.parent or "all") for tile in tiles)]
    marker: dict[str, Any] = {
        "colors": [NEUTRAL if tile.pace is None else round(tile.pace, 3) for tile in tiles],
        "line": {"color": "var(--surface)", "width": 2},
        "pad": {"t": 22, "l": 3, "r": 3, "b": 3},
    }
    if any(tile.pace is not None for tile in tiles):
        ticks = {"tickvals": [SLOWEST, 1, FASTEST], "ticktext": [f"≤{SLOWEST:.0%}", "100%", f"≥{FASTEST:.0%}"]}
        bar = {"len": 0.96, "thickness": 10, "outlinewidth": 0, "xpad": 4, **ticks}
        marker |= {"colorscale": SCALE, "cmin": SLOWEST, "cmax": FASTEST, "showscale": True, "colorbar": bar}
    trace = {
        "type": "treemap",
        "ids": [tile.id for tile in tiles],
        "parents": [tile.parent for tile in tiles],
        "labels": [plain(tile.label) for tile in tiles],
        "values": [tile.area for tile in tiles],
        "text": ["" if tile.pace is None else percent(tile.pace) for tile in tiles],
        "hovertext": [f"<b>{plain(tile.label)}</b><br>{tile.hover}" for tile in tiles],
        "customdata": [tile.url for tile in tiles],
        "insidetextfont": {"color": "var(--text)", "size": 13},
        "textinfo": "label+text",
        "hovertemplate": "%{hovertext}<extra></extra>",
        "marker": marker,
        "tiling": {"pad": 1},
        "pathbar": {"visible": False},
    }
    layout = {"margin": {"l": 0, "r": 0, "t": 0, "b": 0}}  # A label that is too long shrinks, and is never hidden.
    return {"data": [trace], "layout": layout}


def _tiles(roots: Sequence[Standing]) -> list[Tile]:
    """Level by level, for as long as the tiles stay few enough to read."""
    tiles: list[Tile] = []
    level = [("", root) for root in _funded(roots)]
    while level:
        # Only the first level, or the children of a single parent, can have more than MAX_TILES.
        level, rest = level[:MAX_TILES], level[MAX_TILES:]
        if rest:
            area = sum(standing.balance.budget for _, standing in rest)
            tiles.append(Tile("rest", rest[0][0], f"{len(rest):,} smaller", area, hover=f"{hours(area)} GPU-hours"))
        below = [(str(standing.node.pk), child) for _, standing in level for child in _funded(standing.children)]
        opens = len(tiles) + len(level) + len(below) <= MAX_TILES or len(level) == 1
        tiles += [_tile(standing, parent, is_open=opens and bool(standing.children)) for parent, standing in level]
        level = below if opens else []
    return tiles


def _funded(standings: Sequence[Standing]) -> list[Standing]:
    return sorted((s for s in standings if s.balance.budget > 0), key=lambda s: -s.balance.budget)


def _tile(standing: Standing, parent: str, *, is_open: bool) -> Tile:
    balance = standing.balance
    hover = f"{hours(balance.used)} of {hours(balance.budget)} GPU-hours used"
    return Tile(
        id=str(standing.node.pk),
        parent=parent,
        label=standing.node.name,
        area=max(0, balance.held) if is_open else balance.budget,
        pace=None if is_open else standing.pace,
        hover=hover if standing.pace is None else f"{hover}<br>Pace {percent(standing.pace)}",
        url=budget_url(standing.node, standing.horizon.quarter),
    )
