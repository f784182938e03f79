"""Projects in the order of the queue, kept in order while their jobs start."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from engine.scheduling.accounts import Account
from engine.scheduling.entries import by_line


class Line:
    """A start changes ranks only along its project's path, so each branch at the top of the tree is sorted apart."""

    def __init__(self, accounts: Iterable[Account]) -> None:
        branches = defaultdict(list)
        for account in accounts:
            branches[account.path[0]].append(account)
        self._branches = list(branches.values())  # By their first projects.
        self.sort()

    def first(self) -> Account | None:
        return self._branches[0][0] if self._branches else None

    def drop_first(self) -> None:
        branch = self._branches.pop(0)
        if len(branch) > 1:
            insort(self._branches, branch[1:], key=_head)

    def move_first(self) -> None:
        """Call when only the first project's holdings have changed."""
        branch = self._branches.pop(0)
        branch.sort(key=by_line)
        insort(self._branches, branch, key=_head)

    def sort(self) -> None:
        for branch in self._branches:
            branch.sort(key=by_line)
        self._branches.sort(key=_head)


def _head(branch: list[Account]) -> list[Any]:
    return branch[0].line
