"""A balance with its recent use and its outlook, for a whole branch of the tree in one query."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

from django.db.models import Sum

from budgets.balances import Balance
from budgets.models import DailyUsage, TreeNode
from dashboards.horizon import Horizon
from dashboards.outlook import Outlook, State, outlook
from engine.forecast import HISTORY_DAYS


@dataclass(eq=False)
class Standing:
    balance: Balance
    horizon: Horizon
    history: Sequence[float]  # GPU-seconds on each whole day before the horizon.
    children: list["Standing"]

    @property
    def node(self) -> TreeNode:
        return self.balance.node

    @property
    def is_project(self) -> bool:
        return self.node.kind == TreeNode.Kind.PROJECT

    @cached_property
    def outlook(self) -> Outlook:
        return outlook(self.balance, self.history, self.horizon)

    @cached_property
    def project_count(self) -> int:
        return int(self.is_project) + sum(child.project_count for child in self.children)

    @property
    def needs_attention(self) -> bool:
        state = self.outlook.state
        return state in (State.SPENT, State.RUNS_OUT) or (state == State.UNFUNDED and self.balance.used > 0)

    def walk(self) -> Iterator["Standing"]:
        yield self
        for child in self.children:
            yield from child.walk()


def standings(roots: Sequence[Balance], horizon: Horizon) -> list[Standing]:
    histories = _histories([balance.node.pk for root in roots for balance in root.walk()], horizon)
    elapsed = horizon.elapsed  # Pace must not fall merely because the latest jobs have not been imported.

    def stand(balance: Balance) -> Standing:
        children = [stand(child) for child in balance.children]
        parts = filter(None, [histories.get(balance.node.pk), *(child.history for child in children)])
        history = list(map(sum, zip(*parts, strict=True))) if children else next(parts, [])
        return Standing(replace(balance, elapsed=elapsed), horizon, history, children)

    return [stand(root) for root in roots]


def _histories(node_ids: list[int], horizon: Horizon) -> dict[int, list[float]]:
    histories: dict[int, list[float]] = defaultdict(lambda: [0.0] * HISTORY_DAYS)
    if not (horizon.is_over or horizon.is_ahead):
        first_day = horizon.day - timedelta(days=HISTORY_DAYS)
        usage = DailyUsage.objects.filter(project__in=node_ids, day__gte=first_day, day__lt=horizon.day)
        for node_id, day, charged_ms in usage.values_list("project_id", "day").annotate(Sum("charged_ms")):
            histories[node_id][(day - first_day).days] = int(charged_ms) / 1000
    return histories
