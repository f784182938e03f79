"""The curve of cards against the p90 wait."""

from collections import defaultdict
from itertools import cycle
from typing import Any

from common.charts import plain
from common.templatetags.figures import span
from engine.units import DAY_S, HOUR_S
from replays.buy_or_rent.question import Question, label_of
from replays.buy_or_rent.results import Row

_STYLES = (("solid", "circle"), ("dash", "square"), ("dot", "diamond"), ("dashdot", "triangle-up"), ("longdash", "x"))
_COLOURS = 7


def wait_curve(question: Question, rows: list[Row]) -> dict[str, Any]:
    """Options that differ only in the cards of their last change form a line. A lone change's begins at today."""
    today, *others = rows
    lines: dict[str, list[Row]] = defaultdict(list)
    for (*first, last), row in zip(question.options, others, strict=True):
        line = lines[label_of(*first, last.described())]
        line += [row] if line or first else [today, row]
    longest_s = max(question.target_s, *(row["p90_wait_s"] for row in rows))
    unit_s, unit = (DAY_S, "days") if longest_s >= 4 * DAY_S else (HOUR_S, "hours")
    data = []
    for number, ((name, line), (dash, symbol)) in enumerate(zip(lines.items(), cycle(_STYLES), strict=False)):
        points, colour = sorted(line, key=lambda row: row["extra_cards"]), f"var(--series-{number % _COLOURS + 1})"
        data.append(
            {
                "name": plain(name),
                "x": [row["extra_cards"] for row in points],
                "y": [row["p90_wait_s"] / unit_s for row in points],
                "hovertext": [f"{plain(row['option'])}: {span(row['p90_wait_s'])}" for row in points],
                "hoverinfo": "text",
                "mode": "lines+markers",
                "cliponaxis": False,
                "line": {"color": colour, "dash": dash, "width": 2},
                "marker": {"color": colour, "symbol": symbol, "size": 8},
            }
        )
    target = {
        "type": "line",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        **dict.fromkeys(("y0", "y1"), question.target_s / unit_s),
        "line": {"color": "var(--muted)", "dash": "dash", "width": 1},
        "label": {"text": f"Target: {span(question.target_s)}", "textposition": "end", "yanchor": "bottom"},
    }
    layout = {
        "showlegend": True,
        "hovermode": "closest",
        "shapes": [target],
        "xaxis": {"title": {"text": "Cards more than today"}, "showgrid": False},
        "yaxis": {"title": {"text": f"p90 wait, {unit}"}, "range": [0, 1.12 * longest_s / unit_s]},
    }
    return {"data": data, "layout": layout}
