"""The task of a comparison: one replay on today's hardware, and one for each option."""

import os
from collections.abc import Iterable
from typing import Any

from background.attempts import Report
from background.models import Task
from budgets.models import GpuModel
from budgets.rates import RateCard
from common.processes import on_cores
from engine.capacity.changes import Action, Change
from engine.capacity.trials import TrialResult, run_trial
from engine.units import DECIMALS, HOUR_S
from replays.buy_or_rent.baseline import baseline_for
from replays.buy_or_rent.checking import cards_by_model, completed, price_today, scope_of
from replays.buy_or_rent.question import Option, Question, Step, label_of

MOST_WORKERS = 4  # The portal and the control loop may share this machine.
JOBS_WORTH_WORKERS = 20_000  # Over all the replays. With fewer, starting processes takes longer than it saves.
HOURS_A_YEAR = 365.25 * 24
LEAST_GAIN = 0.001  # Of today's work. Less is chance, and a price for it would mean nothing.


def compare(task: Task, report: Report) -> dict[str, Any]:
    question = Question.from_json(task.arguments)
    scope = scope_of(question)
    question = completed(question, scope)  # The nodes may have changed while it was queued.
    baseline, notes = baseline_for(question, scope)
    options, jobs = [(), *question.options], baseline.scenario.jobs
    workers = min(MOST_WORKERS, os.cpu_count() or 1) if len(jobs) * len(options) >= JOBS_WORTH_WORKERS else 1
    trials: list[TrialResult] = []
    with on_cores(run_trial, baseline, workers, if_lost="Choose fewer days.") as run_all:
        for trial in run_all([_change_of(step) for step in option] for option in options):
            trials.append(trial)
            report(len(trials) / len(options))

    hours = (scope.until_s - min(trace.job.submit_s for trace in jobs)) / HOUR_S
    today, models, rates = cards_by_model(scope), GpuModel.objects.in_bulk(field_name="key"), RateCard()
    cost_today = _sum(
        _times(price_today(rates, question.cluster, models.get(key)), cards * hours) for key, cards in today.items()
    )
    rows = []
    for option, trial in zip(options, trials, strict=True):
        extra_cost = _sum(_cost_of(step, trial, hours, question.life_years) for step in option)
        extra_work = trial.work - trials[0].work
        has_price = extra_cost is not None and extra_work > LEAST_GAIN * trials[0].work
        row = {
            "option": label_of(*option),
            "extra_cards": _extra_cards(option),
            "cost": _sum([cost_today, extra_cost]),
            "extra_cost": extra_cost,
            "work": trial.work,
            "extra_work": extra_work,
            "cost_per_extra_card_hour": _times(extra_cost, 1 / extra_work) if has_price else None,
            "rented_card_hours": trial.rented_card_hours,
            "completed_jobs": trial.completed_jobs,
            "started": trial.waits.started,
            "p50_wait_s": trial.waits.p50_s,
            "p90_wait_s": trial.waits.p90_s,
            "owed_delivered": trial.owed_delivered,
            "meets_target": trial.waits.p90_s < question.target_s,
        }
        rows.append({key: round(value, DECIMALS) if isinstance(value, float) else value for key, value in row.items()})
    return {"jobs": len(jobs), "cards": today.total(), "hours": round(hours, DECIMALS), "options": rows, "notes": notes}


def _change_of(step: Step) -> Change:
    model = step.model.casefold()
    return Change(action=step.action, cards=step.cards, model=model, node_cards=step.node_cards, after_s=step.after_s)


def _extra_cards(option: Option) -> int:
    return sum(-step.cards if step.action == Action.RETIRE else step.cards for step in option)


def _cost_of(step: Step, trial: TrialResult, hours: float, life_years: float) -> float | None:
    """An owned card costs every hour, used or not. A rented one costs only the hours for which it was taken."""
    if step.action == Action.RENT:
        return _times(step.price, trial.rented_card_hours) if trial.rented_card_hours else 0.0
    price = step.price if step.purchase is None else step.purchase / (life_years * HOURS_A_YEAR) + (step.price or 0)
    return _times(price, _extra_cards((step,)) * hours)


def _times(price: float | None, amount: float) -> float | None:
    return None if price is None else price * amount


def _sum(costs: Iterable[float | None]) -> float | None:
    """Unknown if any part is."""
    listed = list(costs)
    return None if None in listed else float(sum(filter(None, listed)))
