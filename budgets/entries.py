"""The one place that writes to the ledger."""

from dataclasses import dataclass
from datetime import date
from functools import cache

from budgets.frozen import require_open
from budgets.models import Earmark, Entry, Line, TreeNode
from budgets.quarters import Quarter
from common.database import BATCH, insert_rows
from common.errors import Conflict
from engine.units import DECIMALS, HOUR_S
from people.events.models import Topic
from people.events.publishing import News, publish
from people.models import User

Window = tuple[date, date]


@dataclass(frozen=True, slots=True, kw_only=True)
class Movement:
    kind: Entry.Kind
    quarter: Quarter
    source: TreeNode | None  # None is the site's supply, here and as the target.
    target: TreeNode | None
    gpu_seconds: int
    window: Window | None = None
    earmark: Earmark | None = None  # It holds on both sides, so no entry can lift it.
    split: int | None = None


class NewEntries:
    """Entries that are checked one by one and written together.

    For a caller that holds the lock, and has checked rights and amounts.
    """

    def __init__(self, actor: User | None) -> None:
        self._actor = actor
        self._require_open = cache(require_open)
        self._added: list[tuple[Entry, Movement]] = []

    def add(self, movement: Movement, *, reason: str, key: str | None = None, is_stopgap: bool = False) -> Entry:
        self._require_open(movement.quarter)
        is_correction = movement.kind in (Entry.Kind.ADJUSTMENT, Entry.Kind.REFUND)
        if movement.target and movement.target.archived_s and not is_correction:
            raise Conflict(f"{movement.target} is archived. Restore it first, or leave it out.", code="archived")
        first_day, last_day = movement.window or (None, None)
        entry = Entry(
            kind=movement.kind,
            period=str(movement.quarter),
            actor=self._actor,
            reason=reason,
            first_day=first_day,
            last_day=last_day,
            earmark=movement.earmark,
            split=movement.split,
            idempotency_key=key,
            is_stopgap=is_stopgap,
        )
        self._added.append((entry, movement))
        return entry

    def write(self) -> None:
        added, self._added = self._added, []
        Entry.objects.bulk_create([entry for entry, _ in added], batch_size=BATCH)
        lines = (
            (entry.pk, node and node.pk, sign * movement.gpu_seconds)
            for entry, movement in added
            for node, sign in ((movement.source, -1), (movement.target, 1))
        )
        insert_rows(Line, ("entry_id", "node_id", "gpu_seconds"), lines)
        if added:
            publish(Topic.LEDGER, (_news(entry, movement) for entry, movement in added))


def _news(entry: Entry, movement: Movement) -> News:
    data = {
        "id": entry.pk,
        "kind": entry.kind,
        "period": entry.period,
        "source": movement.source and movement.source.path,
        "target": movement.target and movement.target.path,
        "gpu_hours": round(movement.gpu_seconds / HOUR_S, DECIMALS),
        "reason": entry.reason,
        "actor": entry.actor and entry.actor.username,
    }
    return News("entry", data)


def write_entry(
    movement: Movement, *, actor: User | None, reason: str, key: str | None = None, is_stopgap: bool = False
) -> Entry:
    """`NewEntries` for one."""
    entries = NewEntries(actor)
    entry = entries.add(movement, reason=reason, key=key, is_stopgap=is_stopgap)
    entries.write()
    return entry


def shift(
    kind: Entry.Kind,
    quarter: Quarter,
    source: TreeNode | None,
    target: TreeNode | None,
    gpu_seconds: int,
    earmark: Earmark | None = None,
) -> Movement:
    """A movement whose amount may be below zero, which turns it round."""
    if gpu_seconds < 0:
        source, target = target, source
    return Movement(
        kind=kind, quarter=quarter, source=source, target=target, gpu_seconds=abs(gpu_seconds), earmark=earmark
    )
