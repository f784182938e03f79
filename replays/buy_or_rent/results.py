"""A comparison's result as it is shown: the answer in words, the options, and what could be had for free."""

from typing import Any

from django.conf import settings

from background.models import Task
from budgets.models import GpuModel
from common.templatetags.figures import amount, span
from replays.buy_or_rent import free_gains
from replays.buy_or_rent.curves import Row, cards_needed, curves_of
from replays.buy_or_rent.question import Question


def result_of(task: Task) -> dict[str, Any] | None:
    """The free gains are read now, as summaries and telemetry may have caught up since."""
    if task.result is None:
        return None
    question, rows = Question.from_json(task.arguments), task.result["options"]
    best = _best(rows)
    return {
        "answer": _answer(question, rows, best),
        "best": best and rows.index(best),
        "cards_needed": cards_needed(curves_of(question, rows)),
        **task.result,
        "free": free_gains.read(question.cluster, question.first_day, question.last_day),
    }


def speeds_in_words(question: Question) -> str:
    names = {step.model.casefold(): step.model for option in question.options for step in option}
    names |= dict(GpuModel.objects.values_list("key", "name"))
    return ", ".join(f"{names.get(key, key)} {speed:g}" for key, speed in sorted(question.speeds.items()))


def prices_in_words(question: Question) -> list[str]:
    """A sentence for each price that the options go by."""
    sentences, currency = [], settings.CURRENCY
    for step in (step for option in question.options for step in option):
        terms = []
        if step.purchase is not None:
            terms.append(f"{amount(step.purchase)} {currency} a card over {question.life_years:g} years")
        if step.price is not None:
            terms.append(f"{step.price:,g} {currency} a card-hour")
        sentences.append(f"{step.action.capitalize()} {step.model}: {' and '.join(terms) or 'the price is unknown'}.")
    return list(dict.fromkeys(sentences))


def _best(rows: list[Row]) -> Row | None:
    """The cheapest that meets the target. With a cost unknown, today's hardware or else the fewest cards."""
    meeting = [row for row in rows if row["meets_target"]]
    if all(row["extra_cost"] is not None for row in meeting):
        return min(meeting, key=lambda row: row["extra_cost"], default=None)
    return rows[0] if rows[0]["meets_target"] else min(meeting, key=lambda row: row["extra_cards"])


def _answer(question: Question, rows: list[Row], best: Row | None) -> str:
    today, target = rows[0], span(question.target_s)
    grown = f" with {question.growth_percent}% more demand" if question.growth_percent else ""
    now = f"{span(today['p90_wait_s'])} on today's hardware{grown}"
    if best is None:
        closest = min(rows, key=lambda row: row["p90_wait_s"])
        nearest = "" if closest is today else f" {closest['option']}: the closest, with {span(closest['p90_wait_s'])}."
        return f"No option brings the p90 wait under {target}. It is {now}.{nearest}"
    if best is today:
        return f"No more cards are needed: the p90 wait is {now}, which is under {target}."
    waits = f"a p90 wait under {target}. It gives {span(best['p90_wait_s'])}, against {now}."
    if any(row["meets_target"] and row["extra_cost"] is None for row in rows):
        return f"{best['option']}: the smallest option with {waits} The cheapest is unknown, as prices are missing."
    money = f"{amount(abs(best['extra_cost']))} {settings.CURRENCY}"
    cost = f"costs {money} more" if best["extra_cost"] >= 0 else f"saves {money}"
    return f"{best['option']}: the cheapest option with {waits} It {cost} over these days."
