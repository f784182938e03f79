"""A quote in words, and as JSON."""

from datetime import date
from typing import Any

from django.conf import settings

from assistant.answer import ITEM
from assistant.money import money
from assistant.quoting.options import Option
from assistant.quoting.quote import Quote
from budgets.models import TreeNode
from common import clock
from common.templatetags.figures import amount, hours, span, when
from engine.units import DECIMALS, HOUR_S
from scheduler_bridge.models import Cluster
from scheduler_bridge.state import start_wording
from scheduler_bridge.state.committed import committed_text
from scheduler_bridge.state.starts import reading_s


def quote_lines(quote: Quote) -> list[str]:
    lines = [f"{price_text(quote)}. {verdict(quote)}", funds_text(quote), *filter(None, [outlook_text(quote)])]
    for found in quote.choices:
        lines.append(f"{work_text(found[0])}:")
        lines += [f"{ITEM}{_option_text(option)}" for option in found]
    return [*lines, *warnings(quote), *quote.notes]


def price_text(quote: Quote) -> str:
    price = f"{amount(quote.gpu_hours)} GPU-hours" + ("" if quote.cost is None else f" and {money(quote.cost)}")
    return f"{'Up to' if quote.has_cheaper_options else 'It takes'} {price}"


def verdict(quote: Quote) -> str:
    if quote.affordable:
        unless = ", unless its jobs with no time limit take the rest" if quote.funds.committed.unlimited else ""
        return f"{quote.project} can afford it{unless}."
    if any(option.affordable and not option.obstacle for option in quote.options):
        return f"{quote.project} can afford only the cheaper options. For the dearest, {quote.shortfall}."
    return f"{quote.project} cannot afford it: {quote.shortfall}."


def funds_text(quote: Quote) -> str:
    funds = quote.funds
    left = f"It has {hours(funds.balance.remaining)} GPU-hours left in {funds.quarter}."
    return f"{left} {committed_text(funds.committed)}".strip()


def outlook_text(quote: Quote) -> str:
    if quote.funds.balance.remaining <= 0:
        return ""
    pace = " on top of its recent pace" if quote.funds.standing.projection else ""
    without = "" if quote.runs_out == quote.runs_out_without else f" Without, it {_fate(quote.runs_out_without)}."
    return f"With this{pace}, the budget {_fate(quote.runs_out)}.{without}"


def _fate(runs_out: date | None) -> str:
    return f"runs out on {runs_out.day} {runs_out:%b}" if runs_out else "lasts the quarter"


def work_text(option: Option) -> str:
    work = option.work
    jobs = "1 job" if work.count == 1 else f"{work.count:,} jobs"
    gpus = "whole nodes" if work.whole_nodes else f"{amount(work.gpus)} GPU{'' if work.gpus == 1 else 's'}"
    return f"{f'{work.name}, ' if work.name else ''}{jobs} of {gpus} for {span(work.duration_s)}"


def _start_text(option: Option) -> str:
    if option.obstacle:
        return f"Cannot start. {option.obstacle}"
    if option.start is None:
        return "Its start is unknown."
    caveat = " That is for any node of this model, and it may use only some." if option.is_narrowed else ""
    return start_wording.start_text(option.start, clock.now_s()) + caveat


def _pace_text(option: Option) -> str:
    if option.obstacle or option.at_once >= option.work.count:
        return ""
    return f"With {option.at_once:,} at once, it takes at least {span(option.end_s - option.start_s)}."


def _option_text(option: Option) -> str:
    place = (option.offer.name or "Any model") + (f" on {option.cluster}" if option.cluster else "")
    price = f"{hours(option.gpu_seconds())} GPU-hours, {money(option.cost)}"
    over = "" if option.affordable else ", over budget"
    return f"{place}: {price}{over}. {_start_text(option)} {_pace_text(option)}".strip()


def warnings(quote: Quote) -> list[str]:
    funds, found = quote.funds, []
    is_enforced = any(option.cluster and option.cluster.mode == Cluster.Mode.ENFORCE for option in quote.options)
    if any(option.is_unfunded for option in quote.dearest):
        found.append("It asks to run unfunded, so it takes nothing from the budget and can be preempted at once.")
    if is_enforced and not quote.affordable:
        borrows = quote.project.when_spent == TreeNode.WhenSpent.BORROW
        found.append(
            f"With the budget spent, jobs {'run unfunded, and can be preempted at once' if borrows else 'wait'}."
        )
    if is_enforced and not all(option.work.requeueable for option in quote.dearest):
        found.append("It cannot be requeued, so a preemption ends it.")
    if later := sum(option.gpu_seconds(funds.quarter.end_s) for option in quote.dearest):
        unfunded = (
            ""
            if funds.is_next_quarter_funded
            else f" That has no budget yet, so they count against {funds.quarter} here."
        )
        found.append(f"{hours(later)} of its GPU-hours fall after the start of {funds.quarter.plus(1)}.{unfunded}")
    if funds.committed_later:
        found.append(
            f"The project's other jobs may take {hours(funds.committed_later)} more after the quarter. "
            f"Until {funds.quarter.plus(1)} has a budget, those count against {funds.quarter} too."
        )
    if any(option.obstacle for option in quote.dearest):
        found.append(f"{'It' if len(quote.choices) == 1 else 'A part of it'} could start on none of its options.")
    for cluster in dict.fromkeys(option.cluster for option in quote.options if option.cluster and option.start):
        if clock.now_s() - reading_s(cluster) > cluster.max_age_s:
            found.append(f"The starts on {cluster} go by its queue as it was at {when(reading_s(cluster))}.")
    return found


def quote_json(quote: Quote) -> dict[str, Any]:
    funds = quote.funds
    return {
        "project": quote.project.path,
        "gpu_hours": quote.gpu_hours,
        "card_hours": quote.card_hours,
        "cost": quote.cost,
        "currency": settings.CURRENCY,
        "affordable": quote.affordable,
        "period": str(funds.quarter),
        "remaining": _hours(funds.balance.remaining),
        "committed": _hours(funds.committed.total),
        "jobs_without_limit": funds.committed.unlimited,
        "runs_out": quote.runs_out and quote.runs_out.isoformat(),
        "runs_out_without": quote.runs_out_without and quote.runs_out_without.isoformat(),
        "options": [_option_json(option) for option in quote.options],
        "warnings": warnings(quote),
        "notes": list(quote.notes),
        "answer": "\n".join(quote_lines(quote)),
        "links": [{"label": quote.project.path, "url": quote.project.get_absolute_url()}],
    }


def _option_json(option: Option) -> dict[str, Any]:
    return {
        "job": option.work.name,
        "cluster": option.cluster and option.cluster.name,
        "model": option.offer.name,
        "gpus": option.gpus,
        "hours": _hours(option.work.duration_s),
        "count": option.work.count,
        "at_once": option.at_once,
        "gpu_hours": _hours(option.gpu_seconds()),
        "cost": option.cost,
        "affordable": option.affordable,
        "start": start_wording.start_json(option.start),
        "obstacle": option.obstacle or None,
    }


def _hours(seconds: float) -> float:
    return round(seconds / HOUR_S, DECIMALS)
