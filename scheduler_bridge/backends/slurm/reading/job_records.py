"""Joins the queue and accounting into one record for each run, and one for each waiting job."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from engine.cluster import Spot
from scheduler_bridge import gres, job_values
from scheduler_bridge.backends.slurm.connection import OwnQoses
from scheduler_bridge.backends.slurm.declarations import declared_by
from scheduler_bridge.backends.slurm.facts import COMPLETING, Site, SlurmJob
from scheduler_bridge.backends.slurm.notes import Notes
from scheduler_bridge.backends.slurm.reading.needs import NeedsReader
from scheduler_bridge.records import ARRAY_REST, JobRecord, JobState, NodeRecord, storable
from tabular import limits

_COMES_BACK = ("REQUEUED", "PREEMPTED", "NODE_FAIL")
_RESIZED = "RESIZING"


def job_records(site: Site, nodes: Sequence[NodeRecord], notes: Notes, qoses: OwnQoses) -> list[JobRecord]:
    recorded = defaultdict(list)
    for run in sorted(site.history, key=lambda run: (run.submit_s, run.start_s or 0)):
        if run.start_s and run.start_s < run.submit_s:  # 22.05 leaves the first start on the record after a resize.
            run = replace(run, start_s=run.submit_s)
        if not (run.state == _RESIZED and run.start_s == run.end_s):
            recorded[run.id].append(run)
    maker = _Maker(site, NeedsReader(site, nodes, notes, qoses), notes, qoses)
    records: list[JobRecord] = []
    for key in {**recorded, **site.jobs}:
        records += maker.records(site.jobs.get(key), recorded.get(key, []))
    return [record for record in records if record.holdings]


def _since_resize(live: SlurmJob, runs: Sequence[SlurmJob]) -> SlurmJob:
    """Accounting ends a job's record when it is resized and begins another, while the queue keeps the first start."""
    if live.waits or live.state == COMPLETING or not live.start_s:
        return live
    times_s = [run.end_s or 0 for run in runs if run.state == _RESIZED]
    times_s += [run.start_s or 0 for run in runs if run.nodes and run.submit_s > live.submit_s]
    resized_s = max(times_s, default=0)
    return replace(live, submit_s=resized_s, start_s=resized_s) if resized_s > live.start_s else live


class _Maker:
    def __init__(self, site: Site, needs: NeedsReader, notes: Notes, qoses: OwnQoses) -> None:
        self.site, self.needs, self.notes, self.qoses = site, needs, notes, qoses

    def records(self, live: SlurmJob | None, runs: Sequence[SlurmJob]) -> Iterator[JobRecord]:
        """Accounting knows the ends, but lags. A run that it calls running and the queue does not is left out."""
        ended = [run for run in runs if run.end_s and not run.waits]
        for run in ended:
            is_same_job = live and (live.user, live.account) == (run.user, run.account)
            yield self._ended(replace(run, gpus=live.gpus) if live and is_same_job and not run.gpus else run)
        if live is None or not live.gpus:
            return
        live = _since_resize(live, runs)
        unended = {run.start_s: run for run in runs if run.runs and not run.end_s}
        last = ended[-1] if ended else None
        if live.state == COMPLETING:
            if unended:
                run = [*unended.values()][-1]
                yield self._running(replace(live, state="RUNNING", start_s=run.start_s, nodes=run.nodes), run)
            elif last is None or (last.state in _COMES_BACK and live.requeueable):
                yield self._waiting(live)
        elif live.waits:
            if last is None or last.submit_s < live.submit_s or last.state in _COMES_BACK:
                yield self._waiting(live)
        elif last and (last.start_s == live.start_s or last.submit_s == live.submit_s):
            if live.runs and last.state in _COMES_BACK:  # It was requeued between the two calls.
                yield self._waiting(replace(live, state=COMPLETING))
        elif live.runs:
            yield self._running(live, unended.get(live.start_s))
        elif live.end_s and not live.id.endswith(ARRAY_REST):
            yield self._ended(live)

    def _waiting(self, job: SlurmJob) -> JobRecord:
        record = self._record(job, JobState.WAITING)
        record.needs, record.models = self.needs.needs(job), self.needs.models(job)
        return record

    def _running(self, job: SlurmJob, recorded: SlurmJob | None) -> JobRecord:
        record = self._run(job, JobState.RUNNING)
        record.needs, record.seen_until_s = self.needs.needs(job), max(self.site.at_s, job.start_s or 0)
        record.suspended_s = recorded.suspended_s if recorded else 0
        if len(job.gpus_by_node) == len(job.nodes):
            parts = [sum(holding.parts for holding in gres.holdings(held)) for held in job.gpus_by_node]
            record.spots = tuple(map(Spot, job.nodes, parts)) if all(parts) else ()
        return record

    def _ended(self, job: SlurmJob) -> JobRecord:
        try:
            state = job_values.state(job.state)
        except ValueError:
            state = JobState.FAILED  # A word of a later release must not stop the accounting.
        if state in (None, JobState.WAITING, JobState.RUNNING):
            state = JobState.COMPLETED
        # A job that was cancelled in the queue may be given a start, but never nodes.
        record = (self._run if job.nodes and job.start_s else self._record)(job, state or JobState.COMPLETED)
        record.end_s = max(job.end_s or 0, record.start_s or 0)
        record.suspended_s = min(job.suspended_s, record.end_s - (record.start_s or record.end_s))
        return record

    def _run(self, job: SlurmJob, state: JobState) -> JobRecord:
        record, start_s = self._record(job, state), job.start_s or job.submit_s
        record.start_s, record.nodes, record.start_may_move = start_s, job.nodes, True
        in_free_qos = job.qos in (self.qoses.free, *self.qoses.assigned) and job.qos in self.notes.made_qoses
        is_lent = start_s >= self.notes.lent.get(job.id, start_s + 1)
        if in_free_qos or is_lent or self.notes.began_unpaid(job, start_s):
            record.funding = ((start_s, False),)
        return record

    def _record(self, job: SlurmJob, state: JobState) -> JobRecord:
        declared = declared_by(job.comment)
        lanes = {self.qoses.debug: "debug", self.qoses.interactive: "interactive"}
        return JobRecord(
            job_id=job.id,
            account=job.account,
            holdings=gres.holdings(job.gpus),
            submit_s=job.submit_s,
            state=state,
            user=job.user,
            name=storable(job.name[: limits.NAME_CHARS]),
            job_class=lanes.get(job.qos, declared.job_class),
            partition=job.partition[: limits.ID_CHARS],
            time_limit_s=job.time_limit_s,
            min_runtime_s=declared.min_runtime_s,
            priority=-job.nice,
        )
