"""What a job's owner would do with their scheduler's commands: cancel it, or follow a remedy."""

from dataclasses import replace
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from assistant.explaining.remedies import change_text
from budgets import ledger
from budgets.balances import balances
from budgets.quarters import Quarter
from common.errors import Conflict, NotAllowed, Refused
from demo.forms import projects_of
from demo.views import cycle_now
from engine.advice.changes import Change, ChangeKind
from engine.units import CARD, HOUR_S
from people.access import user_of
from scheduler_bridge.backends.simulated.world import SimulatedJob, World, open_world
from scheduler_bridge.models import Job
from scheduler_bridge.records import JobState


class ChangeForm(forms.Form):
    kind = forms.TypedChoiceField(choices=[(kind, kind) for kind in ChangeKind], coerce=ChangeKind)
    cards = forms.IntegerField(min_value=0, max_value=10**6)
    model = forms.CharField(max_length=200, required=False)
    runtime_s = forms.IntegerField(min_value=0, max_value=10**9)
    gpu_hours = forms.IntegerField(min_value=0, max_value=10**9)


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    job = _own_job(request, pk)
    with open_world(job.cluster) as world:
        world.end(_unfinished(world, job), world.now_s, JobState.CANCELLED)
    cycle_now(job.cluster)
    messages.success(request, f"Job {job.job_id} is cancelled.")
    return redirect(job)


@require_POST
def follow_remedy(request: HttpRequest, pk: int) -> HttpResponse:
    job, form = _own_job(request, pk), ChangeForm(request.POST)
    if not form.is_valid():
        raise Refused("That is not one of the job's remedies.")
    change, job_id = Change(**form.cleaned_data), job.job_id
    if change.kind == ChangeKind.TRANSFER:
        messages.success(request, _transfer_to(job, change.gpu_hours))
    else:
        with open_world(job.cluster) as world:
            old = _unfinished(world, job)
            if old.start_s is not None:
                raise Conflict(f"Job {job_id} has started meanwhile, and needs no remedy.")
            world.end(old, world.now_s, JobState.CANCELLED)
            values = vars(replace(old, submit_s=world.now_s, gives_up_at_s=None, **_edits(old, change)))
            job_id = world.add(**{name: value for name, value in values.items() if name != "id"}).id
        messages.success(request, f"{change_text(change)}: job {job.job_id} is submitted again, as job {job_id}.")
    cycle_now(job.cluster)
    return redirect(job.cluster.jobs.filter(job_id=job_id).first() or job.cluster)


def _own_job(request: HttpRequest, pk: int) -> Job:
    user = user_of(request)
    job = get_object_or_404(Job.objects.visible_to(user), pk=pk, cluster__backend="simulated")
    if not (user.sees_everything or projects_of(user).filter(pk=job.project_id).exists()):
        raise NotAllowed("Only a member of its project can change a job.")
    return job


def _unfinished(world: World, job: Job) -> SimulatedJob:
    if job.job_id not in world.jobs:
        raise Conflict(f"Job {job.job_id} has ended meanwhile.")
    return world.jobs[job.job_id]


def _edits(job: SimulatedJob, change: Change) -> dict[str, Any]:
    match change.kind:
        case ChangeKind.ANOTHER_MODEL:
            return {"models": [change.model]}
        case ChangeKind.ANY_DOMAIN:
            return {"needs": job.needs | {"same_domain": False}}
        case ChangeKind.SHORTER_RUNTIME:
            return {"min_runtime_s": change.runtime_s}
        case ChangeKind.UNFUNDED:
            return {"needs": job.needs | {"wants_unfunded": True}}
    needs = job.needs | {"node_count": 0}
    smaller = {"parts": min(job.parts, max(1, change.cards) * CARD), "needs": needs}
    if change.kind == ChangeKind.DEBUG_LANE:
        lane = {"job_class": "debug", "time_limit_s": change.runtime_s, "needs": needs | {"wants_unfunded": False}}
        return smaller | lane
    return smaller


@transaction.atomic
def _transfer_to(job: Job, gpu_hours: int) -> str:
    """The demo stands in for leadership, and takes the time from the project with the most to spare."""
    quarter = Quarter.current()
    others = [each for each in balances(quarter).values() if not each.children and each.node != job.project]
    source = max(others, key=lambda balance: balance.spare).node
    amount, reason = gpu_hours * HOUR_S, f"To start job {job.job_id}"
    ledger.transfer(actor=None, source=source, target=job.project, quarter=quarter, gpu_seconds=amount, reason=reason)
    return f"Leadership has transferred {gpu_hours:,} GPU-hours to {job.project}."
