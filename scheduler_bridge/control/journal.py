"""The record of changes. Each is written before it is tried, and settled with what follows from it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, replace

from django.db import transaction

from common.database import batches
from engine.actions import ActionKind
from engine.memory import Memory
from people.events.models import Topic
from people.events.publishing import News, publish
from people.notices import notify
from scheduler_bridge.backends.base import Backend, Change, Reading
from scheduler_bridge.models import ChangeRecord, Cluster, ControlState, Job, Run
from scheduler_bridge.store.pricing import charge_again

STOPS = (ActionKind.PREEMPT, ActionKind.END)
Status = ChangeRecord.Status


@transaction.atomic
def announce(cluster: Cluster, changes: Sequence[Change]) -> list[ChangeRecord]:
    keys: dict[str, int] = {}
    for job_ids in batches({change.job_id for change in changes if change.job_id}):
        keys |= dict(cluster.jobs.active().filter(job_id__in=job_ids).values_list("job_id", "pk"))
    return ChangeRecord.objects.bulk_create(
        ChangeRecord(
            cluster=cluster, kind=c.kind, job_id=keys.get(c.job_id), text=c.text, reason=c.reason, change=asdict(c)
        )
        for c in changes
    )


@transaction.atomic
def settle(cluster: Cluster, results: Iterable[tuple[ChangeRecord, Status, str]]) -> None:
    """Note how each change went. One that another controller has settled meanwhile is left as it is."""
    untried: list[Change] = []
    failed: list[Change] = []
    for record, status, detail in results:
        if ChangeRecord.objects.filter(pk=record.pk, status=Status.PENDING).update(status=status, detail=detail):
            record.status, record.detail = status, detail
            change = Change(**record.change)
            if status == Status.DONE:
                _follow_up(cluster, record, change)
            else:
                (failed if status == Status.FAILED else untried).append(change)
    if any(change.kind in STOPS for change in (*untried, *failed)):
        memory = without(Memory.from_json(ControlState.objects.get(cluster=cluster).memory), untried)
        # A stop may fail because its run has just ended. If the run is still there, the engine breaks the promise.
        remember(cluster, replace(without(memory, failed), promises=memory.promises))


def recover(cluster: Cluster, backend: Backend, reading: Reading) -> None:
    """Settle what a killed controller left pending, by what the cluster shows. Nothing is tried again from here."""
    results = []
    for record in cluster.changes.filter(status=Status.PENDING).order_by("pk"):
        if backend.took_effect(Change(**record.change), reading):
            results.append((record, Status.DONE, "Confirmed after a restart."))
        else:
            results.append((record, Status.SKIPPED, "The controller stopped before this took effect."))
    if results:
        settle(cluster, results)


def remember(cluster: Cluster, memory: Memory) -> None:
    ControlState.objects.filter(cluster=cluster).update(memory=memory.to_json())


def without(memory: Memory, undone: Collection[Change]) -> Memory:
    """The memory as it is if these changes were not made: their victims stay, so the promises on them are void."""
    stops = [change for change in undone if change.kind in STOPS]
    staying, let_down = {change.job_id for change in stops}, {change.data.get("for_job_id") for change in stops}
    return replace(
        memory,
        notices=tuple(notice for notice in memory.notices if notice.job_id not in staying),
        promises=tuple(promise for promise in memory.promises if promise.job_id not in let_down),
    )


def _follow_up(cluster: Cluster, record: ChangeRecord, change: Change) -> None:
    if record.job_id is None or change.kind not in (*STOPS, ActionKind.SET_FUNDING):
        return
    runs = Run.objects.filter(job_id=record.job_id, start_s__lte=record.at_s).select_related("job__user__login")
    run = runs.order_by("-start_s").first()
    if run is None:
        return
    if change.kind == ActionKind.SET_FUNDING:
        if run.is_funded != change.data["funded"]:
            run.funding = [*(run.funding or [[run.start_s, True]]), [record.at_s, change.data["funded"]]]
            charge_again(cluster, [run])
        return
    beneficiaries = Job.objects.filter(cluster=cluster, job_id=change.data.get("for_job_id") or "")
    run.stop_cause, run.stop_deadline_s = change.data["cause"], change.data["deadline_s"]
    run.stopped_for = beneficiaries.order_by("-submit_s").first()
    run.save(update_fields=["stop_cause", "stop_deadline_s", "stopped_for"])
    fate = "preempted" if change.kind == ActionKind.PREEMPT else "ended"
    job = {"job": run.job.job_id, "cluster": cluster.name, "user": run.job.user and run.job.user.name}
    why = {"cause": run.stop_cause, "reason": change.reason}
    publish(Topic.JOB, [News(fate, job | why, once=f"stop:{run.pk}")])
    if run.job.user and run.job.user.login:
        text = f"Job {run.job.job_id} on {cluster} was {fate}. {change.reason}"
        notify([run.job.user.login], key=f"stop:{run.pk}", kind="preemption", text=text, url=run.job.get_absolute_url())
