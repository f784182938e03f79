"""What is left of a budget, and when it runs out. The figures are those of the budget's page."""

from datetime import date
from typing import Any

from assistant.answer import ITEM, Answer, Link, cannot
from assistant.asked import Asked
from assistant.asker import Asker
from assistant.query import Query
from assistant.topics.tables import Column, Group, ranked, table_of
from budgets.balances import Spending, balances
from budgets.models import GpuModel, TreeNode
from budgets.models.hardware import WEIGHT_ONE
from budgets.quarters import Quarter
from budgets.rates import RateCard
from common import clock
from common.errors import Refused
from common.links import address
from common.templatetags.figures import amount, hours, percent, when
from dashboards.horizon import Horizon
from dashboards.outlook import State
from dashboards.standing import Standing, standings
from engine.units import HOUR_S
from scheduler_bridge.state.committed import committed_below, committed_text
from tabular.faults import counted

LISTED = 5
COLUMNS = {
    "remaining": Column("left", amount, "GPU-hours left"),
    "budget": Column("budget", amount, "GPU-hours of budget"),
    "used": Column("used", amount, "GPU-hours used"),
    "share": Column("share used", percent, "share of its budget used"),
    "share_left": Column("share left", percent, "share of its budget left"),
    "pace": Column("pace", lambda pace: f"{pace:.2f}×"),
}
_OUTLOOKS = {
    State.UNASSIGNED: "It is usage that maps to no project, and has no budget.",
    State.UNFUNDED: "It has no budget in this quarter.",
    State.SPENT: "It has run out.",
    State.ENDED: "The quarter is over.",
    State.NOT_STARTED: "The quarter has not begun.",
    State.UNUSED: "None has been used, so it is not running out.",
    State.UNKNOWN: "There is no whole day of recent use, so I cannot say when it runs out.",
}


def balance_answer(asker: Asker, project: TreeNode | None) -> Answer:
    try:
        return balance(Asked(asker, Query(measure="balance", project=project.path if project else "")))
    except Refused as error:
        return cannot(str(error))


def balance(asked: Asked) -> Answer:
    tops, figure = _standings(asked), asked.query.figure or "remaining"
    if asked.model:
        return _for_model(asked, tops, asked.model)
    total = Spending(
        budget=sum(top.balance.budget for top in tops),
        used=sum(top.balance.used for top in tops),
        elapsed=tops[0].horizon.elapsed,
    )
    remaining = sum(top.balance.remaining for top in tops)
    figures = _figures(total) | {"remaining": remaining / HOUR_S}
    lead = _balance_text(asked.whose, figures, tops[0].horizon, figure)
    if by := asked.query.by:
        columns = {key: COLUMNS[key] for key in (figure, "remaining", "budget", "used")}
        groups = [Group(s.balance.path, _figures(s.balance), _url(s)) for s in _below(tops, by)]
        answer = ranked(asked, by, groups, columns, figure, lead)
    else:
        answer = Answer(lines=[lead, *_prospects(tops)])
    answer.figures = {figure: figures[figure]} | figures
    return _finished(answer, tops, ["Where did it go?"])


def runs_out(asked: Asked) -> Answer:
    tops, query = _standings(asked), asked.query
    if not query.by:
        left = [_balance_text(s.balance.path, _figures(s.balance), s.horizon, "remaining") for s in tops[:LISTED]]
        answer = Answer(lines=[*_prospects(tops, named=True), *left])
        if len(tops) == 1:
            day, spare = tops[0].outlook.runs_out, tops[0].outlook.left_at_end
            answer.figures = {"runs_out": day and str(day), "left_at_end": None if spare is None else spare / HOUR_S}
        return _finished(answer, tops, ["Where did it go?"])
    if query.above is not None or query.below is not None:
        raise Refused("I cannot hold a forecast to a bound.")
    wanted, text = {
        "short": ((State.SPENT, State.RUNS_OUT), "spent, or forecast to run out before the quarter ends"),
        "spent": ((State.SPENT,), "spent"),
        "lasts": ((State.LASTS, State.UNUSED), "forecast to leave time unused"),
    }.get(query.state, (tuple(State), "listed, the first to run out first"))
    among = _below(tops, query.by)
    found = sorted((s for s in among if s.outlook.state in wanted), key=_urgency, reverse=query.state == "lasts")
    found = found[::-1] if query.order == "least" else found
    groups = [
        Group(s.balance.path, {"remaining": s.balance.remaining / HOUR_S, "outlook": _outlook(s)}, _url(s))
        for s in found
    ]
    lead = f"{len(found):,} of {counted(len(among), query.by)} {'is' if len(found) == 1 else 'are'} {text}."
    columns = {"remaining": COLUMNS["remaining"], "outlook": Column("", str)}
    answer = Answer(
        lines=[lead], table=table_of(query.by, groups[: query.limit], columns), figures={"count": len(found)}
    )
    return _finished(answer, tops, [])


def _for_model(asked: Asked, tops: list[Standing], model: GpuModel) -> Answer:
    if len(tops) > 1 or not tops[0].is_project or asked.query.by or tops[0].horizon.quarter != Quarter.current():
        raise Refused("For one model, I can tell what one project may still spend in this quarter.")
    left_s, rate = tops[0].balance.left_for(model.key), RateCard().on(clock.today(), "", model.pk)
    raw = (
        f", which is {hours(left_s * WEIGHT_ONE // rate.weight_milli)} card-hours at its weight"
        if rate.weight_milli
        else ""
    )
    lead = f"{asked.whose} may still spend {hours(left_s)} GPU-hours on {model} {asked.when}{raw}."
    return _finished(Answer(lines=[lead], figures={"remaining": left_s / HOUR_S}), tops, [])


def _standings(asked: Asked) -> list[Standing]:
    quarter, project = asked.quarter(), asked.project
    visible = balances(quarter, asked.asker.user).values()
    tops = [b for b in visible if (b.node == project if project else b.parent is None and b.node.kind != "unassigned")]
    if not tops:
        raise Refused(
            f"{project} has no budget in {quarter}."
            if project
            else "There is no budget that you can see. A project's lead or owner can give you a role on it."
        )
    return standings(tops, Horizon.of(quarter))


def _below(tops: list[Standing], kind: str) -> list[Standing]:
    found = [standing for top in tops for standing in top.walk() if standing.node.kind == kind]
    return [standing for standing in found if standing not in tops or kind == "project" or len(tops) > 1] or found


def _figures(spending: Spending) -> dict[str, Any]:
    amounts = {name: getattr(spending, name) / HOUR_S for name in ("remaining", "budget", "used")}
    share = spending.used / spending.budget if spending.budget > 0 else None
    return amounts | {"share": share, "share_left": None if share is None else 1 - share, "pace": spending.pace}


def _balance_text(whose: str, figures: dict[str, Any], horizon: Horizon, figure: str) -> str:
    left, budget, used = (amount(figures[name]) for name in ("remaining", "budget", "used"))
    has, quarter = "had" if horizon.is_over else "has", horizon.quarter
    share = "" if figures["share"] is None else f" ({percent(figures['share'])})"
    if figure == "budget":
        return f"{whose} {has} a budget of {budget} GPU-hours in {quarter}, with {used} used{share} and {left} left."
    if figure in ("used", "share"):
        return f"{whose} used {used}{share} of its {budget} GPU-hours in {quarter}, and {has} {left} left."
    text = f"{whose} {has} {left} of {budget} GPU-hours left in {quarter}, with {used} used{share}."
    if figure == "share_left" and share:
        return f"{percent(figures['share_left'])} is left. {text}"
    if figure == "pace" and figures["pace"] is not None:
        daily = amount(figures["used"] / (horizon.elapsed * quarter.days))
        return f"Its pace is {figures['pace']:.2f}× an even burn, or {daily} GPU-hours a day so far. {text}"
    return text


def _prospects(tops: list[Standing], *, named: bool = False) -> list[str]:
    lines, taken = [], committed_below(tops[0].horizon.quarter, [top.balance for top in tops[:LISTED]])
    for top in tops[:LISTED]:
        left = f" {hours(top.balance.remaining)} GPU-hours left." if len(tops) > 1 else ""
        lines.append(f"{top.balance.path}:{left} {_outlook(top)}" if named or left else _outlook(top))
        lines += filter(None, [committed_text(taken[top.node.pk])])
        if top.is_project and top.outlook.state in (State.SPENT, State.RUNS_OUT):
            borrows = top.node.when_spent == TreeNode.WhenSpent.BORROW
            lines.append(f"With its budget spent, its jobs {'go on unfunded, on spare cards' if borrows else 'wait'}.")
        short = sorted((s for s in top.walk() if s is not top and s.is_project and s.needs_attention), key=_urgency)
        lines += (
            [f"{counted(len(short), 'project')} in it {'is' if len(short) == 1 else 'are'} short of time:"]
            if short
            else []
        )
        lines += [f"{ITEM}{s.node}: {hours(s.balance.remaining)} GPU-hours left. {_outlook(s)}" for s in short[:LISTED]]
    if len(tops) > LISTED:
        lines.append(f"You can see {len(tops) - LISTED:,} more. Name one to hear of it.")
    return lines


def _urgency(standing: Standing) -> tuple[date, float]:
    outlook = standing.outlook
    return date.min if outlook.state == State.SPENT else outlook.runs_out or date.max, outlook.left_at_end or 0


def _finished(answer: Answer, tops: list[Standing], suggestions: list[str]) -> Answer:
    horizon = tops[0].horizon
    answer.links = [Link(top.node.path, _url(top)) for top in tops[:LISTED]]
    answer.links += [Link("All budgets", address("portfolio", period=horizon.quarter))] if len(tops) > LISTED else []
    answer.lines += [f"Usage is known up to {when(horizon.known_s)}."] if horizon.is_stale else []
    answer.suggestions = suggestions
    return answer


def _url(standing: Standing) -> str:
    return f"{standing.node.get_absolute_url()}?period={standing.horizon.quarter}"


def _outlook(standing: Standing) -> str:
    outlook = standing.outlook
    if standing.has_ended:
        return f"It has ended: it was {'merged into another project' if standing.node.merged_into_id else 'archived'}."
    if outlook.state == State.RUNS_OUT:
        latest = _day(outlook.latest) if outlook.latest else "after the quarter's end"
        return (
            f"At its recent pace it runs out on {_day(outlook.runs_out)}; the range is "
            f"{_day(outlook.earliest)} to {latest}."
        )
    if outlook.state == State.LASTS:
        risk = f" With heavy use it could run out on {_day(outlook.earliest)}." if outlook.earliest else ""
        return (
            f"At its recent pace it lasts the quarter, with about "
            f"{hours(round(outlook.left_at_end or 0))} GPU-hours to spare.{risk}"
        )
    return _OUTLOOKS[outlook.state]


def _day(day: date | None) -> str:
    return f"{day.day} {day:%b}" if day else "unknown"
