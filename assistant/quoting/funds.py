"""What a project has to pay with, beside what already runs and waits."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import date, timedelta
from functools import cached_property
from itertools import pairwise

import numpy as np

from assistant.quoting.options import Option
from budgets.balances import Balance, balance_of
from budgets.member_caps import member_uses
from budgets.models import TreeNode
from budgets.quarters import Quarter
from common import clock
from common.templatetags.figures import hours
from dashboards.horizon import Horizon
from dashboards.standing import Standing, standings
from engine.grants import Grant
from engine.units import CARD
from people.models import User
from scheduler_bridge.state.committed import Committed, committed
from scheduler_bridge.state.ledger import grants_in
from scheduler_bridge.state.wallet import Wallet

FOR_EVER_S = 2**62


class Funds:
    """Amounts are weighted GPU-seconds."""

    def __init__(self, project: TreeNode, user: User | None) -> None:
        self.project, self.quarter = project, Quarter.current()
        self.balance = self._balance(self.quarter)
        self.committed = self._committed(self.quarter)
        self._user = user

    @property
    def available(self) -> int:
        return self.balance.remaining - self.committed.total

    @property
    def is_next_quarter_funded(self) -> bool:
        return self._next_balance.budget > 0

    @property
    def committed_later(self) -> int:
        """What its jobs may take after the quarter, while this quarter's budget has to answer for it."""
        return self._held.total - self.committed.total

    def shortfall(self, options: Sequence[Option]) -> str:
        """Why these cannot all be paid for, or nothing.

        What runs past the quarter's end is held against the next quarter's budget. Until there is one, it is held
        against this quarter's, so that nothing is affordable merely because it takes long.
        """
        end_s = self.quarter.end_s
        is_split = any(option.end_s > end_s for option in options) and self.is_next_quarter_funded
        need = sum(option.gpu_seconds(0, end_s if is_split else FOR_EVER_S) for option in options)
        if short := self._unpaid(self.quarter, options, 0, end_s if is_split else FOR_EVER_S):
            models = " and ".join(dict.fromkeys(option.offer.model for option in options))
            of = f" of what it may spend on {models}" if self.balance.sources and models else ""
            return f"it is {hours(short)} GPU-hours short{of} in {self.quarter}"
        done_s = max(option.end_s for option in options)
        locked = sum(grant.amount for grant in self._grants if grant.starts_at_s > done_s) // CARD
        if need and locked > 0 and need > self.available - self.committed_later - locked:
            return f"{hours(locked)} of its GPU-hours are granted for later days"
        if need and self._own_left is not None and need > self._own_left:
            return f"your own cap in the project leaves you {hours(max(0, self._own_left))} GPU-hours"
        if is_split and (short := self._unpaid(self.quarter.plus(1), options, end_s, FOR_EVER_S)):
            return f"it is {hours(short)} GPU-hours short in {self.quarter.plus(1)}"
        return ""

    def _unpaid(self, quarter: Quarter, options: Sequence[Option], since_s: int, until_s: int) -> int:
        """Of what they take between two moments. An award pays only on its own days, so this goes day by day."""
        is_now = quarter == self.quarter
        balance, taken = (self.balance, self._held) if is_now else (self._next_balance, self._next_committed)
        first_day = max(clock.today(), quarter.first_day)
        wallet, unpaid = Wallet(balance, taken, first_day), 0.0
        last_day = clock.moment(min(quarter.end_s - 1, max(option.end_s for option in options))).date()
        later_days = max(0, (last_day - first_day).days) if balance.sources else 0
        days = [first_day + timedelta(days=count) for count in range(later_days + 1)]
        edges_s = [since_s, *map(clock.midnight_s, days[1:]), until_s]
        for day, span_s in zip(days, pairwise(edges_s), strict=True):
            unpaid += sum(wallet.spend(o.offer.model.casefold(), day, o.gpu_seconds(*span_s)) for o in options)
        return round(unpaid)

    @cached_property
    def standing(self) -> Standing:
        return standings([self.balance], Horizon.of(self.quarter))[0]

    def runs_out(self, options: Sequence[Option]) -> date | None:
        """By the budget page's forecast, with these charged on top as they run. None is after the quarter.

        With no recent use to forecast from, only what is committed is spent beside them.
        """
        now_s, end_s = clock.now_s(), self.quarter.end_s
        ahead = self.standing.projection
        path_s, path = zip(*(ahead.expected if ahead else [(now_s, self.available)]), strict=True)

        def is_overdrawn(at_s: int) -> bool:
            return bool(np.interp(at_s, path_s, path) < sum(option.gpu_seconds(0, at_s) for option in options))

        first_s = bisect_left(range(end_s), True, now_s, key=is_overdrawn)
        return clock.moment(first_s).date() if first_s < end_s else None

    @cached_property
    def _held(self) -> Committed:
        """Like the work that is quoted, what runs and waits counts in full until the next quarter has a budget."""
        return self.committed if self.is_next_quarter_funded else self._committed(self.quarter, and_later=True)

    @cached_property
    def _next_balance(self) -> Balance:
        return self._balance(self.quarter.plus(1))

    @cached_property
    def _next_committed(self) -> Committed:
        return self._committed(self.quarter.plus(1))

    @cached_property
    def _grants(self) -> list[Grant]:
        return [grant for grant in grants_in(self.quarter) if grant.project_id == str(self.project.pk)]

    @cached_property
    def _own_left(self) -> int | None:
        """Of the asker's cap as a member, if they have one."""
        uses = member_uses(self.quarter, {self.project.pk: self.balance.budget}) if self._user else ()
        for use in uses:
            if self._user and (use.project_id, use.user_id) == (self.project.pk, self._user.pk):
                own = self._committed(self.quarter, self._user, and_later=not self.is_next_quarter_funded)
                return use.left - own.total
        return None

    def _balance(self, quarter: Quarter) -> Balance:
        return balance_of(self.project, quarter) or Balance(node=self.project)

    def _committed(self, quarter: Quarter, user: User | None = None, *, and_later: bool = False) -> Committed:
        return committed(quarter, [self.project.pk], user, and_later=and_later)[self.project.pk]
