"""Tells a project's leads and funders how its budget stands."""

from collections import defaultdict

from django.conf import settings

from budgets.balances import Balance, balances
from budgets.models import Membership, Role
from budgets.quarters import Quarter
from common.templatetags.figures import hours
from dashboards.horizon import Horizon
from dashboards.outlook import State
from dashboards.standing import Standing, standings
from engine.units import DECIMALS, HOUR_S
from people.events.models import Topic
from people.events.publishing import News, publish
from people.models import Notice, User
from people.notices import notify

SETTLED = 0.08  # Until this much of the quarter has passed, a forecast rests on the last quarter's pace.


def warn_of_budgets() -> None:
    """Each threshold, and an early run-out, once for each project and quarter."""
    quarter = Quarter.current()
    people = _by_node(Role.OWNER, Role.LEAD)
    told = set(Notice.objects.filter(kind="threshold", at_s__gte=quarter.start_s).values_list("user_id", "key"))
    news = []
    for standing in _standings(quarter):
        if standing.is_project and standing.balance.budget > 0 and (warning := _warning(standing)):
            key, url = f"{warning[0]}:{quarter}:{standing.node.pk}", standing.node.get_absolute_url()
            users = [*people[standing.node.pk], *_nearest_above(standing.balance, people)]
            if new := [user for user in users if (user.pk, key) not in told]:
                notify(new, key=key, kind="threshold", text=warning[1], url=url)
            news.append(_news(standing, *warning, key=key))
        if standing.is_project and standing.balance.remaining > 0:
            _warn_of_spent_models(standing.balance, quarter, people[standing.node.pk])
    publish(Topic.BUDGET, news)


def _warn_of_spent_models(balance: Balance, quarter: Quarter, leads: list[User]) -> None:
    """Time for other models can hide that none is left for the cards in use."""
    for source in balance.sources:
        if source.used and source.model_keys and not any(map(balance.left_for, source.model_keys)):
            models = " or ".join(source.earmark.model_names)
            text = f"{balance.path} has no time left for {models}. The rest of its budget is for other models."
            key = f"spent-models:{quarter}:{balance.node.pk}:{source.earmark.pk}"
            notify(leads, key=key, kind="threshold", text=text, url=balance.node.get_absolute_url())


def _news(standing: Standing, cause: str, text: str, key: str) -> News:
    balance = standing.balance
    data = {"project": balance.path, "period": str(standing.horizon.quarter), "runs_out": standing.outlook.runs_out}
    amounts = {name: round(getattr(balance, name) / HOUR_S, DECIMALS) for name in ("budget", "used", "remaining")}
    name = {"spent": "spent", "run-out": "running_out"}.get(cause, "threshold")
    return News(name, data | amounts | {"text": text}, once=key)


def digest_lines() -> dict[int, list[str]]:
    people = _by_node(*Role)
    lines: dict[int, list[str]] = defaultdict(list)
    for standing in _standings(Quarter.current()):
        balance, outlook = standing.balance, standing.outlook
        if balance.budget > 0:
            line = f"{balance.path}: {hours(balance.remaining)} of {hours(balance.budget)} GPU-hours left"
            line += f", runs out {outlook.runs_out.day} {outlook.runs_out:%b}" if outlook.runs_out else ""
            above = people[balance.parent.node.pk] if balance.parent else []
            for user in {*people[standing.node.pk], *above}:
                lines[user.pk].append(line)
    return lines


def _warning(standing: Standing) -> tuple[str, str] | None:
    """Only the gravest, so that a project which jumps past two thresholds causes one notice."""
    balance, horizon, runs_out = standing.balance, standing.horizon, standing.outlook.runs_out
    if standing.outlook.state == State.SPENT:
        fate = "wait until it is funded" if balance.node.when_spent == "stop" else "run unfunded, and can be preempted"
        return "spent", f"{balance.path} has spent its {hours(balance.budget)} GPU-hours. Its jobs now {fate}."
    left = f"{hours(balance.remaining)} GPU-hours are left"
    if passed := [percent for percent in settings.THRESHOLDS if balance.used * 100 >= balance.budget * percent]:
        until = f", until about {runs_out.day} {runs_out:%b}" if runs_out else ""
        return f"used-{max(passed)}", f"{balance.path} has used {max(passed)}% of its budget. {left}{until}."
    if runs_out and standing.runs_out_early and horizon.elapsed >= SETTLED:
        return "run-out", f"{balance.path} is on course to run out on {runs_out.day} {runs_out:%b}. {left}."
    return None


def _standings(quarter: Quarter) -> list[Standing]:
    roots = [balance for balance in balances(quarter).values() if balance.parent is None]
    return [s for root in standings(roots, Horizon.of(quarter)) for s in root.walk() if not s.node.archived_s]


def _by_node(*roles: Role) -> dict[int, list[User]]:
    people = defaultdict(list)
    for held in Membership.objects.filter(role__in=roles, user__is_active=True).select_related("user"):
        people[held.node_id].append(held.user)
    return people


def _nearest_above(balance: Balance, people: dict[int, list[User]]) -> list[User]:
    above = balance.parent
    while above and not people[above.node.pk]:
        above = above.parent
    return people[above.node.pk] if above else []
