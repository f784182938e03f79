"""What `balance` and its API route give."""

from typing import Any

from assistant.asker import Asker
from assistant.topics.balances import balance_answer
from budgets.balances import balances
from budgets.quarters import Quarter
from engine.units import DECIMALS, HOUR_S
from scheduler_bridge.state.committed import committed_below


def balance_report(asker: Asker, name: str) -> dict[str, Any]:
    project = asker.project_called(name) if name else None
    answer = balance_answer(asker, project)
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
