"""The short token that ties a change to the table that was shown for it.

Running jobs add usage between the preview and the confirmation, so amounts that follow usage cannot match exactly.
The token holds the other amounts as a digest, and those as one sum, which may drift by what has run in between.
"""

import re
from collections.abc import Sequence

from django.conf import settings
from django.utils.crypto import salted_hmac

from budgets.models import Segment, TreeNode
from budgets.preview.table import Change
from budgets.rates import RateCard
from common import clock
from common.database import InList
from engine.units import HOUR_S


class Confirmation:
    def __init__(self, cause: str, changes: Sequence[Change], *, ends_a_node: bool) -> None:
        """A node that ends passes on whatever it has to spare, so then the new budgets follow usage too."""
        self._cause, self._changes, self._ends_a_node = cause, changes, ends_a_node
        self._drifting = [abs(c.used_change) + (abs(c.budget_change) if ends_a_node else 0) for c in changes]

    def token(self) -> str:
        return self._signed(clock.now_s(), sum(self._drifting))

    def accepts(self, token: str) -> bool:
        if not (match := re.fullmatch(r"([0-9a-f]{1,10})-([0-9a-f]{1,20})-[0-9a-f]+", token)):
            return False
        at_s, total = int(match[1], 16), int(match[2], 16)
        drift = abs(sum(self._drifting) - total)
        return token == self._signed(at_s, total) and (not drift or drift <= self._allowance(at_s))

    def _signed(self, at_s: int, total: int) -> str:
        fixed = sorted(
            (c.period, c.path, c.budget_before, None if self._ends_a_node else _outcome(c))
            for c in self._changes
            if c.moves_time or max(abs(c.used_change), abs(c.lapsed_change)) >= HOUR_S
        )
        digest = salted_hmac("gpufolio.preview", repr((self._cause, at_s, total, fixed)), algorithm="sha256")
        return f"{at_s:x}-{total:x}-{digest.hexdigest()[:12]}"

    def _allowance(self, at_s: int) -> int:
        since_s, now_s = at_s - 2 * settings.CYCLE_S, clock.now_s()  # A live run is counted up to its last cycle.
        segments = Segment.objects.filter(funded=True, end_s__gt=since_s, start_s__lt=now_s)
        # A move lists only the portfolios that it changes, and not the projects whose usage goes along.
        if projects := {change.node_id for change in self._changes if change.kind != TreeNode.Kind.PORTFOLIO}:
            segments = segments.filter(project__in=InList(projects))
        rates, spans = RateCard(), segments.values_list("cluster", "model_id", "parts", "start_s", "end_s")
        ran_ms = sum(
            rates.gpu_ms(cluster, model, parts, max(a, since_s), min(b, now_s)) for cluster, model, parts, a, b in spans
        )
        # An idle reservation that ends with its project is charged for each second too.
        reserved = sum(self._drifting) // 100 if self._ends_a_node else 0
        return ran_ms // 1000 * max(1, sum(map(bool, self._drifting))) + reserved


def _outcome(change: Change) -> tuple[object, ...]:
    return change.budget_after, change.held_after, *sorted(change.by_source.items())
