"""One replay of a history on changed hardware."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.capacity.changes import Change, Named, changed
from engine.capacity.waits import waits_of_all
from engine.policy import Policy
from engine.simulation.figures import WaitFigures, owed_delivered
from engine.simulation.renting import rented_card_s
from engine.simulation.replay import Outcome, Replay
from engine.simulation.scenario import Scenario
from engine.simulation.simulate import simulate
from engine.units import CARD, HOUR_S


@dataclass(frozen=True, slots=True, kw_only=True)
class Baseline:
    """One cluster's history on today's nodes. Every job has a speed, and so has every model, old or new."""

    scenario: Scenario
    policy: Policy
    named: Named


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialResult:
    work: float  # In card-hours at a speed of 1, without restarts and what preemptions destroyed.
    completed_jobs: int
    waits: WaitFigures
    owed_delivered: float | None
    rented_card_hours: float


def run_trial(baseline: Baseline, changes: Sequence[Change]) -> TrialResult:
    scenario = changed(baseline.scenario, changes, baseline.named)
    replay = simulate(scenario, baseline.policy)
    return TrialResult(
        work=_work(scenario, replay),
        completed_jobs=sum(run.outcome == Outcome.COMPLETED for run in replay.runs),
        waits=waits_of_all(scenario, replay),
        owed_delivered=owed_delivered(replay),
        rented_card_hours=rented_card_s(scenario, replay.runs) / HOUR_S,
    )


def _work(scenario: Scenario, replay: Replay) -> float:
    """A job is the same work wherever it runs, so each run counts for the part of it that it did."""
    traces, nodes = {trace.job.id: trace for trace in scenario.jobs}, {node.id: node for node in scenario.nodes}
    work = 0.0
    for run in replay.runs:
        trace = traces[run.job_id]
        pace = trace.pace_on(nodes[run.spots[0].node_id], scenario.speeds)
        done_s = max(0, run.end_s - run.start_s - run.lost_s) * pace
        work += sum(spot.parts for spot in run.spots) * done_s * (trace.speed or 1)
    return work / CARD / HOUR_S
