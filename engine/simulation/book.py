"""One project's page of the simulator's ledger."""

from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import replace

from engine.earmarks import ORDINARY, Fund
from engine.scheduling.accounts import Account
from engine.scheduling.machines import Holder
from engine.shares import ShareMeter, ShareTotals
from engine.tree import TreeNode


class Charges:
    def __init__(self) -> None:
        self.charging = 0  # A rate.
        self.charged = 0  # Ever.
        self.history: deque[int] = deque()  # `charged` at each review of the usage window.
        self.recent_usage = 0  # As of the last review.


class Book(Charges):
    """It accrues whenever its rates are about to change, so its totals are exact."""

    def __init__(self, now_s: int) -> None:
        super().__init__()
        self.spendable = 0  # Granted for this period, in windows that have opened.
        self.spent = 0  # Of that.
        self.meter = ShareMeter()  # Of this period.
        self.earlier = ShareTotals(0, 0)  # Of the periods before.
        self.accrued_to_s = now_s

    @property
    def balance(self) -> int:
        return self.spendable - self.spent

    @property
    def charges(self) -> list[Charges]:
        """All of which recent usage is kept."""
        return [self]

    @property
    def totals(self) -> ShareTotals:
        return self.earlier.plus(self.meter.totals)

    def open(self, left: Mapping[Fund, int]) -> None:
        """Take what its funds have left, once the grants have changed."""
        self.spendable = left.get(ORDINARY, 0) + self.spent

    def accrue(self, account: Account, now_s: int) -> None:
        seconds, self.accrued_to_s = now_s - self.accrued_to_s, now_s
        if seconds and (account.demand or self.charging):
            self.charged += self.charging * seconds
            self.spent += self.charging * seconds
            self.meter.advance((account,), seconds)

    def count(self, holder: Holder, sign: int) -> None:
        if holder.funded:
            self.charge(holder, sign)
        self.meter.count(holder, sign)

    def charge(self, holder: Holder, sign: int) -> None:
        self.charging += sign * holder.rate

    def start_period(self, lapsing: Mapping[Fund, int], lasting: Mapping[Fund, int]) -> None:
        """What is left lapses, and so does an overdraft. Only a grant whose window is still open keeps its charges."""
        self.spent = max(0, min(self.spent - lapsing.get(ORDINARY, 0), lasting.get(ORDINARY, 0)))
        self.earlier = self.totals
        self.meter.restart()

    def update(self, account: Account) -> None:
        """Bring the scheduler's view of the project up to date."""
        account.usage, account.balance = self.recent_usage, self.balance
        account.owed, account.delivered = self.meter.owed, self.meter.delivered

    def described(self, node: TreeNode, named: Collection[str]) -> TreeNode:
        """The node with its balance and totals. `named` are the models that grants name now."""
        owed, delivered = self.meter.totals
        return replace(node, balance=self.balance, recent_usage=self.recent_usage, owed=owed, delivered=delivered)
