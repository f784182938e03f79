"""What only a visitor to the demo can do. No other settings route here."""

import time
from contextlib import suppress
from io import StringIO

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.core.management import call_command
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.html import format_html
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from background.leases import LeaseHeld
from common import clock
from common.forms import form_page, posted
from common.links import address
from demo.forms import FailureForm, QuotedWork, SubmitForm, projects_of
from demo.live import LAB_STEP_S, STEP_EVERY_S
from demo.personas import PERSONAS
from people.access import require_operator, user_of
from people.models import User
from scheduler_bridge.backends.simulated.world import open_world
from scheduler_bridge.control.cycle import run_cycle
from scheduler_bridge.models import Cluster
from tuning.models import Evolution


def context(request: HttpRequest) -> dict[str, object]:
    user = getattr(request, "user", None)
    return {
        "personas": PERSONAS,
        "persona": PERSONAS.get(user.get_username()) if user else None,
        "may_submit": lambda: isinstance(user, User) and projects_of(user).exists(),
        "lab_clusters": Cluster.objects.filter(backend="simulated", specs__isnull=False).distinct(),
        "lab_now_s": clock.now_s(),
        "lab_speed": LAB_STEP_S // STEP_EVERY_S,
    }


@login_not_required
def welcome(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return render(request, "demo/welcome.html")
    if (name := request.POST.get("persona")) not in PERSONAS:
        raise Http404
    login(request, get_object_or_404(User, username=name))
    following = request.GET.get("next", "")
    return redirect(
        following if following.startswith("/") and url_has_allowed_host_and_scheme(following, None) else "home"
    )


def submit(request: HttpRequest, pk: int) -> HttpResponse:
    user, cluster = user_of(request), get_object_or_404(Cluster, pk=pk, backend="simulated")

    def perform(form: SubmitForm) -> str:
        with open_world(cluster) as world:
            job_id = world.add(user=user.username, **form.job_values()).id
        cycle_now(cluster)
        messages.success(request, f"Job {job_id} is submitted.")
        return (cluster.jobs.filter(job_id=job_id).first() or cluster).get_absolute_url()

    form = SubmitForm(posted(request), cluster, user, QuotedWork(request.GET).initial_on(cluster))
    return form_page(
        request, form, perform, title=f"Submit a job to {cluster}", submit="Submit", back=cluster.get_absolute_url()
    )


def fail(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = get_object_or_404(Cluster, pk=pk, backend="simulated")

    def perform(form: FailureForm) -> str:
        with open_world(cluster) as world:
            node, event = world.nodes[form.cleaned_data["node"].name], form.cleaned_data["event"]
            if event == "repair":
                world.repair(node)
            else:
                healthy = [card for card in range(node.gpus) if card not in node.degraded_cards]
                world.fail(node, tuple(healthy[-1:]) if event == "card" else ())
        cycle_now(cluster)
        if event == "repair":
            messages.success(request, f"{node.name} is repaired.")
        else:
            failed = f"A card of {node.name}" if event == "card" else node.name
            text = '{} has failed. The funded runs that it killed are refunded: <a href="{}">see the refunds</a>.'
            messages.success(request, format_html(text, failed, address("ledger", kind="refund")))
        return cluster.get_absolute_url()

    return form_page(
        request,
        FailureForm(posted(request), cluster),
        perform,
        title=f"Fail or repair a node of {cluster}",
        intro="Runs that the failure kills are requeued, and their projects are refunded.",
        submit="Apply",
        back=cluster.get_absolute_url(),
    )


@require_POST
def search_placement(request: HttpRequest, pk: int) -> HttpResponse:
    """A real search, cut down until it takes seconds."""
    require_operator(user_of(request), "search for a placement")
    cluster = get_object_or_404(Cluster, pk=pk)
    size = {"population": 4, "generations": 2, "seeds": 2, "trial_jobs": 60, "workers": 1}
    call_command("evolve", cluster=cluster.name, stdout=StringIO(), stderr=StringIO(), **size)
    return redirect(Evolution.objects.filter(cluster=cluster).latest("pk"))


def cycle_now(cluster: Cluster) -> None:
    """So that the next page shows the answer. If a cycle is under way, wait for it and run another."""
    for _ in range(50):
        with suppress(LeaseHeld):
            run_cycle(cluster)
            return
        time.sleep(0.1)
