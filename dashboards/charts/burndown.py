"""The burn-down, as a Plotly figure."""

from typing import Any

from budgets.awards.report import AwardReport
from budgets.models import TreeNode
from budgets.periods import Days
from common import clock
from common.charts import local_time
from common.links import address, moment_address
from common.templatetags.figures import hours
from dashboards.burndown import BurnDown
from dashboards.outlook import Path, Projection
from engine.units import DAY_S, HOUR_S

Trace = dict[str, Any]


def burndown_figure(burn: BurnDown, node: TreeNode) -> dict[str, Any]:
    quarter = burn.horizon.quarter
    traces = _forecast(burn.projection) if burn.projection else []
    if burn.budget > 0:
        even = [(quarter.start_s, float(burn.budget)), (quarter.end_s, 0.0)]
        traces.append(_line("Even pace", even, color="var(--series-8)", dash="dot") | {"hoverinfo": "skip"})
    if burn.days:
        moments = [moment_address(at_s, project=node.path) for at_s, _ in burn.path]
        traces.append(_line("Left", burn.path, color="var(--series-1)", width=2.5) | {"customdata": moments})
    if burn.fundings:
        traces.append(_fundings(burn, node.pk))

    levels = [0, burn.budget, *(left for _, left in burn.path)]
    low, high = min(levels) / HOUR_S, max(levels) / HOUR_S
    margin = (high - low) * 0.05 or 1
    return {
        "data": traces,
        "layout": {
            "showlegend": True,
            "legend": {"traceorder": "reversed"},
            "dragmode": False,
            "hovermode": "closest",
            "xaxis": {
                "type": "date",
                "range": [local_time(quarter.start_s), local_time(quarter.end_s)],
                "tickformat": "%-d %b",
                "hoverformat": "%-d %b %H:%M",
                "showgrid": False,
                "fixedrange": True,
            },
            # A forecast that goes far below zero would flatten the rest, so the axis leaves that part out.
            "yaxis": {"title": {"text": "GPU-hours left"}, "range": [low - margin, high + margin], "fixedrange": True},
        },
    }


def award_figure(report: AwardReport) -> dict[str, Any]:
    """Its paths are scaled as if they were of GPU-seconds, whatever its unit."""
    life, unit, whole = Days(report.award.first_day, report.award.last_day), report.unit, report.amount * HOUR_S
    even = _line("Even pace", [(life.start_s, whole), (life.end_s, 0.0)], unit, color="var(--series-8)", dash="dot")
    traces = [even | {"hoverinfo": "skip"}]
    if days := [(min(clock.now_s(), Days(day, day).end_s), left * HOUR_S) for day, left in report.burn_down()]:
        if report.daily_pace and report.left_at_end is not None:
            end_s = min(life.end_s, days[-1][0] + round(report.left / report.daily_pace * DAY_S))
            ahead = [days[-1], (end_s, report.left_at_end * HOUR_S)]
            traces.append(_line("At its recent pace", ahead, unit, color="var(--series-1)", dash="dash"))
        traces.append(_line("Left", [(life.start_s, whole), *days], unit, color="var(--series-1)", width=2.5))
    layout = {
        "showlegend": True,
        "legend": {"traceorder": "reversed"},
        "dragmode": False,
        "xaxis": {"type": "date", "hoverformat": "%-d %b %Y", "showgrid": False, "fixedrange": True},
        "yaxis": {"title": {"text": f"{unit} left"}, "rangemode": "tozero", "fixedrange": True},
    }
    return {"data": traces, "layout": layout}


def _line(name: str, path: Path, unit: str = "GPU-hours", **line: object) -> Trace:
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": [local_time(at_s) for at_s, _ in path],
        "y": [round(left / HOUR_S, 2) for _, left in path],
        "line": line,
        "hovertemplate": f"%{{x}}<br>{name}: %{{y:,.0f}} {unit}<extra></extra>",
    }


def _forecast(projection: Projection) -> list[Trace]:
    band = _line("80% band", projection.light + projection.heavy[::-1], width=0)
    return [
        band | {"fill": "toself", "fillcolor": "var(--band)", "hoverinfo": "skip", "hovertemplate": None},
        _line("Forecast", projection.expected, color="var(--series-1)", dash="dash"),
    ]


def _fundings(burn: BurnDown, node_id: int) -> Trace:
    fundings = burn.fundings
    return _line("Funding changed", [(funding.at_s, funding.left) for funding in fundings]) | {
        "mode": "markers",
        "cliponaxis": False,
        "marker": {
            "size": 10,
            "color": "var(--series-3)",
            "symbol": ["triangle-up" if funding.change > 0 else "triangle-down" for funding in fundings],
        },
        "text": [("+" if funding.change > 0 else "") + hours(funding.change) for funding in fundings],
        "customdata": [address("ledger", project=node_id, period=burn.horizon.quarter)] * len(fundings),
        "hovertemplate": "%{x|%-d %b}<br>%{text} GPU-hours<extra></extra>",
    }
