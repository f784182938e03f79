"""Who pays: statements, funders' awards and members' caps."""

from decimal import Decimal

from django.urls import reverse

from assistant.answer import ITEM, Answer, Link
from assistant.asked import Asked
from assistant.money import money
from assistant.query import ME
from assistant.topics.tables import CARD_HOURS, COST, Group, ranked
from budgets.awards.report import reports_of
from budgets.balances import balances
from budgets.member_caps import member_caps as caps_by_member
from budgets.member_caps import member_uses
from budgets.models import Award
from budgets.quarters import Quarter
from budgets.statements.lines import group_of, grouped
from budgets.statements.reading import statements_of
from common.errors import Refused
from common.templatetags.figures import amount, hours
from people.models import User
from tabular.faults import counted

LISTED = 10


def statement(asked: Asked) -> Answer:
    query, period = asked.query, asked.month_or_quarter()
    statements = statements_of(period, asked.asker.user)
    lines = [line for found in statements for line in found.lines if line.subject.project_id in asked.branch_keys]
    if name := query.cost_centre.casefold():
        lines = [line for line in lines if line.subject.cost_centre.casefold() == name]
        if not lines and name not in map(str.casefold, asked.asker.cost_centres()):
            raise Refused(f'There is no cost centre "{query.cost_centre[:60]}" that you can see.')
    if query.award:
        reference = _awards(asked)[0].reference
        lines = [line for line in lines if line.award == reference]
    total, by = group_of("Total", lines).total, query.by or "cost_centre"
    cost, is_issued = _plain(total.cost), all(found.issued for found in statements)
    lead = (
        f"The {'statement' if is_issued else 'draft statement'} for "
        f"{query.cost_centre or query.award or asked.whose} {asked.when} comes to {money(cost)}, "
        f"for {amount(total.card_hours)} card-hours. It is {'issued' if is_issued else 'not yet issued'}."
    )
    groups = [
        Group(g.name, {"cost": _plain(g.total.cost), "card_hours": g.total.card_hours}) for g in grouped(lines, by)
    ]
    answer = ranked(asked, by.replace("_", " "), groups, {"cost": COST, "card_hours": CARD_HOURS}, "cost", lead)
    answer.figures = {"cost": cost, "card_hours": total.card_hours}
    answer.links = [Link("The statement", f"{reverse('statement', args=[period])}?by={by}")]
    return answer


def awards(asked: Asked) -> Answer:
    found = _awards(asked)
    lines = [] if len(found) == 1 else [f"{asked.whose} has {counted(len(found), 'award')}."]
    for report in reports_of(found[:LISTED], asked.asker.user):
        award = report.award
        funder = f" ({award.funder})" if award.funder else ""
        ending = f" At its recent pace it runs out on {report.runs_out}." if report.runs_out else ""
        lines.append(
            f"{ITEM if len(found) > 1 else ''}Award {award}{funder} has {amount(report.left)} of "
            f"{amount(report.amount)} {report.unit} left, with {amount(report.spent)} spent, across the projects that "
            f"you can see. Its last day is {award.last_day}.{ending}"
        )
    return Answer(lines=lines, links=[Link(f"Award {award}", award.get_absolute_url()) for award in found[:LISTED]])


def member_caps(asked: Asked) -> Answer:
    quarter, name = Quarter.current(), asked.query.user
    budgets = {key: balance.budget for key, balance in balances(quarter, asked.asker.user).items()}
    uses = [use for use in member_uses(quarter, budgets, _capped(asked)) if use.percent is not None]
    if name:
        named = {user for _, user in asked.users or ()}
        login = asked.asker.user if name == ME else None
        uses = [u for u in uses if (u.user_id == login.pk if login else named & {user for _, user in u.names})]
    logins = User.objects.in_bulk([use.user_id for use in uses])
    lines = [
        f"{logins[use.user_id]} may use {use.percent}% of the budget of {asked.paths[use.project_id]} in {quarter}: "
        f"{hours(use.left)} of {hours(use.cap)} GPU-hours are left, with {hours(use.used)} used."
        for use in uses[:LISTED]
    ]
    who = "You have no" if name == ME else f"{name} has no" if name else f"No member of {asked.whose} has a"
    return Answer(
        lines=lines or [f"{who} personal cap, so only the project's budget applies."], suggestions=["How much is left?"]
    )


def _capped(asked: Asked) -> list[tuple[int, int]]:
    return [member for member in caps_by_member() if member[0] in asked.branch_keys]


def _awards(asked: Asked) -> list[Award]:
    found = asked.asker.awards()
    if asked.project:
        found = found.filter(earmarks__entries__lines__node__in=asked.branch()).distinct()
    if (reference := asked.query.award) and not (found := found.filter(key=reference.casefold())):
        raise Refused(f'There is no such award "{reference[:60]}" that you can see.')
    return list(found)


def _plain(cost: Decimal | None) -> float | None:
    return None if cost is None else float(cost)
