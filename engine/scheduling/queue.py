"""The waiting jobs that could start, filed by project and shape."""

from bisect import bisect_left, insort
from typing import TypeVar

from engine.scheduling.accounts import Account
from engine.scheduling.entries import Entry, by_key
from engine.scheduling.hardware import CardIndex
from engine.scheduling.machines import FREE
from engine.scheduling.shapes import Shape

Key = TypeVar("Key")


class Queue:
    def __init__(self, *, by_model: bool) -> None:
        self._by_model = by_model  # Whether a job with options waits in the line of each.
        self.accounts_by_shape: dict[Shape, set[Account]] = {}
        self.by_account: dict[Account, dict[Shape, list[Entry]]] = {}  # Only projects with waiting jobs.
        self.holds: dict[int, int] = {}  # How many jobs have each `hold_s`.
        self._heads: list[Entry] | None = None  # Kept for `oldest` until the first job of some list changes.
        self.express: dict[object, list[Entry]] = {}  # Lane, serving and flagship jobs. Only the first of a list runs.

    def of(self, account: Account) -> dict[Shape, list[Entry]]:
        return self.by_account.get(account, {})

    def add(self, entry: Entry) -> None:
        self.holds[entry.hold_s] = self.holds.get(entry.hold_s, 0) + 1
        if express := _express_key(entry):
            insort(self.express.setdefault(express, []), entry, key=by_key)
        if entry.serving_cap:
            return  # A lane or flagship job also waits its ordinary turn; serving runs only under its cap.
        for filed in (self._by_model and entry.options) or (entry,):
            self._file(filed)

    def _file(self, entry: Entry) -> None:
        account, shape = entry.account, entry.shape
        queues = self.by_account.setdefault(account, {})
        if shape in queues:
            insort(queues[shape], entry, key=by_key)
        else:
            queues[shape] = [entry]
            self.accounts_by_shape.setdefault(shape, set()).add(account)
        if queues[shape][0] is entry:
            self._heads = None

    def remove(self, entry: Entry) -> None:
        self.holds[entry.hold_s] -= 1
        if not self.holds[entry.hold_s]:
            del self.holds[entry.hold_s]
        if express := _express_key(entry):
            _remove(self.express, express, entry)
        self._heads = None
        if not entry.serving_cap:
            for filed in (self._by_model and entry.options) or (entry,):
                self._unfile(filed)

    def _unfile(self, entry: Entry) -> None:
        account, shape = entry.account, entry.shape
        if not _remove(self.by_account[account], shape, entry):
            return
        self.accounts_by_shape[shape].remove(account)
        if not self.accounts_by_shape[shape]:
            del self.accounts_by_shape[shape]
        if not self.by_account[account]:
            del self.by_account[account]

    def oldest(self, allowed: int) -> Entry | None:
        """The first job that could use one of these machines, and that no cap holds back."""
        if self._heads is None:
            self._heads = sorted(
                [queue[0] for queues in self.by_account.values() for queue in queues.values()], key=by_key
            )
        return next((e for e in self._heads if e.shape.mask & allowed and e.account.within_cap(e.shape.parts)), None)

    def that_may_fit(
        self, hardware: CardIndex, level: int, allowed: int, keep_reserve: bool = False
    ) -> tuple[set[Shape], set[Account]]:
        """The shapes that pass the quick test, and the projects that wait with one."""
        shapes: set[Shape] = set()
        accounts: set[Account] = set()
        if (hardware.at_least[level][1] | hardware.sliced) & allowed:
            for shape, waiting in self.accounts_by_shape.items():
                if hardware.may_fit(shape, level, allowed) and (
                    not keep_reserve
                    or shape.mask & hardware.outside_reserve(shape)
                    or hardware.may_fit(shape, FREE, allowed)
                ):
                    shapes.add(shape)
                    accounts |= waiting
        return shapes, accounts


def _express_key(entry: Entry) -> object:
    if entry.serving_cap:
        return entry.account, entry.shape
    return entry.job.id if entry.flagship else entry.lane


def _remove(lists: dict[Key, list[Entry]], key: Key, entry: Entry) -> bool:
    """Return whether that emptied the list."""
    entries = lists[key]
    del entries[0 if entries[0] is entry else bisect_left(entries, entry.key, key=by_key)]
    if not entries:
        del lists[key]
    return not entries
