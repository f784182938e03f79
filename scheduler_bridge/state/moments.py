"""A cluster at any past second: what was free, what ran, and why each other job waited."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import NamedTuple

from django.db.models import Min
from django.utils.timezone import get_default_timezone

from budgets.models.hardware import UNKNOWN_MODEL
from budgets.rates import RateCard
from common import clock
from common.errors import Refused
from common.templatetags.figures import cards, when
from engine.cluster import Spot
from engine.hindsight import Explained, explain_queue
from engine.reasons import Reason, ReasonCode
from engine.snapshot import Snapshot
from people.models import User
from scheduler_bridge.models import Cluster, Job, Run
from scheduler_bridge.spans import known_span
from scheduler_bridge.state.hardware import EngineCluster
from scheduler_bridge.state.past import PastCluster
from scheduler_bridge.state.policy import policy_of
from scheduler_bridge.state.reason_wording import reason_text
from scheduler_bridge.state.snapshots import snapshot_from
from scheduler_bridge.state.spots import Seating, spots_of
from scheduler_bridge.state.standing import past_budget_tree
from scheduler_bridge.state.turns import in_turn
from tabular.dates import parse_datetime
from tabular.times import unix_seconds


class PastWait(NamedTuple):
    job: Job
    since_s: int  # Its submission, or when it was last requeued.
    place: int
    reasons: tuple[Reason, ...]  # The deciding one first. Empty where none is known.
    recorded_s: int | None  # When the control loop came to that reason. None where the engine is asked now.
    behind: Job | None  # The job at the head of the line that held it up.
    text: str

    @property
    def code(self) -> str:
        return str(self.reasons[0].code) if self.reasons else "unknown"

    @property
    def source(self) -> str | None:
        return "recorded" if self.recorded_s is not None else "engine" if self.reasons else None


def past_time_s(text: str) -> int:
    """A time as a person types it, in the site's zone unless it names another."""
    try:
        at_s = int(unix_seconds(parse_datetime(text), get_default_timezone()))
    except ValueError as error:
        raise Refused(str(error), field="at") from error
    if at_s > clock.now_s():
        raise Refused(f"{when(at_s)} has not come yet. Choose a time in the past.", field="at")
    return at_s


class Moment:
    """It knows every job: a caller shows only those that its user may see. Use it within `consistent_read`."""

    def __init__(self, cluster: Cluster, at_s: int) -> None:
        self.cluster, self.at_s = cluster, at_s
        with in_turn(cluster):
            self.past = PastCluster(cluster, at_s)
        self._span = known_span(cluster)
        self._groups = [group for node in self.past.nodes for group in node.groups]
        self._free = {group.key: group.healthy_parts for group in self._groups}
        self._rooms: dict[str, list[str]] = {}
        self.unplaced_parts = 0  # Held on nodes that the records do not name, or that are not known.
        seating, unplaced = Seating(self.past.nodes), {}
        for run in self.past.runs:
            spots = [spot for spot in seating.seat(spots_of(run), run.holdings) if spot.node_id in self._free]
            for spot in spots:
                self._free[spot.node_id] = max(0, self._free[spot.node_id] - spot.parts)
            if sum(spot.parts for spot in spots) < run.parts:
                unplaced[run.pk] = spots
        self._packed = [self._pack(run, unplaced[run.pk]) if run.pk in unplaced else run for run in self.past.runs]

    def _pack(self, run: Run, spots: list[Spot]) -> Run:
        """A copy with the rest of its cards packed tightly, so that no fragmentation is claimed without evidence."""
        left, rooms = run.parts - sum(spot.parts for spot in spots), self._rooms_for(run.model_names)
        self.unplaced_parts += left
        while left and rooms:
            if taken := min(left, self._free[rooms[-1]]):
                spots.append(Spot(rooms[-1], taken))
                self._free[rooms[-1]] -= taken
                left -= taken
            else:
                rooms.pop()
        packed = copy(run)
        packed.nodes, packed.spots = "", [list(spot) for spot in spots]
        return packed

    def _rooms_for(self, model_names: str) -> list[str]:
        """The nodes of these models, the fullest last. A run that names no model may have been on any."""
        if model_names not in self._rooms:
            names = set(model_names.casefold().split("|")) - {"", UNKNOWN_MODEL}
            keys = [group.key for group in self._groups if not names or group.model.casefold() in names]
            self._rooms[model_names] = sorted(keys, key=lambda key: -self._free[key])
        return self._rooms[model_names]

    def jobs_seen_by(self, user: User | None) -> dict[int, Job]:
        """Of those that ran or waited, by key. With no user it is the server's command line, which sees all."""
        jobs = self.past.jobs
        if user is None or user.sees_everything:
            return jobs
        return {key: jobs[key] for key in Job.objects.visible_among(jobs, user).values_list("pk", flat=True)}

    @cached_property
    def is_covered(self) -> bool:
        """Whether the records tell what ran then. Outside them, an empty cluster proves nothing."""
        if self._span is None:
            return False
        first_s = self.cluster.jobs.aggregate(first=Min("submit_s", default=self._span[0]))["first"]
        return first_s <= self.at_s <= self._span[1] + (self.cluster.max_age_s if self.cluster.backend else 0)

    def held_parts(self, model: str = "") -> int | None:
        runs = (run for run in self.past.runs if not model or model.casefold() in run.model_names.casefold().split("|"))
        return sum(run.parts for run in runs) if self.is_covered else None

    def free_parts(self, model: str = "") -> int | None:
        """Healthy and unheld."""
        if not (self.is_covered and self._groups):
            return None
        return sum(self._free[group.key] for group in self._groups if model in ("", group.model))

    def installed_parts(self) -> int | None:
        return sum(group.installed_parts for group in self._groups) if self._groups else None

    @cached_property
    def snapshot(self) -> Snapshot:
        """As the control loop made it then, without its reservations, its count of owed and its mix of shapes.

        The first two have no history, and the mix only chooses among places.
        """
        rates, past = RateCard(), self.past
        site = EngineCluster(self.cluster, rates, self.at_s, past.nodes)
        tree = past_budget_tree(self.at_s, policy_of(self.cluster).usage_window_s, rates)
        return snapshot_from(site, past.jobs, self._packed, tree, self.at_s)

    @cached_property
    def waits(self) -> list[PastWait]:
        """First in line first."""
        past, found = self.past, []
        jobs = sorted((past.jobs[key] for key in past.waiting_since_s), key=lambda job: job.submit_s)
        explained = {each.job_id: each for each in self._explained()} if jobs else {}
        places, by_id = {job_id: place for place, job_id in enumerate(explained)}, {job.job_id: job for job in jobs}
        for place, job in enumerate(sorted(jobs, key=lambda job: places.get(job.job_id, len(places))), 1):
            reasons: tuple[Reason, ...] = ()
            recorded_s = behind = None
            if logged := past.logged.get(job.pk):
                reasons, recorded_s = (Reason(code=ReasonCode(logged.code), text=logged.text),), logged.since_s
            elif each := explained.get(job.job_id):
                reasons, behind = each.reasons, by_id.get(each.behind or "")
            text = reason_text(reasons[0]) if reasons else self._no_reason(job.job_id in explained)
            found.append(PastWait(job, past.waiting_since_s[job.pk], place, reasons, recorded_s, behind, text))
        return found

    def _explained(self) -> list[Explained]:
        if self.free_parts() is None:
            return []
        with in_turn(self.cluster, len(self.past.jobs)):
            return explain_queue(self.snapshot, policy_of(self.cluster), by_policy=bool(self.cluster.backend))

    def _no_reason(self, was_tried: bool) -> str:
        if was_tried:
            return "It fits on the free cards, and the records do not say why it waited."
        return "What was free is not known, so no reason can be worked out."

    def caveats(self) -> Iterator[str]:
        """What is unknown of it."""
        if self._span is None:
            yield f"No job of {self.cluster} is on record, so what ran there is unknown."
        elif not self.is_covered:
            reach = f"{when(self._span[0])} to {when(self._span[1])}"
            yield f"The records of {self.cluster} reach from {reach}, so what ran there at this time is unknown."
        elif not self.past.nodes:
            yield f"The nodes of {self.cluster} are not known, so its free cards are unknown, and why jobs waited."
        elif self.unplaced_parts:
            yield (
                f"On {self.cluster}, runs held {cards(self.unplaced_parts)} cards on nodes that their records do not "
                "name, or that are not known. So it is unknown which cards were free, and in what shapes."
            )
        if self._span and self.is_covered and self.at_s < self._span[0]:
            yield f"Jobs that ended on {self.cluster} before {when(self._span[0])} may be missing from its records."
