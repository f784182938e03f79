"""Replays a scenario under a policy."""

from collections.abc import Callable

from engine.policy import Policy, PolicyName
from engine.simulation.forecasting import Forecasting
from engine.simulation.renting import Renting
from engine.simulation.replay import Replay
from engine.simulation.scenario import Scenario
from engine.simulation.serving import WithServing
from engine.simulation.simulator import Simulator

PROGRESS_REPORTS = 100


def simulator_for(scenario: Scenario, policy: Policy) -> Simulator:
    if scenario.rental:
        if scenario.serving or policy.name == PolicyName.PLANNER:
            raise ValueError("Rented nodes cannot be replayed with a serving curve, or under look-ahead scheduling.")
        return Renting(scenario, scenario.rental, policy)
    if scenario.serving:
        return WithServing(scenario, scenario.serving, policy)
    return (Forecasting if policy.name == PolicyName.PLANNER else Simulator)(scenario, policy)


def simulate(scenario: Scenario, policy: Policy, on_progress: Callable[[float], None] | None = None) -> Replay:
    """Run from the first submission to `scenario.until_s`. `on_progress` gets the share done, from 0 to 1.

    Raises ValueError for repeated ids, and for grants or failures that name no project or node.
    """
    simulator = simulator_for(scenario, policy)
    first_s = simulator.now_s
    for report in range(1, PROGRESS_REPORTS + 1):
        stop_s = first_s + (scenario.until_s - first_s) * report // PROGRESS_REPORTS
        while (time_s := simulator.next_time_s()) < stop_s:
            simulator.schedule(simulator.move_to(time_s))
        if on_progress:
            on_progress(report / PROGRESS_REPORTS)
    return simulator.close()
