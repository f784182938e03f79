"""A cluster's history on today's hardware, with each job's work measured by the cards that it really ran on."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from statistics import fmean

from budgets.models import GpuModel
from budgets.rates import RateCard
from common import clock
from common.errors import Refused
from engine.capacity.changes import usable_by
from engine.capacity.growth import grown
from engine.capacity.trials import Baseline
from engine.cluster import Node, Request
from engine.simulation.scenario import TraceJob
from replays.buy_or_rent.checking import cards_by_model
from replays.buy_or_rent.question import Question
from replays.inputs.budget_sets import funding_for
from replays.inputs.funding import Funding
from replays.inputs.hardware import qualified
from replays.inputs.history import History, read_history, runs_in
from replays.inputs.scenarios import build_scenario
from replays.inputs.scope import Scope
from replays.notes import notes_on
from replays.sides import Budgets, Side
from scheduler_bridge.state.policy import policy_of
from tabular.faults import counted


def baseline_for(question: Question, scope: Scope) -> tuple[Baseline, list[str]]:
    """With notes for the result's reader. Speeds are scaled so that today's average card has 1."""
    history = read_history(scope)
    history.trace.require_jobs()
    funding, funding_notes = _funding(scope)
    notes = notes_on(scope, history, settings_differ=False) + funding_notes
    notes += [f"Left out: {counted(count, 'job')} that {why.reason}." for why, count in history.trace.left_out.items()]
    scenario = build_scenario(history.trace, funding, question.checkpoint_percent, _weights(scope))
    nodes = tuple(node for node in scenario.nodes if node.cards)
    given = question.speeds or {nodes[0].model: 1.0}
    average = _mean_speed(list(nodes), given)
    speeds = {model: speed / average for model, speed in given.items()}
    measured = _speeds_run_at(scope, history, speeds)

    @cache
    def likely_speed(request: Request) -> float:
        return _mean_speed(usable_by(request, nodes), speeds)

    def with_speed(trace: TraceJob) -> TraceJob:
        return replace(trace, speed=measured.get(trace.job.id) or likely_speed(trace.job.request))

    if unmeasured := len(scenario.jobs) - len(measured) - len(history.trace.unstarted):
        notes.append(
            f"{counted(unmeasured, 'job')} ran on a model whose speed is unknown. "
            "Each is taken to have had the average of the cards that it can use today."
        )
    jobs = grown([*map(with_speed, scenario.jobs)], question.growth_percent, scenario.until_s)
    scenario = replace(scenario, nodes=nodes, jobs=jobs, speeds=speeds)
    policy = replace(policy_of(scope.clusters[0]), name=question.policy)
    return Baseline(scenario=scenario, policy=policy, named=question.named_models), notes


def _funding(scope: Scope) -> tuple[Funding, list[str]]:
    """A site may well ask what to buy before it has any budgets."""
    with suppress(Refused):
        return funding_for(Side(budgets=Budgets.LEDGER), scope)
    with suppress(Refused):
        funding, notes = funding_for(Side(budgets=Budgets.PAST_USE), scope)
        return funding, ["Nothing was funded on these days, so projects share the cards by past use.", *notes]
    return Funding(), ["No job belongs to a project, so all run unfunded, and nothing is owed."]


def _weights(scope: Scope) -> dict[str, int]:
    """A model that the cluster lacks may have had no rate yet on the first day, so it has today's."""
    cluster, rates = scope.clusters[0].name, RateCard()
    return scope.weights | {
        qualified(cluster, model.key): rates.on(clock.today(), cluster, model.pk).weight_milli
        for model in GpuModel.objects.exclude(key__in=cards_by_model(scope))
    }


def _mean_speed(nodes: list[Node], speeds: Mapping[str, float]) -> float:
    return fmean([speeds[node.model] for node in nodes], [node.cards for node in nodes])


def _speeds_run_at(scope: Scope, history: History, speeds: Mapping[str, float]) -> dict[str, float]:
    """By the trace's id: the mean over a job's runs, if each one's speed is known. A run goes at its slowest card's."""
    seconds: Counter[int] = Counter()
    work: dict[int, float] = {}
    unknown = set()
    for run in runs_in(scope):
        models, ran_s = run.model_names.casefold().split("|"), max(1, run.seconds)
        if all(model in speeds for model in models):
            seconds[run.job_key] += ran_s
            work[run.job_key] = work.get(run.job_key, 0) + ran_s * min(speeds[model] for model in models)
        else:
            unknown.add(run.job_key)
    return {
        job_id: work[key] / seconds[key] for key in work.keys() - unknown for job_id in history.job_ids.get(key, ())
    }
