"""Suggests moves from projects that will underspend to those that will run out."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta

from budgets.balances import Balance, balances
from budgets.commitments import committed_in
from budgets.models import Role, TreeNode
from budgets.periods import Days
from dashboards.advice.delivery import DAYS
from dashboards.delivery import deliveries
from dashboards.horizon import Horizon
from dashboards.standing import Standing, standings
from engine.units import HOUR_S
from people.models import User

SMALLEST = 0.02  # A move of less than this share of the receiver's budget is not worth a decision.
MOST = 50  # Only so many are suggested, the most urgent first.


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
    promised = committed_in(horizon.quarter)
    spare: dict[Standing, float] = {}
    short: dict[Standing, float] = {}
    for standing in (s for root in standings(roots, horizon) for s in root.walk() if s.node.pk in owned):
        # With no use there is no forecast. The project may have planned a late start, so it is left alone.
        if standing.balance.budget > 0 and standing.left_at_end:
            expected, after_heavy_use = standing.left_at_end
            if expected < 0:
                short[standing] = -expected
            else:
                spare[standing] = _ordinary(standing.balance, after_heavy_use) - promised.get(standing.node.pk, 0)
    spare = _without_undelivered(spare, horizon) if spare and short else {}
    moves: list[Move] = []
    left, givers = dict(spare), defaultdict(list)
    for giver in spare:
        for branch in _branches(giver):
            givers[branch].append(giver)
    for receiver in sorted(short, key=lambda s: (s.outlook.runs_out or horizon.day, -short[s])):
        lacking, least = short[receiver], max(1, SMALLEST * receiver.balance.budget / HOUR_S)
        for branch in _branches(receiver):
            if lacking < least * HOUR_S or len(moves) >= MOST:
                break
            asked = {move.giver for move in moves if move.receiver is receiver}
            for giver in sorted(givers[branch], key=left.__getitem__, reverse=True):
                if (gpu_hours := _rounded_down(min(lacking, left[giver]) / HOUR_S)) < least:
                    break
                if giver not in asked:
                    moves.append(Move(giver, receiver, gpu_hours, spare[giver], short[receiver]))
                    lacking -= gpu_hours * HOUR_S
                    left[giver] -= gpu_hours * HOUR_S
    return moves[:MOST]


def _ordinary(balance: Balance, left_at_end: float) -> float:
    """Only ordinary time is moved. Time for certain models may be of no use to the project, so it frees none."""
    for_models = sum(max(0, source.left) for source in balance.sources if source.model_keys)
    return min(balance.spare, left_at_end - for_models)


def _without_undelivered(spare: dict[Standing, float], horizon: Horizon) -> dict[Standing, float]:
    """A forecast goes by use, which is low too where jobs wait. So a starved project has nothing to give.

    Nor has one that was starved only lately, and any other keeps what it was owed and did not get.
    """
    so_far = deliveries(horizon.quarter)
    lately = deliveries(Days(horizon.day - timedelta(days=DAYS - 1), horizon.day))
    starved = {key for found in (so_far, lately) for key, delivery in found.items() if delivery.is_starved}
    return {
        giver: amount - (so_far[giver.node.pk].shortfall or 0)
        for giver, amount in spare.items()
        if giver.node.pk not in starved
    }


def _branches(project: Standing) -> list[str]:
    """The portfolios above it from the nearest, and last the whole site."""
    names = project.node.key.split("/")
    return ["/".join(names[:depth]) for depth in reversed(range(len(names)))]


def _rounded_down(gpu_hours: float) -> int:
    """To two figures, as a forecast deserves no more."""
    whole = max(0, int(gpu_hours))
    step: int = 10 ** max(0, len(str(whole)) - 2)
    return whole // step * step
