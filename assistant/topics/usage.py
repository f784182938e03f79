"""What was used, and what it cost. It is summed as on a budget's page, from the same daily usage."""

from collections import defaultdict
from datetime import date, timedelta
from typing import Any

from django.db.models import QuerySet

from assistant.answer import Answer, Link
from assistant.asked import Asked
from assistant.money import money
from assistant.query import ME
from assistant.topics.tables import CARD_HOURS, COST, GPU_HOURS, Column, Group, ranked, ratio, share
from budgets.models import DailyUsage, TreeNode
from budgets.models.tree import UNASSIGNED
from budgets.periods import Days
from budgets.quarters import Quarter
from budgets.usage import Total, totals
from common import clock
from common.errors import Refused
from common.links import address
from common.templatetags.figures import amount, when
from dashboards.horizon import Horizon

COLUMNS = {"gpu_hours": GPU_HOURS, "card_hours": CARD_HOURS, "cost": COST}


def usage(asked: Asked) -> Answer:
    query, period = asked.query, asked.period_or_quarter()
    if not asked.paths:
        raise Refused("You have no role on a project, so there is no usage that you can see.")
    if asked.users == []:
        raise Refused('No user of a scheduler is linked to your login, so no usage is your own. Ask what "we" used.')
    everything = asked.asker.usage().filter(day__range=(period.first_day, period.last_day), is_late=False)
    rows = _narrowed(asked, everything)
    by_project = totals(rows, "project", period if isinstance(period, Quarter) else None)
    total = _sum(by_project)
    figure = query.figure if query.figure in COLUMNS else "card_hours" if query.state == "unfunded" else "gpu_hours"
    lead, notes = _sentence(asked, total, figure), list(filter(None, [_unassigned(by_project), _stale(period)]))
    if query.by and total["card_hours"]:
        groups = _groups(asked, rows, by_project, total)
        columns = COLUMNS | ({"share": Column("share", share, "share of GPU-hours")} if query.figure == "share" else {})
        answer = ranked(
            asked,
            query.by,
            groups,
            {k: c for k, c in columns.items() if k != "cost" or total["cost"] is not None or figure == k},
            figure,
            lead,
        )
        answer.lines[-1:-1] = notes
        if query.order and not query.figure and (query.limit or 1) == 1:
            _tell_other_leader(answer, groups, query.order)
    else:
        answer = Answer(
            lines=[lead, *notes], suggestions=["By user", "By model", "By week"] if total["card_hours"] else []
        )
        if query.figure == "daily":
            days = (min(period.last_day, clock.today()) - period.first_day).days + 1
            daily = {key: None if total[key] is None else total[key] / days for key in COLUMNS}
            answer.lines.insert(0, f"A day, on average over {days:,} days: {_amounts(daily, figure)}.")
        elif query.figure == "share":
            answer.lines.insert(0, _share_text(asked, total, everything))
    answer.figures, answer.links = {figure: total[figure]} | total, _links(asked, period)
    return answer


def _narrowed(asked: Asked, rows: QuerySet[DailyUsage]) -> QuerySet[DailyUsage]:
    rows = rows.filter(asked.of_users("cluster", "user"))
    rows = rows.filter(project__in=asked.branch()) if asked.project else rows
    rows = rows.filter(cluster=asked.cluster.name) if asked.cluster else rows
    rows = rows.filter(model=asked.model) if asked.model else rows
    return rows.filter(funded=asked.query.state == "funded") if asked.query.state else rows


def _sum(found: list[Total]) -> dict[str, Any]:
    costs = [total.cost for total in found if total.cost is not None]
    amounts = {
        name: sum(getattr(t, name) for t in found) for name in ("gpu_hours", "card_hours", "unfunded_card_hours")
    }
    return amounts | {"cost": sum(costs) if costs else None}


def _amounts(total: dict[str, Any], first: str) -> str:
    texts = {
        "gpu_hours": f"{amount(total['gpu_hours'])} GPU-hours",
        "card_hours": f"{amount(total['card_hours'])} card-hours",
    }
    texts |= {} if total["cost"] is None else {"cost": money(total["cost"])}
    return ", ".join(texts[key] for key in dict.fromkeys([first, *texts]) if key in texts)


def _sentence(asked: Asked, total: dict[str, Any], figure: str) -> str:
    query = asked.query
    where = "".join(
        f" {word} {name}"
        for word, name in (("in", query.user and asked.project), ("of", asked.model), ("on", asked.cluster))
        if name
    )
    kind = f"{query.state} " if query.state else ""
    if not total["card_hours"]:
        return f"{asked.who} used no {kind}GPU time{where} {asked.when}."
    charged, held = f"{amount(total['gpu_hours'])} GPU-hours", f"{amount(total['card_hours'])} {kind}card-hours"
    cost = "" if total["cost"] is None else f" and cost {money(total['cost'])}"
    free = (
        ""
        if query.state or not total["unfunded_card_hours"]
        else f" {amount(total['unfunded_card_hours'])} of the card-hours were unfunded."
    )
    if figure == "cost" and cost:
        whose = "Your use" if query.user == ME else f"The use of {asked.who.replace('All', 'all')}"
        return f"{whose}{where} cost {money(total['cost'])} {asked.when}: {held}, charged as {charged}.{free}"
    free += " Those cards have no price, so the cost is unknown." if figure == "cost" else ""
    if figure == "gpu_hours":
        return f"{asked.who} used {charged}{where} {asked.when}. That was {held}{cost}.{free}"
    return f"{asked.who} used {held}{where} {asked.when}. That was charged as {charged}{cost}.{free}"


def _unassigned(by_project: list[Total]) -> str:
    """The portfolio's totals leave it out, and the cockpit's do not."""
    path = TreeNode.objects.filter(kind=TreeNode.Kind.UNASSIGNED).values_list("path", flat=True).first()
    assigned = [total for total in by_project if total.name != path]
    if len(assigned) in (0, len(by_project)):
        return ""
    return f"Without {path}, which no budget pays for: {_amounts(_sum(assigned), 'gpu_hours')}."


def _stale(period: Quarter | Days) -> str:
    horizon = Horizon.of(Quarter.containing(min(period.last_day, clock.today())))
    return (
        f"Usage is known up to {when(horizon.known_s)}."
        if horizon.is_stale and (horizon.known_s or 0) < period.end_s
        else ""
    )


def _share_text(asked: Asked, total: dict[str, Any], everything: QuerySet[DailyUsage]) -> str:
    """Of the project's use if something narrows that, and else of all that the asker may see."""
    query = asked.query
    is_within = asked.project and (query.user or query.model or query.cluster or query.state)
    rows = everything.filter(project__in=asked.branch()) if is_within else everything
    if query.cluster and (query.user or query.model or query.state or (asked.project and asked.asker.sees_everything)):
        raise Refused("I cannot tell what that is a share of. Ask for the use by project, user, model or cluster.")
    whole = _sum(totals(rows, "cluster"))
    shares = (share(ratio(total[key], whole[key])) for key in ("card_hours", "gpu_hours"))
    return "That is {} of the card-hours and {} of the GPU-hours of {}.".format(
        *shares, asked.project if is_within else "all that you can see"
    )


def _groups(asked: Asked, rows: QuerySet[DailyUsage], by_project: list[Total], total: dict[str, Any]) -> list[Group]:
    by, named = asked.query.by, defaultdict(list)
    if by == "portfolio":
        portfolios = asked.asker.tree().filter(kind=TreeNode.Kind.PORTFOLIO)
        tops = {node.pk for node in asked.tops} if len(asked.tops) == 1 else set()
        for node in (node for node in portfolios if node.pk not in tops):
            if below := [t for t in by_project if t.name.startswith(f"{node.path}/")]:
                named[node.path] = below
    elif by in ("week", "month"):
        for found in totals(rows, "day"):
            day = date.fromisoformat(found.name)
            named[f"{day:%B %Y}" if by == "month" else f"The week of {day - timedelta(day.weekday())}"].append(found)
    else:
        named.update({found.name: [found] for found in (by_project if by == "project" else totals(rows, by))})
    if by == "project" and asked.query.order == "least":
        named.pop(UNASSIGNED, None)
        if not asked.query.given().keys() & {"user", "cluster", "model", "state"}:  # Least of all is to use nothing.
            projects = asked.asker.tree().projects().filter(pk__in=asked.branch(), archived_s=None)
            named.update({path: [] for path in projects.values_list("path", flat=True) if path not in named})
    sums = {name: _sum(found) for name, found in named.items()}
    return [Group(name, own | {"share": ratio(own["gpu_hours"], total["gpu_hours"])}) for name, own in sums.items()]


def _tell_other_leader(answer: Answer, groups: list[Group], order: str) -> None:
    """Weights and unfunded runs can put another first, for someone who meant raw time."""
    choose = max if order == "most" else min
    first = {
        key: choose(groups, key=lambda group: group.values[key], default=None) for key in ("gpu_hours", "card_hours")
    }
    if (raw := first["card_hours"]) and raw != first["gpu_hours"]:
        answer.lines.insert(1, f"In card-hours it is {raw.name}, with {amount(raw.values['card_hours'])}.")


def _links(asked: Asked, period: Quarter | Days) -> list[Link]:
    if isinstance(period, Quarter) or period.first_day == period.last_day:
        time = {"period": period} if isinstance(period, Quarter) else {"day": period.first_day}
        funded = {"funded": "yes", "unfunded": "no"}.get(asked.query.state)
        return [
            Link(
                "The runs behind it", address("runs", **asked.list_filters(), **time, model=asked.model, funded=funded)
            )
        ]
    is_shown = period.first_day.year >= 2000 and (min(clock.today(), period.last_day) - period.first_day).days < 400
    return (
        [Link("Use by user" if asked.query.user else "Cost", asked.cockpit("idle" if asked.query.user else "cost"))]
        if is_shown
        else []
    )
