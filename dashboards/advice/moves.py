"""Suggests moves from projects that will underspend to those that will run out."""

from dataclasses import dataclass

from budgets.balances import balances
from budgets.models import Role, TreeNode
from budgets.planning.exemptions import committed
from budgets.planning.models import Exemption
from budgets.quarters import Quarter
from dashboards.horizon import Horizon
from dashboards.outlook import project
from dashboards.standing import Standing, standings
from engine.units import HOUR_S
from people.models import User

SMALLEST = 0.02  # Of the receiver's budget. Less is not worth a decision.


@dataclass(frozen=True, slots=True)
class Move:
    giver: Standing
    receiver: Standing
    gpu_hours: int
    spare: float  # What the giver would leave even with heavy use, in GPU-seconds.
    short: float  # What the receiver lacks at its expected use.


def suggest_moves(user: User, horizon: Horizon) -> list[Move]:
    """Among the user's own projects. The first to run out is served first, and from the nearest branch."""
    owned = set(TreeNode.objects.where_role(user, Role.OWNER).projects().values_list("pk", flat=True))
    roots = [balance for balance in balances(horizon.quarter, user).values() if balance.parent is None]
    promised = _promised(horizon.quarter)
    spare: dict[Standing, float] = {}
    short: dict[Standing, float] = {}
    for standing in (s for root in standings(roots, horizon) for s in root.walk() if s.node.pk in owned):
        # With no use there is no forecast. The project may have planned a late start, so it is left alone.
        if standing.balance.budget > 0 and (ahead := project(standing.balance.remaining, standing.history, horizon)):
            if ahead.expected[-1][1] < 0:
                short[standing] = -ahead.expected[-1][1]
            else:
                spare[standing] = ahead.heavy[-1][1] - promised.get(standing.node.pk, 0)
    moves, left = [], dict(spare)
    for receiver in sorted(short, key=lambda s: (s.outlook.runs_out or horizon.day, -short[s])):
        lacking = short[receiver]
        for giver in sorted(left, key=lambda s: (-_kinship(s, receiver), -left[s])):
            gpu_hours = _rounded_down(min(lacking, left[giver]) / HOUR_S)
            if gpu_hours >= max(1, SMALLEST * receiver.balance.budget / HOUR_S):
                moves.append(Move(giver, receiver, gpu_hours, spare[giver], short[receiver]))
                lacking -= gpu_hours * HOUR_S
                left[giver] -= gpu_hours * HOUR_S
    return moves


def _promised(quarter: Quarter) -> dict[int, int]:
    unsettled = Exemption.objects.filter(is_settled=False).exclude(kind=Exemption.Kind.SERVING)
    holders = TreeNode.objects.filter(pk__in=unsettled.values("project"))
    return {node.pk: committed(node, quarter) for node in holders}


def _kinship(a: Standing, b: Standing) -> int:
    ours, theirs = a.node.key.split("/"), b.node.key.split("/")
    return sum(ours[:depth] == theirs[:depth] for depth in range(1, len(ours)))


def _rounded_down(gpu_hours: float) -> int:
    """To two figures, as a forecast deserves no more."""
    whole = max(0, int(gpu_hours))
    step: int = 10 ** max(0, len(str(whole)) - 2)
    return whole // step * step
