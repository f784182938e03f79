"""A balance with its daily use and its outlook, for a whole branch of the tree at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property

import numpy as np

from budgets.balances import Balance
from budgets.models import TreeNode
from common.database import InList
from dashboards.daily_use import daily_ms
from dashboards.demand import demand_ms, past_days
from dashboards.horizon import Horizon
from dashboards.outlook import Outlook, Projection, Projections, State
from dashboards.summaries.forecast_basis import stored_basis
from engine.forecast import HISTORY_DAYS, Matrix

EARLY = timedelta(days=7)
SHORT = 0.1  # Of the budget. A smaller shortfall is within what a forecast may be off by.


@dataclass(eq=False)
class Standing:
    balance: Balance
    horizon: Horizon
    row: int  # Its row in `projections` and `quarter_ms`, which its whole branch shares.
    projections: Projections
    quarter_ms: Matrix
    children: list["Standing"] = field(default_factory=list)

    @property
    def node(self) -> TreeNode:
        return self.balance.node

    @property
    def is_project(self) -> bool:
        return self.node.kind == TreeNode.Kind.PROJECT

    @property
    def has_ended(self) -> bool:
        """It was archived or merged by the quarter's end. What it had left went elsewhere, so it did not run out."""
        return self.node.is_archived_by(self.projections.end_s)

    @property
    def pace(self) -> float | None:
        return None if self.has_ended else self.balance.pace

    @property
    def daily_use(self) -> list[float]:
        """GPU-seconds on each day of the quarter."""
        return (self.quarter_ms[self.row] / 1000).tolist()

    @cached_property
    def outlook(self) -> Outlook:
        return self.projections.outlook(self.row, self.balance)

    @property
    def projection(self) -> Projection | None:
        return None if self.has_ended else self.projections.of(self.row)

    @property
    def left_at_end(self) -> tuple[float, float] | None:
        return None if self.has_ended else self.projections.left_at_end(self.row)

    @cached_property
    def node_ids(self) -> InList:
        """Its own and all below it, for a filter."""
        return InList(balance.node.pk for balance in self.balance.walk())

    @cached_property
    def project_count(self) -> int:
        return int(self.is_project) + sum(child.project_count for child in self.children)

    @property
    def runs_out_early(self) -> bool:
        """By enough to matter. A budget that is spent as the quarter ends was well chosen."""
        if self.projections.state(self.row, self.balance) != State.RUNS_OUT or not self.outlook.runs_out:
            return False
        is_early = self.outlook.runs_out <= self.horizon.quarter.last_day - EARLY
        return is_early and -(self.outlook.left_at_end or 0) > SHORT * self.balance.budget

    @property
    def needs_attention(self) -> bool:
        state = self.projections.state(self.row, self.balance)
        return state == State.SPENT or self.runs_out_early or (state == State.UNFUNDED and self.balance.used > 0)

    def walk(self) -> Iterator["Standing"]:
        yield self
        for child in self.children:
            yield from child.walk()


def standings(roots: Sequence[Balance], horizon: Horizon) -> list[Standing]:
    if not roots:
        return []
    rows = {balance: row for row, balance in enumerate(below for root in roots for below in root.walk())}
    node_rows = {balance.node.pk: row for balance, row in rows.items()}
    days = past_days(horizon)
    past_ms, quarter_ms = np.hsplit(daily_ms(node_rows, horizon, days), [days])
    history_ms = demand_ms(past_ms, rows, horizon)
    # A project that is still spent adds no charges to its portfolio, whatever it would like to run.
    is_spent = np.array([[balance.remaining <= 0 and not balance.children] for balance in rows])
    upward_ms = np.where(is_spent, past_ms[:, -HISTORY_DAYS:], history_ms)
    widths, in_hand = stored_basis(node_rows, horizon)
    for balance, row in reversed(rows.items()):
        if balance.children:
            children = [rows[child] for child in balance.children]
            history_ms[row] = upward_ms[row] = upward_ms[row] + upward_ms[children].sum(axis=0)
            quarter_ms[row] += quarter_ms[children].sum(axis=0)
            in_hand[row] += in_hand[children].sum(axis=0)
    projections = Projections(list(rows), history_ms / 1000, widths, in_hand, horizon)

    def stand(balance: Balance) -> Standing:
        balance.elapsed = horizon.elapsed  # Pace must not fall merely because the latest jobs have not been imported.
        return Standing(balance, horizon, rows[balance], projections, quarter_ms, list(map(stand, balance.children)))

    return [stand(root) for root in roots]
