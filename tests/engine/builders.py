"""Small builders that hide what a case does not depend on."""

from collections.abc import Iterable
from dataclasses import fields, replace

from engine.actions import Start
from engine.cluster import Node, Request, Spot
from engine.decision import Decision
from engine.jobs import Job, Run
from engine.simulation.scenario import Grant, Scenario, TraceJob
from engine.snapshot import Snapshot
from engine.tree import GPU_HOUR, TreeNode
from engine.units import CARD, DAY_S, HOUR_S

NOW_S = 1_790_000_000
REQUEST_FIELDS = {field.name for field in fields(Request)}


def nodes(count: int, cards: int = 8, prefix: str = "n", **extra) -> list[Node]:
    return [Node(id=f"{prefix}{index}", cards=cards, **extra) for index in range(count)]


def project(name: str, share: float = 4, used: float = 0, left: float = 10_000, **extra) -> TreeNode:
    """`share` is in cards; `used` (in the last week) and `left` are in GPU-hours."""
    amounts = {
        "entitlement": round(share * CARD),
        "recent_usage": round(used * GPU_HOUR),
        "balance": round(left * GPU_HOUR),
        "budget": 20_000 * GPU_HOUR,
    }
    return TreeNode(id=name, **amounts | extra)


def job(name: str, of: str = "alder", gpus: float = 1, submit_s: int = NOW_S - 60, **extra) -> Job:
    request = Request(parts=round(gpus * CARD), **{key: extra.pop(key) for key in REQUEST_FIELDS & extra.keys()})
    return Job(id=name, project_id=of, request=request, submit_s=submit_s, **extra)


def running(
    name: str, of: str = "birch", gpus: float = 8, on: str = "n0", hours: float = 1, funded: bool = True, **extra
) -> Run:
    """A run on the nodes named in `on`, with card indexes unknown as under Slurm."""
    started_at_s, names = NOW_S - round(hours * HOUR_S), on.split()
    idle_since_s = extra.pop("idle_since_s", None)
    return Run(
        job=job(name, of, gpus, started_at_s, **extra),
        spots=tuple(Spot(node_id, round(gpus * CARD) // len(names)) for node_id in names),
        started_at_s=started_at_s,
        funded=funded,
        idle_since_s=idle_since_s,
    )


def snapshot(hardware: Iterable[Node], *jobs: Job | Run, tree: Iterable[TreeNode] = (), **extra) -> Snapshot:
    """Unless a tree is given, alder has used nothing and birch is far over its share."""
    return Snapshot(
        now_s=NOW_S,
        nodes=tuple(hardware),
        tree=tuple(tree) or (project("alder"), project("birch", used=2_000)),
        waiting=tuple(item for item in jobs if isinstance(item, Job)),
        running=tuple(item for item in jobs if isinstance(item, Run)),
        **extra,
    )


def later(before: Snapshot, decision: Decision, seconds: int, **changes) -> Snapshot:
    return replace(before, now_s=before.now_s + seconds, memory=decision.memory, **changes)


def starts(decision: Decision) -> dict[str, Start]:
    return {action.job_id: action for action in decision.actions if isinstance(action, Start)}


def codes(decision: Decision, job_id: str) -> list[str]:
    return [reason.code for waiting in decision.queue if waiting.job_id == job_id for reason in waiting.reasons]


def trace(name: str, of: str = "alder", gpus: float = 1, at: float = 0, hours: float = 1, **extra) -> TraceJob:
    """A job submitted `at` hours into a replay."""
    idle_after_s = extra.pop("idle_after_s", None)
    return TraceJob(
        job=job(name, of, gpus, round(at * HOUR_S), **extra),
        duration_s=round(hours * HOUR_S),
        idle_after_s=idle_after_s,
    )


def grant(of: str, gpu_hours: float, from_day: float = 0, to_day: float = 30, **extra) -> Grant:
    window = {"starts_at_s": round(from_day * DAY_S), "ends_at_s": round(to_day * DAY_S)}
    return Grant(project_id=of, amount=round(gpu_hours * GPU_HOUR), **window, **extra)


def scenario(
    hardware: Iterable[Node], jobs: Iterable[TraceJob], grants: Iterable[Grant], days: float = 30, **extra
) -> Scenario:
    grants = tuple(grants)
    extra.setdefault("tree", tuple(TreeNode(id=name) for name in sorted({g.project_id for g in grants})))
    return Scenario(nodes=tuple(hardware), jobs=tuple(jobs), grants=grants, until_s=round(days * DAY_S), **extra)
