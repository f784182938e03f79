"""What each project is owed, and what it has been delivered."""

from collections.abc import Sequence
from typing import NamedTuple

from engine.policy import Policy
from engine.snapshot import Snapshot


class ShareTotals(NamedTuple):
    owed: int
    delivered: int


def advance_shares(snapshots: Sequence[Snapshot], policy: Policy, seconds: int) -> dict[str, ShareTotals]:
    """Return each project's new totals, had the snapshots held for `seconds`. Store them for the next snapshot.

    Pass one snapshot for each cluster that shares the tree; the tree is read from the first. Start each period at zero.
    """
    raise NotImplementedError
