"""The curve of cards against the p90 wait."""

from itertools import cycle
from typing import Any

from common.charts import plain
from common.templatetags.figures import span
from engine.units import DAY_S, HOUR_S
from replays.buy_or_rent.curves import Row, curves_of
from replays.buy_or_rent.question import Question

_STYLES = (("solid", "circle"), ("dash", "square"), ("dot", "diamond"), ("dashdot", "triangle-up"), ("longdash", "x"))
_COLOURS = 7


def wait_curve(question: Question, rows: list[Row]) -> dict[str, Any]:
    lines = curves_of(question, rows)
    longest_s = max(question.target_s, *(row["p90_wait_s"] for row in rows))
    unit_s, unit = (DAY_S, "days") if longest_s >= 4 * DAY_S else (HOUR_S, "hours")
    data = []
    for number, ((name, points), (dash, symbol)) in enumerate(zip(lines.items(), cycle(_STYLES), strict=False)):
        colour = f"var(--series-{number % _COLOURS + 1})"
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
        "label": {"text": f"Target: {span(question.target_s)}", "textposition": "start", "yanchor": "bottom"},
    }
    layout = {
        "showlegend": True,
        "hovermode": "closest",
        "shapes": [target],
        "xaxis": {"title": {"text": "Cards more than today"}, "showgrid": False, "zeroline": False},
        "yaxis": {"title": {"text": f"p90 wait, {unit}"}, "range": [0, 1.12 * longest_s / unit_s]},
    }
    return {"data": data, "layout": layout}
