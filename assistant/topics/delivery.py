"""What projects were owed and what they got, as on the delivery report."""

from typing import Any

from assistant.answer import Answer, Link
from assistant.asked import Asked
from assistant.topics.tables import Column, Group, ranked, share
from budgets.periods import Month
from budgets.quarters import Quarter
from common.errors import Refused
from common.links import address
from common.templatetags.figures import amount, hours
from dashboards.delivery import NodeDelivery, deliveries, ratio_over
from engine.units import HOUR_S

AMOUNTS = ("owed", "delivered", "shortfall", "asked")
COLUMNS = {
    "share": Column("of owed", share, "delivered ÷ owed"),
    **{name: Column(name, amount, f"GPU-hours {'short' if name == 'shortfall' else name}") for name in AMOUNTS},
    "verdict": Column("", str),
}


def delivery(asked: Asked) -> Answer:
    query, period = asked.query, asked.period_or_quarter()
    found = {key: node for key, node in deliveries(period, asked.asker.user).items() if key in asked.branch_keys}
    projects = [node for node in found.values() if node.is_project]
    if not projects or projects[0].owed is None:
        raise Refused(f"That is unknown: no record of nodes and jobs covers a project of yours {asked.when}.")
    total, figure = _figures(projects), query.figure or "share"
    lead = (
        f"{asked.whose} was owed {amount(total['owed'])} GPU-hours {asked.when}, and was delivered "
        f"{amount(total['delivered'])}: {share(total['share'])} of what was owed, and {amount(total['shortfall'])} "
        "short. "
        f"Its jobs asked for {amount(total['asked'])}."
    )
    if by := query.by or (query.state and len(projects) > 1 and "project"):
        nodes = [
            node for node in found.values() if node.node.kind == by and (by == "project" or node.node not in asked.tops)
        ]
        if query.state:
            kept = [node for node in nodes if (node.is_starved if query.state == "starved" else node.asked_little)]
            verdict = "asked and did not get" if query.state == "starved" else "asked for little"
            lead, nodes = f'{len(kept):,} of {len(nodes):,} have the verdict "{verdict}". {lead}', kept
        groups = [Group(node.path, _figures([node]) | {"verdict": str(node.verdict)}) for node in nodes]
        answer = ranked(
            asked,
            by,
            groups,
            {key: COLUMNS[key] for key in (figure, "share", "owed", "delivered", "verdict")},
            figure,
            lead,
        )
    else:
        only = found.get(asked.tops[0].pk) if len(asked.tops) == 1 else None
        answer = Answer(lines=[lead])
        if only:
            budget = f" of a budget of {hours(only.budget)}" if isinstance(period, Quarter) else ""
            answer.lines.append(f"The verdict: {only.verdict}. It was charged {hours(only.used)} GPU-hours{budget}.")
    answer.figures = {figure: total[figure]} | total
    is_listed = isinstance(period, Quarter | Month)
    answer.links = [Link("Delivery", address("delivery", period=period) if is_listed else asked.cockpit("overview"))]
    return answer


def _figures(nodes: list[NodeDelivery]) -> dict[str, Any]:
    amounts = {name: sum(getattr(node, name) or 0 for node in nodes) / HOUR_S for name in AMOUNTS}
    return {"share": ratio_over(nodes), **amounts}
