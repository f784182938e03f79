"""The simulator's ledger: balances, recent usage, and owed against delivered."""

from collections import deque
from dataclasses import replace

from engine.scheduling.accounts import Account, Accounts
from engine.scheduling.entries import Holder
from engine.shares import owed_after
from engine.simulation.scenario import Grant, Scenario
from engine.tree import TreeNode


class Book:
    """One project. It accrues whenever its rates are about to change, so its totals are exact."""

    def __init__(self, grants: list[Grant], now_s: int) -> None:
        self.grants = sorted(grants, key=lambda grant: (grant.ends_at_s, grant.starts_at_s))
        self.left = [grant.amount for grant in self.grants]
        self.active: list[int] = []
        self.available = 0  # What the active grants held when they were last settled.
        self.unsettled = 0  # Charged since then.
        self.charging = self.delivering = 0  # Rates.
        self.charged = 0  # Ever.
        self.history: deque[int] = deque()  # `charged` at each review of the usage window.
        self.owed = self.delivered = 0
        self.accrued_to_s = now_s

    def accrue(self, account: Account, now_s: int) -> None:
        seconds, self.accrued_to_s = now_s - self.accrued_to_s, now_s
        if seconds and (account.demand or self.charging):
            self.charged += self.charging * seconds
            self.unsettled += self.charging * seconds
            self.delivered += self.delivering * seconds
            self.owed = owed_after(account, self.owed, account.demand, account.share, seconds)

    def count(self, holder: Holder, sign: int) -> None:
        if holder.funded:
            self.charging += sign * holder.rate
        if not holder.entry.shape.unfunded:
            self.delivering += sign * holder.rate

    def settle(self, now_s: int) -> None:
        """Spend from the grant that closes first, then open and close grants. An overdraft lapses with its grant."""
        for index in self.active:
            paid = self.unsettled if index == self.active[-1] else min(self.unsettled, max(0, self.left[index]))
            self.left[index] -= paid
            self.unsettled -= paid
        self.unsettled = 0
        self.active = [i for i, grant in enumerate(self.grants) if grant.starts_at_s <= now_s < grant.ends_at_s]
        self.available = sum(self.left[index] for index in self.active)


class Books:
    def __init__(self, scenario: Scenario, usage_window_s: int, now_s: int) -> None:
        self.scenario = scenario
        self.usage_window_s = usage_window_s
        self.by_id = {
            node.id: Book([grant for grant in scenario.grants if grant.project_id == node.id], now_s)
            for node in scenario.tree
        }
        self.by_id.setdefault("", Book([], now_s))  # Unassigned.
        self.review_times: deque[int] = deque()

    def review(self, accounts: Accounts, now_s: int) -> None:
        """Bring the scheduler's view of every project up to date."""
        times = self.review_times
        times.append(now_s)
        stale = 0
        while len(times) > 1 and times[1] <= now_s - self.usage_window_s:
            times.popleft()
            stale += 1
        for account in accounts.projects:
            book = self.by_id[account.id]
            book.accrue(account, now_s)
            history = book.history
            history.append(book.charged)
            for _ in range(stale):
                history.popleft()
            account.usage = book.charged - history[0]
            account.balance = book.available - book.unsettled
            account.owed, account.delivered = book.owed, book.delivered
        accounts.rerank()

    def turn_page(self, now_s: int) -> tuple[TreeNode, ...]:
        """Return the tree under the grants and the period that hold from now on. Accrue first."""
        starts = self.scenario.period_starts_s
        period_start_s = max((start_s for start_s in starts if start_s <= now_s), default=None)
        tree = []
        for node in self.scenario.tree:
            book = self.by_id[node.id]
            book.settle(now_s)
            if now_s == period_start_s:
                book.owed = book.delivered = 0
            active = [book.grants[index] for index in book.active]
            begun = (g for g in book.grants if g.starts_at_s <= now_s)
            tree.append(
                replace(
                    node,
                    entitlement=max(0, sum(g.amount // (g.ends_at_s - g.starts_at_s) for g in active)),
                    budget=max(
                        0, sum(g.amount for g in begun if period_start_s is None or g.ends_at_s > period_start_s)
                    ),
                    balance=book.available,
                    recent_usage=book.charged - book.history[0] if book.history else 0,
                    owed=book.owed,
                    delivered=book.delivered,
                )
            )
        return tuple(tree)
