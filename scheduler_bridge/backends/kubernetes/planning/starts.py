"""Releases: which pod goes to which node."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace

from engine.actions import Start
from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.kubernetes.kinds import Kind
from scheduler_bridge.backends.kubernetes.names import Json
from scheduler_bridge.backends.kubernetes.reading.pods import Pod
from scheduler_bridge.backends.kubernetes.reading.runs import seat_for
from scheduler_bridge.backends.kubernetes.reading.whole import Details
from scheduler_bridge.backends.kubernetes.reading.workloads import warning_for
from scheduler_bridge.backends.wording import change_for
from scheduler_bridge.records import PART_OF


class Starts:
    def __init__(self, details: Details) -> None:
        self.details, self.site = details, details.site
        self._taken: Counter[tuple[str, str]] = Counter()
        for run in details.accounting.runs.values():
            for uid, seat in run.seats.items():
                if seat.left_s is None:
                    self._taken.update({(seat.node, name): n for name, n in self.site.pods[uid].devices.items()})

    def change_for(self, start: Start) -> Change | None:
        """None unless every pod has room by the scheduler's own count: a released pod cannot be gated again."""
        waiter = self.details.waiters.get(start.job_id)
        if waiter is None or waiter.obstacle or not self.site.governs(waiter.pods[0].namespace):
            return None
        size = waiter.request.pod_size
        nodes = [spot.node_id.partition(PART_OF)[0] for spot in start.spots for _ in range(spot.parts // size)]
        planned = [*waiter.pods, *waiter.absent]
        placed = list(zip(planned, nodes, strict=False))
        asked: Counter[tuple[str, str]] = Counter()
        for pod, node in placed:
            asked.update({(node, name): count for name, count in pod.devices.items()})
        if len(placed) < len(planned) or not all(self._has_room(*key, count) for key, count in asked.items()):
            return None
        self._taken += asked
        change, job = change_for(start), waiter.workload.annotated
        pods = [self._placing(start.job_id, pod, node) for pod, node in placed]
        more = {
            "pods": pods[: len(waiter.pods)],
            "empty_seats": [pod["seat"] for pod in pods[len(waiter.pods) :]],
            "workload": waiter.workload.id,
            "job": job and [job.path, job.uid],
            "warning": warning_for(waiter.workload, waiter.pods[0], self.site.jobs),
        }
        return replace(change, data={**change.data, **more})

    def replacements(self) -> Iterator[Change]:
        """Pods that take an empty seat of their run, and those that a release which was cut short left gated."""
        for job_id, run in self.details.accounting.runs.items():
            taking = self.details.replacements.get(job_id, {})
            taking = taking | {pod.uid: pod for pod in self.details.pods_in(run) if pod.is_gated and not pod.is_leaving}
            if taking and not run.stop_as:
                pods = [
                    self._placing(job_id, pod, run.seats[uid].node) | {"replaces": uid} for uid, pod in taking.items()
                ]
                yield Change(
                    kind=Kind.REPLACE,
                    text=f"Release {len(pods):,} more of job {job_id}'s pods",
                    reason="The job runs, and holds the cards for them.",
                    job_id=job_id,
                    data={"pods": pods},
                )

    def _has_room(self, node: str, resource: str, count: int) -> bool:
        offer = self.site.nodes[node].offers.get(resource)
        return offer is not None and self._taken[node, resource] + count <= offer.units

    def _placing(self, job_id: str, pod: Pod, node: str) -> Json:
        seat = asdict(seat_for(pod, node, self.site, 0))
        # A pod that is pinned where it cannot go is freed only by evicting it, which such a job would not survive.
        is_risky = pod.has_unseen_ties and not self.details.accounting.terms[job_id].requeueable
        pin = not (pod.places_itself or is_risky)
        return {"path": pod.path, "uid": pod.uid, "terms": pod.terms, "seat": seat, "pin": pin}
