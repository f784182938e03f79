"""The task of a replay or a what-if."""

from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from background.attempts import Report
from background.models import Task
from budgets.models import TreeNode
from common import clock
from engine.policy import Policy, PolicyName
from engine.simulation.simulate import simulate
from replays.actual import actual_replay
from replays.daily import mean_cards_held
from replays.inputs.budget_sets import funding_for
from replays.inputs.history import read_history
from replays.inputs.scenarios import build_scenario
from replays.inputs.scope import Scope
from replays.notes import ON_ACTUAL, notes_on
from replays.summary import summarise, with_losses_unknown
from scheduler_bridge.state.policy import policy_of


def compare(task: Task, report: Report) -> dict[str, Any]:
    replay = task.replay
    has_actual = any(side.is_actual for side in replay.sides)
    scope = Scope(list(replay.clusters.all()), replay.first_day, replay.last_day, only_recorded=has_actual)
    history = read_history(scope)
    trace = history.trace
    trace.require_jobs()
    # Both before either runs, so that a transfer meanwhile cannot set the sides apart.
    fundings = [funding_for(side, scope) for side in replay.sides]
    policies = {policy_of(cluster) for cluster in scope.clusters}
    settings = next(iter(policies)) if len(policies) == 1 else Policy()
    notes = notes_on(scope, history, settings_differ=len(policies) > 1) + ([ON_ACTUAL] if has_actual else [])
    days = (scope.first_day + timedelta(days=n) for n in range((scope.last_day - scope.first_day).days + 1))
    edges_s = sorted({*map(clock.midnight_s, days), scope.until_s})
    node_keys = dict(TreeNode.objects.values_list("path", "pk"))
    sides = []
    for index, (side, (funding, remarks)) in enumerate(zip(replay.sides, fundings, strict=True)):
        scenario = build_scenario(trace, funding, replay.checkpoint_percent, scope.weights)
        if isinstance(side.policy, PolicyName):
            outcome = simulate(scenario, replace(settings, name=side.policy), partial(_report_side, report, index))
            figures = summarise(scenario, outcome)
        else:
            outcome = actual_replay(scope, scenario, history.job_ids)
            figures = with_losses_unknown(summarise(scenario, outcome))
        figures["daily_cards_held"] = mean_cards_held(outcome, edges_s)
        for team in figures["teams"]:
            team["node"] = node_keys.get(team["team"])
        sides.append(figures)
        notes += [remark for remark in remarks if remark not in notes]
    return {
        "jobs": len(trace.jobs),
        "cards": sum(node.cards for node in scope.hardware.nodes),
        "never_started": len(trace.unstarted),
        "left_out": trace.left_out,
        "notes": notes,
        "days": [clock.moment(start_s).date().isoformat() for start_s in edges_s[:-1]],
        "sides": sides,
    }


def _report_side(report: Report, index: int, share: float) -> None:
    report((index + share) / 2)
