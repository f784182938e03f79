"""Replays a scenario under a policy."""

from collections.abc import Callable

from engine.policy import Policy
from engine.simulation.replay import Replay
from engine.simulation.scenario import Scenario


def simulate(scenario: Scenario, policy: Policy, on_progress: Callable[[float], None] | None = None) -> Replay:
    """Run from the first submission to `scenario.until_s`. `on_progress` gets the share done, from 0 to 1."""
    raise NotImplementedError
