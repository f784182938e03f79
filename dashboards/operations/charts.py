"""Plotly figures, as plain data."""

from collections.abc import Mapping, Sequence
from typing import Any

from common.charts import plain

Figure = dict[str, Any]
DASHES = ("solid", "dash", "dot", "dashdot")
PATTERNS = ("", "/", ".", "\\", "x", "-", "|", "+")
DAY_MS = 86_400_000
# The day goes before the month, as everywhere in the portal.
TIME_AXIS = {
    "hoverformat": "%-d %b %Y %H:%M",
    "tickformatstops": [
        {"dtickrange": [None, DAY_MS - 1], "value": "%H:%M\n%-d %b"},
        {"dtickrange": [DAY_MS, None], "value": "%-d %b"},
    ],
}


def lines(times: Sequence[str], series: Mapping[str, Sequence[float | None]]) -> Figure:
    """Shares over time. An unknown one leaves a gap."""
    return {
        "data": [
            {
                "type": "scatter",
                "mode": "lines" if len(times) > 14 else "lines+markers",
                "name": name,
                "x": list(times),
                "y": list(values),
                "line": {"dash": DASHES[index % len(DASHES)], "width": 2},
                "hovertemplate": "%{y:.1%}",
            }
            for index, (name, values) in enumerate(series.items())
        ],
        "layout": {
            "hovermode": "x unified",
            "showlegend": True,
            "xaxis": TIME_AXIS,
            "yaxis": {"tickformat": ".0%", "range": [0, 1.03], "ticksuffix": " "},
        },
    }


def amounts(
    times: Sequence[str], series: Mapping[str, Sequence[float | None]], unit: str, *, as_bars: bool = False
) -> Figure:
    """Over time, on an axis that starts at zero."""
    figure = lines(times, {plain(name): values for name, values in series.items()})
    for trace in figure["data"]:
        trace["hovertemplate"] = f"%{{y:,.4~r}} {plain(unit)}"
        if as_bars:
            del trace["line"], trace["mode"]
            trace["type"] = "bar"
        else:
            trace["mode"] = "lines+markers"  # A lone day between gaps has no line.
    axis = {"title": {"text": plain(unit)}, "rangemode": "tozero", "ticksuffix": " "}
    return figure | {"layout": figure["layout"] | {"showlegend": not as_bars, "yaxis": axis}}


def bars(
    names: Sequence[str],
    series: Mapping[str, Sequence[float]],
    unit: str,
    colours: Sequence[int] = range(1, 9),
    links: Sequence[str] = (),
) -> Figure:
    """Stacked, and lying down so that long names stay readable."""
    return {
        "data": [
            {
                "type": "bar",
                "orientation": "h",
                "name": plain(name),
                "y": list(range(len(names))),
                "x": list(values),
                "customdata": list(links),
                "hovertext": [plain(row) for row in names],
                "marker": {
                    "color": f"var(--series-{colours[index % len(colours)]})",
                    "pattern": {"shape": PATTERNS[index % len(PATTERNS)], "fillmode": "overlay", "fgopacity": 0.25},
                },
                "hovertemplate": f"%{{hovertext}}: %{{x:,.4~r}} {plain(unit)}<extra>%{{fullData.name}}</extra>",
            }
            for index, (name, values) in enumerate(series.items())
        ],
        "layout": {
            "barmode": "stack",
            "showlegend": True,
            "legend": {"traceorder": "normal"},
            "xaxis": {"title": {"text": plain(unit)}, "rangemode": "nonnegative", "fixedrange": True},
            "yaxis": _rows(names),
        },
    }


def waterfall(steps: Sequence[tuple[str, float, str, str, str]]) -> Figure:
    """Each step is its name, its hours, its caption, its colour and its link. The first and the last are totals."""
    names, amounts, captions, colours, links = zip(*steps, strict=True)
    bases = [max(0, amounts[0] - sum(amounts[1 : index + 1])) if index else 0 for index in range(len(steps))]
    return {
        "data": [
            {
                "type": "bar",
                "orientation": "h",
                "y": list(range(len(steps))),
                "x": amounts,
                "base": bases,
                "customdata": links,
                "marker": {"color": colours},
                "hovertext": [f"{name}: {caption}" for name, caption in zip(names, captions, strict=True)],
                "hoverinfo": "text",
            },
            # Plotly draws the axis of captions only if a trace uses it.
            {"type": "scatter", "x": [None], "y": [0], "yaxis": "y2"},
        ],
        "layout": {
            "showlegend": False,
            "hovermode": "y",  # A whole row takes the click, however thin its bar.
            "xaxis": {"title": {"text": "card-hours"}, "range": [0, amounts[0]], "fixedrange": True},
            "yaxis": _rows(names),
            "yaxis2": _rows(captions) | {"overlaying": "y", "side": "right", "automargin": True, "zeroline": False},
        },
    }


def bar_height(rows: int) -> int:
    return 90 + 24 * max(rows, 2)


def _rows(names: Sequence[str]) -> dict[str, Any]:
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [plain(name if len(name) <= 36 else f"…{name[-35:]}") + " " for name in names],
        "range": [len(names) - 0.5, -0.5],
        "showgrid": False,
        "zeroline": False,
        "fixedrange": True,
    }
