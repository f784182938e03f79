"""Turns pods' comings and goings into runs. Only a failed placement is ever rewritten, so nothing doubles."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

from engine.units import DAY_S, HOUR_S, MINUTE_S
from scheduler_bridge.backends.kubernetes.accounting import Accounting, Backoff, EndedRun, Gap, Run, Seat
from scheduler_bridge.backends.kubernetes.operators import KNOWN_KINDS
from scheduler_bridge.backends.kubernetes.reading.pods import Pod
from scheduler_bridge.backends.kubernetes.reading.survey import Site
from scheduler_bridge.backends.kubernetes.reading.workloads import Workload, declaration_of
from scheduler_bridge.records import JobState

BIND_S = MINUTE_S  # The scheduler has this long to bind a pod that was released.
VACANCY_S = 3 * MINUTE_S  # A running job keeps a pod's cards this long for its replacement.
TOGETHER_S = 5  # Pods of one job that come or go within this did so at once.
SETBACK_S = 10 * MINUTE_S
VOID_S = 10 * MINUTE_S  # Pods that ran longer than this beside one that failed to start did real work.
COLLECTION_S = MINUTE_S  # Beyond the grace time, for the pods of a deleted owner to be told to leave.
GAPS_KEPT, GAP_SHOWN_S = 20, 30 * DAY_S
_WORST_FIRST = (
    JobState.NODE_FAILED, JobState.LOST, JobState.PREEMPTED, JobState.REQUEUED, JobState.FAILED, JobState.CANCELLED,
    JobState.COMPLETED,
)  # fmt: skip


class RunTracker:
    def __init__(self, accounting: Accounting, site: Site) -> None:
        self.accounting, self.site = accounting, site
        self.floor_s = accounting.read_s or 0
        self.now_s = max(site.at_s, self.floor_s)
        self.vanished = 0
        self.free_from_s: dict[str, int] = defaultdict(int)
        for ending in accounting.endings:
            self.free_from_s[ending.job_id] = max(self.free_from_s[ending.job_id], ending.free_from_s)

    def drop_unreleased(self) -> None:
        """Forget the runs that were entered for a release which then did not happen."""
        for job_id, run in list(self.accounting.runs.items()):
            pods = [self.site.pods.get(uid) for uid in run.seats]
            if not run.is_confirmed and all(pod is None or pod.is_gated for pod in pods):
                del self.accounting.runs[job_id]
            if not run.is_confirmed:
                run.starting, run.is_confirmed = list(run.seats), True

    def advance(self, workloads: dict[str, Workload]) -> None:
        accounting = self.accounting
        seated = {uid for run in accounting.runs.values() for uid in run.seats}
        for job_id, run in list(accounting.runs.items()):
            self._follow_pods(job_id, run, workloads.get(run.workload))
            self._note_beginning(run)
            self._void_if_failed(job_id, run, workloads.get(run.workload))
            if run.stop_as and run.seats:
                self._cut(job_id, run, workloads.get(run.workload))
        for workload in workloads.values():
            new = [
                pod for pod in workload.pods if pod.node and pod.uid not in seated and pod.uid not in accounting.closed
            ]
            if new := [pod for pod in new if pod.wants_gpus and not pod.was_rejected]:
                self._seat(workload, new)
        for job_id, run in list(accounting.runs.items()):
            self._cut(job_id, run, workloads.get(run.workload))
        accounting.closed = {
            uid: self.now_s if uid in self.site.pods else seen_s
            for uid, seen_s in accounting.closed.items()
            if uid in self.site.pods or seen_s > self.floor_s - HOUR_S
        }
        if accounting.read_s is not None and (self.site.lost_history or self.vanished):
            accounting.gaps.append(Gap(from_s=accounting.read_s, to_s=self.now_s, vanished=self.vanished))
        accounting.gaps = [gap for gap in accounting.gaps[-GAPS_KEPT:] if gap.to_s > self.now_s - GAP_SHOWN_S]

    def _follow_pods(self, job_id: str, run: Run, workload: Workload | None) -> None:
        for uid, seat in run.seats.items():
            pod = self.site.pods.get(uid)
            if seat.left_s is not None:
                continue
            if pod is None:
                seat.left_s, seat.left_as = self.floor_s, JobState.LOST
                self.accounting.closed[uid] = self.now_s
                self.vanished += 1
                continue
            if pod.node and seat.pinned_s is not None:  # The watchdog may have let it go somewhere else.
                actual = seat_for(pod, pod.node, self.site, seat.since_s)
                _hand_over_place(run, seat, pod.node)
                seat.node, seat.model, seat.parts, seat.pinned_s = actual.node, actual.model, actual.parts, None
            self._note_end(pod, seat)
            if seat.left_s is None and seat.pinned_s is not None and self.now_s - seat.pinned_s > BIND_S:
                seat.left_s, seat.left_as = max(self.floor_s, seat.pinned_s), JobState.REQUEUED
                self._avoid(job_id, seat.node).stranded.append(uid)
            elif pod.was_rejected:
                self._avoid(job_id, seat.node)
        for uid, seat in list(run.seats.items()):
            pod = self.site.pods.get(uid)
            if pod and pod.claims and pod.node and seat.left_s is None and not run.stop_as:
                grown = seat_for(pod, pod.node, self.site, self.now_s)
                if grown.parts > seat.parts:  # It now pays for a claim that it shares.
                    run.seats[f"{uid} before"] = replace(seat, left_s=self.now_s, left_as=JobState.REQUEUED)
                    run.seats[uid] = grown
        pods = [self.site.pods[uid] for uid, seat in run.seats.items() if seat.left_s is None]
        is_suspended = workload is not None and workload.job is not None and workload.job.is_suspended
        # Suspending a RayJob deletes the cluster that owns its pods, and they follow only when they are collected.
        is_disowned = self.now_s < run.deadline_s + COLLECTION_S and any(
            pod.owner.kind in KNOWN_KINDS and pod.owner.uid not in self.site.jobs for pod in pods
        )
        if run.stop_as and pods and not (is_suspended or is_disowned or any(pod.is_leaving for pod in pods)):
            run.stop_as = ""  # The stop did not take, so the engine will decide again.
        run.is_void = run.is_void and bool(run.stop_as)

    def _note_beginning(self, run: Run) -> None:
        """Only the first pods count, so that replacing a pod does not renew the protection."""
        for uid in run.starting:
            if (pod := self.site.pods.get(uid)) and pod.begun_s is not None:
                run.begun_s = max(run.begun_s, min(pod.begun_s, self.now_s))

    def _avoid(self, job_id: str, node: str) -> Backoff:
        setback = self.accounting.setbacks.setdefault(job_id, Backoff(until_s=0))
        setback.until_s = self.now_s + SETBACK_S
        setback.nodes.append(node)
        return setback

    def _void_if_failed(self, job_id: str, run: Run, workload: Workload | None) -> None:
        """Take back the charge of a run whose first pods were not bound, or were turned away by their kubelet."""
        pods = [pod for uid in run.starting if uid in run.seats and (pod := self.site.pods.get(uid))]
        unstarted = [pod for pod in pods if not pod.has_begun]
        failed = [p for p in unstarted if run.seats[p.uid].left_s is not None and (p.was_rejected or not p.node)]
        run.starting = [pod.uid for pod in unstarted if run.seats[pod.uid].left_s is None]
        is_fresh = run.was_released and self.now_s - run.start_s <= VOID_S
        if not failed or not (is_fresh or len(unstarted) == len(run.seats)):
            return
        kept = self._kept_seats(run, workload)
        run.is_void = True
        self._end(
            job_id, run, run.stop_as or run.seats[failed[0].uid].left_as, self.now_s, cards_of(run.seats.values())
        )
        run.start_s = max(self.now_s, run.start_s + 1)
        run.seats = {
            uid: replace(seat, since_s=run.start_s)
            for uid, seat in run.seats.items()
            if seat.left_s is None or uid in kept
        }
        if not run.seats:
            del self.accounting.runs[job_id]

    def _end(self, job_id: str, run: Run, state: str, at_s: int, cards: list[Any]) -> None:
        ending = EndedRun(job_id=job_id, state=state, start_s=run.start_s, end_s=at_s, cards=cards, funding=run.funding)
        self.accounting.endings.append(replace(ending, end_s=run.start_s, voided_s=at_s) if run.is_void else ending)
        self.free_from_s[job_id] = max(at_s, run.start_s + 1)

    def _seat(self, workload: Workload, pods: list[Pod]) -> None:
        """Pods that run without a release: in observe mode, in other namespaces, or while gpufolio was away."""
        run = self.accounting.runs.get(workload.id)
        if run and run.stop_as:
            return
        earliest_s = max(self.floor_s, run.start_s if run else self.free_from_s[workload.id])
        seats = {}
        for pod in pods:
            seat = seats[pod.uid] = seat_for(pod, pod.node, self.site, max(earliest_s, min(pod.bound_s, self.now_s)))
            self._note_end(pod, seat)
        if run:
            run.seats |= seats
        else:
            start_s = min(seat.since_s for seat in seats.values())
            starting = [pod.uid for pod in pods if not pod.has_begun]
            self.accounting.runs[workload.id] = Run(
                workload=workload.id, start_s=start_s, seats=seats, starting=starting
            )
            declaration = declaration_of(workload, pods[0], self.site, self.accounting.terms.get(workload.id))
            self.accounting.terms[workload.id] = replace(
                declaration, has_run=True, submit_s=min(declaration.submit_s, start_s)
            )

    def _note_end(self, pod: Pod, seat: Seat) -> None:
        node = self.site.nodes.get(pod.node)
        is_stranded = pod.deletion_s is not None and node is not None and not node.is_ready  # No kubelet will confirm.
        if not (pod.has_ended or is_stranded):
            return
        if pod.finished_s is not None and pod.phase in ("Succeeded", "Failed"):
            end_s = pod.finished_s
        elif pod.deletion_s is not None:
            end_s = pod.deletion_s
        else:  # The kubelet turned it away, or nothing says when it ended.
            end_s = seat.since_s if pod.phase == "Failed" or not self.floor_s else self.now_s
        seat.left_s = max(self.floor_s, min(end_s, self.now_s))
        if pod.phase == "Succeeded":
            seat.left_as = JobState.COMPLETED
        elif (node and not node.is_ready) or pod.disruption == "DeletionByPodGC":
            seat.left_as = JobState.NODE_FAILED
        elif pod.disruption:
            seat.left_as = JobState.PREEMPTED
        else:
            seat.left_as = JobState.CANCELLED if pod.is_deleted and pod.finished_s is None else JobState.FAILED
            if pod.deletion_s is not None and end_s >= pod.deletion_s - pod.grace_s - TOGETHER_S:
                seat.left_as = JobState.CANCELLED
        self.accounting.closed[pod.uid] = self.now_s

    def _cut(self, job_id: str, run: Run, workload: Workload | None) -> None:
        """End the run wherever its cards changed, and keep what is left of it."""
        kept = self._kept_seats(run, workload)
        joins = _together([run.start_s, *(seat.since_s for seat in run.seats.values())], 1)
        left = {uid: max(self.floor_s, s.left_s) for uid, s in run.seats.items() if s.left_s is not None}
        if run.stop_as and not kept:
            left = dict.fromkeys(left, max(left.values(), default=0))
        leaves = _together((at_s for uid, at_s in left.items() if uid not in kept), -1)
        spans = {
            uid: (since_s, max(since_s + 1, leaves[left[uid]]) if uid in left and uid not in kept else None)
            for uid, seat in run.seats.items()
            for since_s in [max(run.start_s, joins[seat.since_s])]
        }
        moments = sorted({at_s for span in spans.values() for at_s in span if at_s is not None})
        held = [
            cards_of(
                run.seats[uid] for uid, (since_s, until_s) in spans.items() if since_s <= at_s < (until_s or at_s + 1)
            )
            for at_s in moments
        ]
        for (_, cards), (at_s, following) in pairwise(zip(moments, held, strict=True)):
            if cards != following:
                if cards:
                    states = {run.seats[uid].left_as for uid, (_, until_s) in spans.items() if until_s == at_s}
                    state = run.stop_as or next((each for each in _WORST_FIRST if each in states), JobState.COMPLETED)
                    self._end(job_id, run, state, at_s, cards)
                run.start_s = at_s
                if not following:
                    run.funding, run.was_released, run.is_void = None, False, False
                elif run.funding is None and cards:  # Its protection goes on counting from the first start.
                    run.funding = [self.accounting.endings[-1].start_s, True]
        run.seats = {uid: seat for uid, seat in run.seats.items() if spans[uid][1] is None}
        # Earlier seats were just dropped, so a replacement pod now covers its predecessor's time too.
        for seat in run.seats.values():
            seat.since_s = min(seat.since_s, run.start_s)
        if not run.seats:
            del self.accounting.runs[job_id]

    def _kept_seats(self, run: Run, workload: Workload | None) -> set[str]:
        """The empty seats that the run still holds."""
        empty = [uid for uid, seat in run.seats.items() if seat.left_s is not None]
        occupied = len(run.seats) - len(empty)
        if run.stop_as and occupied:
            return set(empty)
        if not (occupied and run.was_released and workload):
            return set()
        others = sum(1 for pod in workload.pods if pod.node and not pod.has_ended and pod.uid not in run.seats)
        usable = [
            uid
            for uid in empty
            for seat, node in [(run.seats[uid], self.site.nodes.get(run.seats[uid].node))]
            if node and node.record.state == "up" and not node.record.cordoned_cards
            if seat.left_as != JobState.REQUEUED and self.now_s - (seat.left_s or 0) <= VACANCY_S
        ]
        return set(usable[: max(0, workload.size - occupied - others)])


def seat_for(pod: Pod, node_name: str, site: Site, since_s: int) -> Seat:
    node = site.nodes.get(node_name)
    if node is None:
        return Seat(node=node_name, model="", parts=pod.parts_anywhere, since_s=since_s)
    parts, profile = node.parts_of(pod), node.profile_of(pod)
    return Seat(node=node_name, model=node.record.model, parts=parts, profile=profile, since_s=since_s)


def _hand_over_place(run: Run, seat: Seat, node: str) -> None:
    """A pod that took the place planned for another of its run leaves its own to that one, so no rival gets it."""
    for other in run.seats.values() if node != seat.node else ():
        is_to_come = other.pinned_s is not None or (other.left_s is not None and not other.left_as)
        if is_to_come and (other.node, other.parts) == (node, seat.parts):
            other.node, other.model = seat.node, seat.model
            return


def cards_of(seats: Iterable[Seat]) -> list[Any]:
    parts: Counter[tuple[str, str]] = Counter()
    for seat in seats:
        parts[seat.node, seat.model] += seat.parts
    return [[node, model, amount] for (node, model), amount in sorted(parts.items())]


def _together(moments: Iterable[int], direction: int) -> dict[int, int]:
    """Maps each moment to the first, or with -1 the last, of those close to it."""
    heads: dict[int, int] = {}
    head = None
    for at_s in sorted(set(moments), reverse=direction < 0):
        if head is None or abs(at_s - head) > TOGETHER_S:
            head = at_s
        heads[at_s] = head
    return heads
