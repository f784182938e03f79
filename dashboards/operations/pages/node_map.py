"""A tile for each node, as one heat map, which stays quick where thousands of elements would not."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any
from urllib.parse import quote_plus

from common.templatetags.figures import cards
from dashboards.charts.text import plain
from dashboards.operations.blocks import Chart, Column, Link, Table
from dashboards.operations.figures.floor import Floor, Tile
from dashboards.operations.scope import Scope
from engine.units import CARD

KINDS = {
    "full": ("var(--map-full)", "full"),
    "partial": ("var(--map-partial)", "partly free"),
    "free": ("var(--map-free)", "wholly free"),
    "sick": ("var(--map-sick)", "! has a degraded card"),
    "down": ("var(--map-down)", "× down or draining"),
}
NAMED_UP_TO = 96  # Nodes. Beyond that a tile has room for its count only.


def node_map(scope: Scope, placed: Sequence[tuple[Floor, Tile]]) -> Chart:
    is_named = len(placed) <= NAMED_UP_TO
    widest, tile_width, tile_height = (12, 84, 46) if is_named else (32, 26, 26) if len(placed) <= 400 else (48, 22, 22)
    ordered = sorted(placed, key=lambda item: (item[0].cluster.name, item[1].model, item[1].domain, item[1].name))
    rows: list[list[tuple[Floor, Tile]]] = []
    labels: dict[int, str] = {}
    for (cluster, model), group in groupby(ordered, key=lambda item: (item[0].cluster.name, item[1].model)):
        members = list(group)
        labels[len(rows)] = plain(f"{cluster[:20]} · {model[:20]}  ")
        rows += [members[start : start + widest] for start in range(0, len(members), widest)]
    base_url, order = scope.url(node=""), list(KINDS)
    width = max(8, *map(len, rows))

    def grid(cell: Any, blank: str | None = "") -> list[list[Any]]:
        return [[cell(*item) for item in row] + [blank] * (width - len(row)) for row in rows]

    figure = {
        "data": [
            {
                "type": "heatmap",
                "z": grid(lambda _, tile: order.index(tile.kind), None),
                "text": grid(lambda _, tile: _caption(tile, is_named)),
                "hovertext": grid(lambda _, tile: _description(tile)),
                "customdata": grid(lambda floor, tile: f"{base_url}{quote_plus(tile.name)}&of={floor.cluster.pk}"),
                "texttemplate": "%{text}",
                "textfont": {"size": 11, "color": "var(--text)"},
                "hoverinfo": "text",
                "hoverongaps": False,
                "colorscale": [[index / (len(order) - 1), KINDS[kind][0]] for index, kind in enumerate(order)],
                "zmin": 0,
                "zmax": len(order) - 1,
                "showscale": False,
                "xgap": 2,
                "ygap": 2,
            }
        ],
        "layout": {
            "margin": {"t": 0, "b": 0, "r": 0},
            "xaxis": {"visible": False, "fixedrange": True},
            "yaxis": {
                "autorange": "reversed",
                "tickvals": list(labels),
                "ticktext": list(labels.values()),
                "ticks": "",
                "showgrid": False,
                "zeroline": False,
                "fixedrange": True,
            },
        },
    }
    return Chart(
        "Node map",
        figure,
        _table(ordered, base_url),
        height=max(len(rows) * tile_height, 40),
        note="A tile is a node, and its number is its free cards. Click one for the jobs that hold or want it.",
        min_width=width * tile_width + 120,
        legend=list(KINDS.values()),
    )


def _caption(tile: Tile, is_named: bool) -> str:
    free = cards(tile.free * CARD + tile.free_sliced_parts)
    mark = {"sick": "!", "down": "×"}.get(tile.kind, "")
    if not is_named:
        return mark or ("" if tile.kind == "full" else free)
    name = tile.name if len(tile.name) <= 13 else f"…{tile.name[-12:]}"
    said = tile.state if tile.kind == "down" else "full" if tile.kind == "full" else f"{free} free"
    return f"{plain(name)}<br><b>{mark} {said}</b>"


def _description(tile: Tile) -> str:
    where = f" in {tile.domain}" if tile.domain else ""
    sick = f", {tile.sick} degraded" if tile.sick else ""
    return plain(f"{tile.name}{where}: {tile.state}, {tile.free} of {tile.cards} whole cards free{sick}")


def _table(placed: Sequence[tuple[Floor, Tile]], base_url: str) -> Table:
    rows = [
        {
            "node": Link(tile.name, f"{base_url}{quote_plus(tile.name)}&of={floor.cluster.pk}"),
            "cluster": floor.cluster.name,
            "model": tile.model,
            "domain": tile.domain,
            "state": tile.state,
            "cards": tile.cards,
            "free": tile.free,
            "degraded": tile.sick,
            "jobs": len(tile.holdings),
        }
        for floor, tile in sorted(placed, key=lambda item: (item[1].kind != "partial", -item[1].free))
    ]
    columns = [Column(key, key.capitalize()) for key in ("node", "cluster", "model", "domain", "state")]
    columns += [Column(key, key.capitalize(), "number") for key in ("cards", "free", "degraded", "jobs")]
    return Table("nodes", "", columns, rows)
