"""A replay's figures as plain data."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from budgets.models.tree import UNASSIGNED
from engine.simulation.figures import figures
from engine.simulation.replay import Outcome, Replay
from engine.simulation.scenario import Scenario
from engine.tree import GPU_HOUR

ANY = "(any)"  # Time for any model.


def summarise(scenario: Scenario, replay: Replay) -> dict[str, Any]:
    found = asdict(figures(scenario, replay))
    found["teams"] = [{"team": team.pop("project_id") or UNASSIGNED, **team} for team in found["teams"]]
    for team in found["teams"]:
        if by_model := replay.shares_by_model.get(team["team"]):
            team["models"] = [
                {"model": model or ANY, "owed": totals.owed / GPU_HOUR, "delivered": totals.delivered / GPU_HOUR}
                for model, totals in by_model.items()
                if any(totals)
            ]
    causes = Counter(str(run.cause or "scheduler") for run in replay.runs if run.outcome == Outcome.PREEMPTED)
    return found | {"preemptions_by_cause": dict(causes.most_common())}


def with_losses_unknown(figures: dict[str, Any]) -> dict[str, Any]:
    """For the real history. Where nothing was preempted, nothing was lost."""
    if not figures["preemptions"]:
        return figures
    teams = [team | {"lost": None} for team in figures["teams"]]
    return figures | {"teams": teams, "lost_card_hours": None, "lost_to_restarts": None}


def share_of_owed(team: dict[str, Any]) -> float | None:
    return team["delivered"] / team["owed"] if team["owed"] else None
