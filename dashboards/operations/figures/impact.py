"""Delivered against owed, worked out from runs and waits so that it holds for any period and for imported history."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise

from django.db.models import Sum

from budgets.balances import balances
from budgets.models import Capacity, DailyUsage, TreeNode
from budgets.quarters import Quarter
from common import clock
from dashboards.operations.scope import Scope
from engine.units import CARD

Steps = list[tuple[int, float, float]]  # When, and the change in what is asked for and in what is held.


def impact_so_far(scope: Scope, edges_s: Sequence[int]) -> list[float | None]:
    """At each edge but the first, counted from the first. Budgets span clusters and models, so all of those count."""
    steps, healthy = _steps(scope), _healthy_parts(scope, edges_s)
    quarters = [Quarter.containing(clock.moment(at_s).date()) for at_s in edges_s[:-1]]
    funding = {quarter: _funding(scope, quarter) for quarter in set(quarters)}
    owed_in_all, met_in_all = [0.0] * len(quarters), [0.0] * len(quarters)
    for project_id in steps.keys() & scope.paths.keys() if scope.project else steps:
        changes, place = sorted(steps[project_id]), 0
        asked = held = owed = delivered = 0.0
        left = {quarter: projects.get(project_id, (0, 0))[1] for quarter, projects in funding.items()}
        for index, (at_s, until_s) in enumerate(pairwise(edges_s)):
            quarter = quarters[index]
            share, due = funding[quarter].get(project_id, (0, 0))[0] * healthy[index], 0.0
            while at_s < until_s:
                while place < len(changes) and changes[place][0] <= at_s:
                    asked, held, place = asked + changes[place][1], held + changes[place][2], place + 1
                next_s = min(until_s, changes[place][0]) if place < len(changes) else until_s
                due += min(asked, share) * (next_s - at_s)
                delivered += held * (next_s - at_s)
                at_s = next_s
            due = min(due, left[quarter])
            left[quarter] -= due
            owed += due
            owed_in_all[index] += owed
            met_in_all[index] += min(owed, delivered)
    return [met / owed if owed >= 1 else None for met, owed in zip(met_in_all, owed_in_all, strict=True)]


def _steps(scope: Scope) -> dict[int, Steps]:
    def weight(model_id: int | None) -> float:
        return scope.rates.on(scope.last_day, model_id).weight_milli / 1000 if model_id else 1

    steps: dict[int, Steps] = defaultdict(list)
    for records in map(scope.records, scope.all_clusters):
        installed = set(records.cluster.nodes.values_list("model_id", flat=True))
        for stay in records.stays:
            rate = stay.parts * weight(stay.model_id)
            steps[stay.project_id] += (stay.start_s, rate, rate), (stay.end_s, -rate, -rate)
        for wait in records.waits:
            if suited := installed.intersection(wait.model_ids or installed):
                rate = wait.parts * wait.copies * min(map(weight, suited))
                steps[wait.project_id] += (wait.start_s, rate, 0), (wait.end_s, -rate, 0)
    return steps


def _healthy_parts(scope: Scope, edges_s: Sequence[int]) -> list[float]:
    """Weighted, on average over each stretch."""
    found = [0.0] * (len(edges_s) - 1)
    before: dict[tuple[str, int], float] = defaultdict(float)
    changes = Capacity.objects.filter(since_s__lt=edges_s[-1]).order_by("since_s")
    from_here = [0.0] * len(edges_s)  # What each change adds to all later stretches.
    for cluster, model_id, since_s, parts in changes.values_list("cluster", "model_id", "since_s", "healthy_parts"):
        weighted = parts * scope.rates.on(scope.last_day, model_id).weight_milli / 1000
        change, before[cluster, model_id] = weighted - before[cluster, model_id], weighted
        from_here[place := bisect_right(edges_s, since_s)] += change
        if place:
            found[place - 1] += change * (edges_s[place] - since_s) / (edges_s[place] - edges_s[place - 1])
    return [part + level for part, level in zip(found, accumulate(from_here), strict=False)]


def _funding(scope: Scope, quarter: Quarter) -> dict[int, tuple[float, float]]:
    """By project: its share of the budgets, and the weighted part-seconds that it had left when the period began."""
    budgets = {key: b.budget for key, b in balances(quarter).items() if b.node.kind == TreeNode.Kind.PROJECT}
    earlier = DailyUsage.objects.during(quarter).filter(day__lt=scope.first_day)
    spent_ms = dict(earlier.values_list("project_id").annotate(Sum("charged_ms")))
    total = sum(budgets.values())
    return {
        key: (budget / total, CARD * max(0, budget - int(spent_ms.get(key, 0)) / 1000))
        for key, budget in budgets.items()
        if budget > 0 and total > 0
    }
