"""A repack on Slurm: a reservation holds its nodes, and each job is tied to its place when its turn comes.

The reservation ends by itself, and is FLEX, so a job that outlives it or the portal runs on.
"""

from collections.abc import Iterator

from engine.actions import Cause
from engine.repacking.steering import Orders
from engine.units import HOUR_S
from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.slurm.facts import Site
from scheduler_bridge.backends.slurm.kinds import Kind
from scheduler_bridge.backends.slurm.notes import Notes
from scheduler_bridge.backends.slurm.planning.context import Context, machines
from scheduler_bridge.backends.slurm.planning.stops import warning
from scheduler_bridge.backends.wording import cause_text

HOLD_S = HOUR_S  # It is renewed at half of this.


def repack_changes(context: Context) -> Iterator[Change]:
    orders, notes, jobs = context.repack, context.notes, context.site.jobs
    if orders is None:
        yield from undoing_changes(context.site, notes, "The repack has ended.")
        return
    reason, nodes = cause_text(Cause.REPACK), sorted(machines(orders.held_nodes))
    is_held = notes.repack_nodes == nodes and notes.repack_until_s > context.now_s
    if not is_held or notes.repack_until_s < context.now_s + HOLD_S // 2:
        data = {
            "cause": Cause.REPACK,
            "nodes": nodes,
            "users": sorted({jobs[key].user for key in orders.places if key in jobs}),
            "until_s": context.now_s + HOLD_S,
            "obstacle": "" if is_held else _outside_pilot(context, nodes) or _obstacle(context, orders),
        }
        yield Change(kind=Kind.HOLD_NODES, text=f"Reserve {', '.join(nodes)} for a repack", reason=reason, data=data)
    if not is_held:  # No job is stopped until the hold has been read back.
        return
    for stop in orders.stops:
        if (job := jobs.get(stop.job_id)) and job.runs:
            yield warning(context, stop, job)
    for start in orders.starts:
        place = sorted(machines(spot.node_id for spot in start.spots))
        if (job := jobs.get(start.job_id)) and job.waits and sorted(job.required_nodes) != place:
            text, data = f"Send job {job.id} to {', '.join(place)}", {"cause": Cause.REPACK, "nodes": place}
            yield Change(kind=Kind.TIE_JOB, text=text, reason=reason, job_id=job.id, data=data)


def undoing_changes(site: Site, notes: Notes, reason: str) -> Iterator[Change]:
    """A running job's node list cannot be cleared, so that is done if it ever waits again."""
    for key in notes.tied:
        if (job := site.jobs.get(key)) and (job.waits or (job.runs and notes.repack_nodes)):
            text = f"Free job {key} from the repack's nodes"
            yield Change(kind=Kind.UNTIE_JOB, text=text, reason=reason, job_id=key)
    if notes.repack_nodes:
        yield Change(kind=Kind.FREE_NODES, text="Remove the repack's reservation", reason=reason)


def _obstacle(context: Context, orders: Orders) -> str:
    """What Slurm knows of the plan's jobs and the engine does not."""
    for key, node_ids in orders.places.items():
        if job := context.site.jobs.get(key):
            if not context.steers(job):
                return f"Job {key} is outside the pilot."
            if job.tasks or "+" in key:
                return f"Job {key} is a waiting array or a heterogeneous job, which cannot be sent to given nodes."
            if (own := context.as_submitted(job)).required_nodes:
                return f"Job {key} names its own nodes."
            if not machines(node_ids) <= context.eligibility.nodes(own):
                return f"A partition, a constraint or a reservation rules out the place of job {key} in the repack."
    return ""


def _outside_pilot(context: Context, nodes: list[str]) -> str:
    shared = set(nodes) - context.steered_nodes
    return f"Jobs outside the pilot can use {min(shared)}, so it cannot be reserved." if shared else ""
