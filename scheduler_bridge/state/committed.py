"""What the jobs that run and wait will still be charged, if each runs to its time limit."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cache

from django.db.models import F

from budgets.balances import Balance
from budgets.models import GpuModel
from budgets.quarters import Quarter
from budgets.rates import RateCard, RateStep, charge_ahead
from common import clock
from common.database import InList
from common.templatetags.figures import hours
from people.models import User
from scheduler_bridge.models import Cluster, Job, Run
from scheduler_bridge.records import JobState
from scheduler_bridge.state.offers import Offer, matching, offers_of

NEVER_S = 2**40


@dataclass(slots=True)
class Committed:
    """Weighted GPU-seconds."""

    running: int = 0
    waiting: int = 0
    unlimited: int = 0  # How many jobs have no time limit. What they will take is unknown, and in neither amount.
    running_rate: float = 0  # How much of `running` is charged in a second.
    by_model: Counter[str] = field(default_factory=Counter, compare=False)  # A project's total, by the model's key.

    @property
    def total(self) -> int:
        return self.running + self.waiting

    def __add__(self, other: "Committed") -> "Committed":
        return Committed(
            self.running + other.running,
            self.waiting + other.waiting,
            self.unlimited + other.unlimited,
            self.running_rate + other.running_rate,
        )


def committed(
    quarter: Quarter,
    project_ids: Collection[int] | None = None,
    submitter: User | None = None,
    *,
    and_later: bool = False,
) -> dict[int, Committed]:
    """By project, the part that falls in the quarter. A waiting job is taken to start now, on its dearest model.

    `and_later` adds what falls after the quarter, for when no later budget is there to pay for it.
    """
    found: dict[int, Committed] = defaultdict(Committed)
    now_s = clock.now_s()
    if quarter.end_s <= now_s:
        return found
    until_s = NEVER_S if and_later else quarter.end_s
    charges = _Charges(quarter.start_s, until_s)
    jobs, runs = Job.objects.filter(state=JobState.WAITING), Run.objects.running()
    if project_ids is not None:
        # Adding 0 keeps SQLite on the index by state. The one by project holds all of history.
        jobs = jobs.alias(key=F("project_id") + 0).filter(key__in=InList(project_ids))
        runs = runs.alias(key=F("job__project_id") + 0).filter(key__in=InList(project_ids))
    if submitter:
        jobs, runs = jobs.submitted_by(submitter), runs.filter(job__user__login=submitter)

    columns = ("job__project_id", "job__cluster_id", "job__time_limit_s", "model_names", "parts", "start_s")
    for project_id, cluster_id, limit_s, models, parts, start_s, seen_s, suspended_s, funding in runs.values_list(
        *columns, "seen_until_s", "suspended_s", "funding"
    ):
        if funding and not funding[-1][1]:
            continue
        if not limit_s:
            found[project_id].unlimited += 1
        elif (end_s := start_s + limit_s + suspended_s) > now_s:
            amount, model_key = charges.dearest(cluster_id, models, "", parts, seen_s or now_s, end_s)
            found[project_id].running += amount
            found[project_id].running_rate += amount / max(1, min(end_s, until_s) - (seen_s or now_s))
            found[project_id].by_model[model_key] += amount

    columns = ("project_id", "cluster_id", "time_limit_s", "model_names", "parts", "partition")
    for project_id, cluster_id, limit_s, models, parts, partition, needs in jobs.values_list(*columns, "needs"):
        needs = needs or {}
        if needs.get("wants_unfunded"):
            continue
        if limit_s:
            each, model_key = charges.dearest(cluster_id, models, partition, parts, now_s, now_s + limit_s)
            found[project_id].waiting += each * needs.get("copies", 1)
            found[project_id].by_model[model_key] += each * needs.get("copies", 1)
        else:
            found[project_id].unlimited += needs.get("copies", 1)
    return found


def committed_below(quarter: Quarter, roots: Iterable[Balance]) -> dict[int, Committed]:
    """By the id of each of these nodes and of all below them. A portfolio's is the sum of its projects'."""
    ordered = [balance for root in roots for balance in root.walk()]
    found = committed(quarter, [balance.node.pk for balance in ordered])
    for balance in reversed(ordered):
        found[balance.node.pk] = sum((found[child.node.pk] for child in balance.children), found[balance.node.pk])
    return found


def committed_text(committed: Committed) -> str:
    sentences = []
    if committed.total:
        sentences.append(
            f"{hours(committed.total)} GPU-hours are committed: {hours(committed.running)} to jobs that run and "
            f"{hours(committed.waiting)} to jobs that wait."
        )
    if count := committed.unlimited:
        jobs = "1 job has" if count == 1 else f"{count:,} jobs have"
        sentences.append(f"{jobs} no time limit, and may take more.")
    return " ".join(sentences)


class _Charges:
    """Thousands of jobs ask the same few questions, so each answer is kept."""

    def __init__(self, start_s: int, end_s: int) -> None:
        self._start_s, self._end_s = start_s, end_s
        self._rates, self._clusters = RateCard(), Cluster.objects.only("name").in_bulk()
        self._model_ids = dict(GpuModel.objects.values_list("key", "pk"))
        self._offers, self._steps = cache(self._offers_on), cache(self._steps_of)

    def dearest(
        self, cluster_id: int, models: str, partition: str, parts: int, start_s: int, end_s: int
    ) -> tuple[int, str]:
        """The GPU-seconds, and the key of the model."""
        span_s = max(start_s, self._start_s), min(end_s, self._end_s)
        rates = self._steps(cluster_id, models, partition)
        gpu_ms, model_key = max((charge_ahead(steps, parts, *span_s)[0], key) for key, steps in rates.items())
        return round(gpu_ms / 1000), model_key

    def _offers_on(self, cluster_id: int) -> list[Offer]:
        return offers_of(self._clusters[cluster_id])

    def _steps_of(self, cluster_id: int, models: str, partition: str) -> dict[str, list[RateStep]]:
        """The rates of each model that the job could be charged for."""
        keys = {name.casefold() for name in models.split("|") if name}
        if not keys:
            offers = self._offers(cluster_id)
            keys = {offer.model.casefold() for offer in matching(offers, (), partition.split(",")) or offers}
        name, today = self._clusters[cluster_id].name, clock.today()
        return {key: self._rates.steps_from(today, name, self._model_ids.get(key, 0)) for key in keys or [""]}
