"""The inside of a simulated cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction

from common import clock
from engine.units import MINUTE_S
from scheduler_bridge.models import Cluster, SimulatedWorld
from scheduler_bridge.records import JobState, NodeRecord

RESTART_COST_S = 5 * MINUTE_S


@dataclass(kw_only=True)
class SimulatedJob:
    id: str
    account: str
    parts: int
    submit_s: int
    remaining_s: int  # Its true length, which no reading shows.
    user: str = ""
    name: str = ""
    job_class: str = ""
    models: list[str] = field(default_factory=list)
    time_limit_s: int | None = None
    min_runtime_s: int | None = None
    priority: int = 0
    needs: dict[str, Any] = field(default_factory=dict)
    idle_after_s: int | None = None
    gives_up_at_s: int | None = None  # Its owner cancels it then, if it has never started.
    # While it runs, and in the history of ended runs.
    start_s: int | None = None
    spots: list[list[Any]] = field(default_factory=list)
    funding: list[list[Any]] = field(default_factory=list)
    takes_turns: bool = False
    stop_at_s: int | None = None
    state_at_stop: str = ""
    requeue_at_stop: bool = False
    end_s: int | None = None
    state: str = JobState.WAITING


@dataclass(kw_only=True)
class World:
    now_s: int
    nodes: dict[str, NodeRecord]
    jobs: dict[str, SimulatedJob]
    ended: list[SimulatedJob]
    next_id: int = 1

    def advance(self) -> None:
        for job in list(self.jobs.values()):
            if job.start_s is None:
                if job.gives_up_at_s is not None and job.gives_up_at_s <= self.now_s:
                    self.end(job, job.gives_up_at_s, JobState.CANCELLED)
                continue
            endings = [(job.start_s + job.remaining_s, JobState.COMPLETED, False)]
            if job.time_limit_s is not None:
                endings.append((job.start_s + job.time_limit_s, JobState.TIMEOUT, False))
            if job.stop_at_s is not None:
                endings.append((job.stop_at_s, JobState(job.state_at_stop), job.requeue_at_stop))
            at_s, state, requeue = min(endings, key=lambda ending: ending[0])
            if at_s <= self.now_s:
                self.end(job, at_s, state, requeue=requeue)

    def end(self, job: SimulatedJob, at_s: int, state: JobState, *, requeue: bool = False) -> None:
        self.ended.append(replace(job, end_s=at_s, state=state))
        if requeue and job.start_s is not None:
            job.remaining_s += RESTART_COST_S - (at_s - job.start_s)
            job.start_s = job.stop_at_s = job.gives_up_at_s = None
            job.spots, job.funding, job.state = [], [], JobState.WAITING
        else:
            del self.jobs[job.id]

    def add(self, **values: Any) -> SimulatedJob:
        values.setdefault("submit_s", self.now_s)
        job = SimulatedJob(id=str(self.next_id), **values)
        self.next_id += 1
        self.jobs[job.id] = job
        return job

    def fail(self, node: NodeRecord, cards: tuple[int, ...] = ()) -> None:
        """Kill the runs on some cards, or with none given take the whole node down."""
        if cards:
            node.degraded_cards = tuple(sorted({*node.degraded_cards, *cards}))
        else:
            node.state = "down"
        for job in list(self.jobs.values()):
            if any(name == node.name and (not cards or set(cards) & set(held)) for name, _, held in job.spots):
                self.end(job, self.now_s, JobState.NODE_FAILED, requeue=job.needs.get("requeueable", True))

    def repair(self, node: NodeRecord) -> None:
        node.state, node.degraded_cards = "up", ()


@contextmanager
def open_world(cluster: Cluster) -> Iterator[World]:
    """The world, brought up to now and locked. It is saved when the block ends."""
    with transaction.atomic():
        row, _ = SimulatedWorld.objects.select_for_update().get_or_create(cluster=cluster)
        world = World(
            now_s=clock.now_s(),
            nodes={node["name"]: NodeRecord(**node) for node in row.state.get("nodes", ())},
            jobs={job["id"]: SimulatedJob(**job) for job in row.state.get("jobs", ())},
            ended=[SimulatedJob(**job) for job in row.state.get("ended", ())],
            next_id=row.state.get("next_id", 1),
        )
        world.advance()
        yield world
        row.state = {
            "nodes": [{name: getattr(node, name) for name in node.__slots__} for node in world.nodes.values()],
            "jobs": [vars(job) for job in world.jobs.values()],
            "ended": [vars(job) for job in world.ended],
            "next_id": world.next_id,
        }
        row.save()
