"""A cluster's runs and waits over the part of a period that its records cover. Each is read once."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from django.db.models import Q

from budgets.models import GpuModel
from common.templatetags.figures import cards
from engine.units import CARD
from scheduler_bridge.fragmentation import offers_of
from scheduler_bridge.models import Cluster, Run
from scheduler_bridge.models.jobs import ACTIVE_STATES
from scheduler_bridge.records import JobState
from scheduler_bridge.telemetry.history import Stay, stays


class Wait(NamedTuple):
    start_s: int
    end_s: int
    parts: int
    copies: int
    model_ids: tuple[int | None, ...]  # Empty: any.
    project_id: int


class Records:
    def __init__(self, cluster: Cluster, start_s: int, end_s: int) -> None:
        self.cluster, self.start_s, self.end_s = cluster, start_s, max(start_s, end_s)

    @cached_property
    def stays(self) -> list[Stay]:
        return stays(Run.objects.filter(job__cluster=self.cluster), self.start_s, self.end_s)

    def seconds(self, stretch: Stay | Wait) -> int:
        return max(0, min(self.end_s, stretch.end_s) - max(self.start_s, stretch.start_s))

    @cached_property
    def waits(self) -> list[Wait]:
        """From a job's submission to its last record, whenever it did not run. Held jobs want nothing yet."""
        ran: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for stay in self.stays:
            ran[stay.job_key].append((stay.start_s, self.end_s if stay.is_open else stay.end_s + stay.suspended_s))
        model_ids = dict(GpuModel.objects.values_list("key", "id"))
        jobs = self.cluster.jobs.filter(
            Q(state__in=ACTIVE_STATES) | Q(last_s__gt=self.start_s), submit_s__lt=self.end_s
        )
        found = []
        for key, state, since_s, last_s, parts, names, needs, project_id in jobs.values_list(
            "pk", "state", "submit_s", "last_s", "parts", "model_names", "needs", "project_id"
        ):
            needs = needs or {}
            if needs.get("held") or needs.get("awaits_dependency"):
                continue
            models = tuple(model_ids.get(name.casefold()) for name in names.split("|") if name)
            until_s = self.end_s if state == JobState.WAITING else last_s
            for start_s, end_s in (*sorted(ran.get(key, ())), (until_s, until_s)):
                if start_s > since_s:
                    found.append(Wait(since_s, start_s, parts, needs.get("copies", 1), models, project_id))
                since_s = max(since_s, end_s)
        return found

    @cached_property
    def _specs(self) -> dict[tuple[str, int], str]:
        offers = reversed(offers_of(self.cluster))
        return {(o.model.casefold(), o.request.parts * o.card_parts // CARD): o.name for o in offers}

    @cached_property
    def _only_model(self) -> str:
        names = set(self.cluster.nodes.values_list("model__name", flat=True))
        return names.pop() if len(names) == 1 else ""

    def spec_name(self, model_names: str, parts: int) -> str:
        """The standard spec of that model and size, or else a description."""
        model_names = model_names or self._only_model
        described = f"{cards(parts)} × {model_names.replace('|', ' or ') or 'any'}"
        return self._specs.get((model_names.casefold(), parts), described)
