"""Who gains and who loses between a result's two sides."""

from typing import Any

from common.templatetags.figures import amount
from tabular.faults import counted

NOTICEABLE = 0.005  # Of the larger of a team's two amounts.


def useful_hours(team: dict[str, Any] | None) -> float:
    """Delivered, less what went into restarts and redone work. The real history and older results tell of none."""
    return team["delivered"] - (team.get("lost") or 0) if team else 0


def who_gains(result: dict[str, Any], labels: tuple[str, str]) -> str:
    a, b = ({team["team"]: useful_hours(team) for team in side["teams"]} for side in result["sides"])
    pairs = {name: (a.get(name, 0), b.get(name, 0)) for name in a | b}
    changes = sorted((y - x, name) for name, (x, y) in pairs.items() if abs(y - x) > NOTICEABLE * max(x, y))
    gainers, losers = [c for c in reversed(changes) if c[0] > 0], [c for c in changes if c[0] < 0]
    both = f"{_teams(gainers, 'gain')}, and {_teams(losers, 'lose')}" if changes else "no project gains or loses"
    is_net = any(team.get("lost") for side in result["sides"] for team in side["teams"])
    return f"With {labels[1]} in place of {labels[0]}, {both}{', net of work lost to preemptions' if is_net else ''}."


def _teams(changes: list[tuple[float, str]], verb: str) -> str:
    """The changes come with the largest first."""
    if not changes:
        return f"no project {verb}s"
    hours, name = f"{amount(abs(changes[0][0]))} GPU-hours", changes[0][1]
    if len(changes) == 1:
        return f"{name} {verb}s {hours}"
    return f"{counted(len(changes), 'project')} {verb} ({name} most, {hours})"
