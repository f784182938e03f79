"""The plan as a chart: serving's curve above, and under it each node's cards over the same hours."""

from typing import Any

from common import clock
from common.charts import plain
from common.templatetags.figures import when
from engine.forecasting.demand import SLOT_S
from engine.units import DAY_S
from scheduler_bridge.web.plans.outlook import Outlook, VisibleBlock

Figure = dict[str, Any]
MOST_NODES = 32
_CURVE_PX, _NODE_PX, _FRAME_PX = 190, 48, 110
_BARS = {  # The name, the colour and the pattern.
    "running": ("Running", "var(--series-8)", ""),
    "planned": ("Scheduled", "var(--series-1)", ""),
    "lent": ("Lent until serving rises", "var(--series-3)", "/"),
}


def timeline(outlook: Outlook) -> tuple[Figure, int]:
    """The figure and its height. It shows the first `MOST_NODES` nodes."""
    nodes = dict(list(outlook.cards_by_node.items())[:MOST_NODES])
    curve_px, nodes_px = _CURVE_PX if outlook.slots else 0, max(3, len(nodes)) * _NODE_PX
    split = nodes_px / (nodes_px + curve_px)
    from_s, now = outlook.now_s - (DAY_S if outlook.slots else DAY_S // 8), _local(outlook.now_s)
    layout = {
        "barmode": "overlay",
        "hovermode": "closest",
        "xaxis": {
            "type": "date",
            "range": [_local(from_s), _local(outlook.now_s + DAY_S)],
            "anchor": "y2",
            "tickformat": "%H:%M<br>%a",
            "tickangle": 0,
            "title": {"text": f"Time, {clock.moment(outlook.now_s):%Z}"},
        },
        "yaxis": {"domain": [min(1, split + 0.04), 1], "title": {"text": "Serving, cards"}, "rangemode": "tozero"}
        | {"visible": bool(outlook.slots)},
        "yaxis2": {
            "domain": [0, split],
            "range": [len(nodes), 0],
            "tickvals": [row + 0.5 for row in range(len(nodes))],
            "ticktext": [plain(name[:20]) for name in nodes],
            "ticklabelstandoff": 6,
            "showgrid": False,
            "zeroline": False,
            "fixedrange": True,
        },
        "shapes": [
            {"type": "line", "x0": now, "x1": now, "yref": "paper", "y0": 0, "y1": 1, "line": _line("text", 1)},
            *(
                {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "yref": "y2", "y0": row, "y1": row}
                | {"line": _line("line", 1), "layer": "below"}
                for row in range(len(nodes) + 1)
            ),
        ],
        "annotations": [
            {"x": now, "yref": "paper", "y": split, "text": "now", "showarrow": False}
            | {"xanchor": "left", "yanchor": "top", "bgcolor": "var(--surface)"}
        ],
    }
    return {"data": _curve(outlook) + _bars(outlook, nodes), "layout": layout}, curve_px + nodes_px + _FRAME_PX


def _curve(outlook: Outlook) -> list[Figure]:
    if not (slots := outlook.slots):
        return []
    times = [_local(at_s) for at_s in (*(slot.at_s for slot in slots), slots[-1].at_s + SLOT_S)]

    def steps(name: str, values: list[Any], line: Figure, **options: Any) -> Figure:
        trace = {"name": name, "x": times, "y": [*values, values[-1]], "mode": "lines", "line": line | {"shape": "hv"}}
        return trace | {"hovertemplate": "%{y:,.1f} cards at %{x|%H:%M}"} | options

    edge = _line("series-1", 0)
    return [
        steps("Low", [slot.low for slot in slots], edge, showlegend=False),
        steps("80% band", [slot.high for slot in slots], edge, fill="tonexty", fillcolor="var(--band)"),
        steps("Cap", [outlook.serving_cap] * len(slots), _line("muted", 1) | {"dash": "dot"}),
        steps("Forecast", [slot.expected for slot in slots], _line("series-1", 2) | {"dash": "dash"}),
        steps("Actual", [slot.actual for slot in slots if slot.actual is not None], _line("series-2", 2)),
    ]


def _bars(outlook: Outlook, nodes: dict[str, int]) -> list[Figure]:
    rows = {name: row for row, name in enumerate(nodes)}
    free_from = {name: [0] * cards for name, cards in nodes.items()}
    drawn: dict[str, list[tuple[VisibleBlock, float, float]]] = {state: [] for state in _BARS}
    for seen in outlook.blocks:
        for name, cards in seen.block.cards:
            for first, count in _take(free_from[name], cards, seen) if name in nodes else ():
                card = 0.9 / nodes[name]
                drawn[seen.state].append((seen, rows[name] + 0.05 + (first + count / 2) * card, count * card))
    return [
        {
            "type": "bar",
            "orientation": "h",
            "yaxis": "y2",
            "name": name,
            "base": [_local(seen.block.start_s) for seen, _, _ in bars],
            "x": [1000 * (seen.block.end_s - seen.block.start_s) for seen, _, _ in bars],
            "y": [middle for _, middle, _ in bars],
            "width": [height for _, _, height in bars],
            "marker": {"color": colour, "line": _line("surface", 1)}
            | {"pattern": {"shape": pattern, "size": 6, "solidity": 0.2, "fillmode": "overlay"}},
            "customdata": [seen.job.get_absolute_url() if seen.job else "" for seen, _, _ in bars],
            "hovertext": [_hover(seen) for seen, _, _ in bars],
            "hoverinfo": "text",
        }
        for state, (name, colour, pattern) in _BARS.items()
        if (bars := drawn[state])
    ]


def _take(free_from: list[int], cards: int, seen: VisibleBlock) -> list[tuple[int, int]]:
    """Choose a node's lanes for a block. Return each run of adjacent ones as its first lane and its count."""
    free_by_s = seen.block.start_s + (0 if seen.block.is_running else SLOT_S // 2)  # The plan rounds to slots.
    lanes = sorted(sorted(range(len(free_from)), key=lambda lane: max(free_from[lane], free_by_s))[:cards])
    runs: list[tuple[int, int]] = []
    for lane in lanes:
        free_from[lane] = seen.block.end_s
        if runs and sum(runs[-1]) == lane:
            runs[-1] = runs[-1][0], runs[-1][1] + 1
        else:
            runs.append((lane, 1))
    return runs


def _hover(seen: VisibleBlock) -> str:
    name = f"Job {plain(seen.job.job_id)} of {plain(seen.job.project.name)}" if seen.job else "Another project's job"
    return f"{name}<br>Cards: {seen.cards}<br>{when(seen.block.start_s)} to about {when(seen.block.end_s)}"


def _line(colour: str, width: int) -> Figure:
    return {"color": f"var(--{colour})", "width": width}


def _local(time_s: int) -> str:
    """Plotly knows no time zones."""
    return f"{clock.moment(time_s):%Y-%m-%d %H:%M:%S}"
