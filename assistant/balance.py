"""What `balance` and its API route give."""

from typing import Any

from assistant.asker import Asker
from assistant.topics.budgets import about_a_budget
from assistant.understanding.context import Context
from assistant.understanding.intents import Intent
from assistant.understanding.names import Names, projects_by_name
from assistant.understanding.question import Question
from budgets.balances import balances
from budgets.quarters import Quarter
from common.errors import Refused
from engine.units import DECIMALS, HOUR_S
from scheduler_bridge.state.committed import committed_below


def balance_report(asker: Asker, name: str) -> dict[str, Any]:
    project = projects_by_name(asker).get(name.strip().casefold())
    if name and project is None:
        raise Refused(f'There is no project "{name[:100]}" that you can see.', field="project")
    answer = about_a_budget(Question(asker, Intent.BALANCE, Names(project=project), Context()))
    visible = balances(Quarter.current(), asker.user).values()
    tops = [balance for balance in visible if (balance.node == project if project else balance.parent is None)]
    taken = committed_below(Quarter.current(), tops)
    rows = [
        {"path": balance.path}
        | {key: round(getattr(balance, key) / HOUR_S, DECIMALS) for key in ("budget", "used", "remaining")}
        | {"committed": round(taken[balance.node.pk].total / HOUR_S, DECIMALS)}
        | {"jobs_without_limit": taken[balance.node.pk].unlimited}
        for top in tops
        for balance in top.walk()
    ]
    return {
        "period": str(Quarter.current()),
        "balances": rows,
        "answer": answer.text,
        "links": [link._asdict() for link in answer.links],
    }
