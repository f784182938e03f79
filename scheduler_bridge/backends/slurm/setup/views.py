from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from common.errors import Conflict, NotAllowed, Refused
from common.forms import form_page, posted
from people.access import require_admin, require_operator, user_of
from scheduler_bridge.backends.base import BackendUnavailable
from scheduler_bridge.backends.slurm.connection import Connection
from scheduler_bridge.backends.slurm.reading.survey import survey
from scheduler_bridge.backends.slurm.setup.connecting import BACKEND, connect, found_on
from scheduler_bridge.backends.slurm.setup.doctor import diagnose
from scheduler_bridge.backends.slurm.setup.forms import ConnectForm
from scheduler_bridge.backends.slurm.setup.proposal import accept, propose
from scheduler_bridge.models import Cluster
from tabular import BadFile


def connect_page(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    require_admin(user, "connect a cluster")
    if settings.DEMO:  # Anyone can be its admin.
        raise NotAllowed("The demo connects to no real cluster.")

    def perform(form: ConnectForm) -> str:
        name, days = form.cleaned_data["name"], form.cleaned_data["history_days"]
        if Cluster.objects.filter(name__iexact=name).exclude(backend="").exists():
            raise Conflict(f"{name} is connected already. Change how with `gpufolio connect`.", field="name")
        cluster, _ = connect(actor=user, name=name, connection=form.connection(), history_days=days)
        messages.success(request, f"{cluster} is connected, in observe mode. Nothing is written to it.")
        return reverse("slurm-proposal", args=[cluster.pk])

    return form_page(request, ConnectForm(posted(request)), perform, template="slurm/connect.html")


def proposal_page(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    require_admin(user, "set up budgets from past use")
    cluster = get_object_or_404(Cluster, pk=pk, backend=BACKEND)
    try:
        site = survey(Connection.from_json(cluster.connection), None)
    except BackendUnavailable as error:
        raise Conflict(str(error)) from error
    proposal = propose(cluster, site)
    if request.method == "POST":
        try:
            summary = accept(actor=user, proposal=proposal)
        except (Refused, BadFile) as error:
            messages.error(request, str(error))
            return redirect(request.path)
        messages.success(request, " ".join([str(summary), *summary.notes, *summary.warnings]))
        return redirect("doctor", cluster.pk)
    if request.GET.get("format") == "csv":
        headers = {"Content-Disposition": 'attachment; filename="budgets.csv"'}
        return HttpResponse(proposal.as_csv(), content_type="text/csv; charset=utf-8", headers=headers)
    context = {"cluster": cluster, "found": found_on(cluster, site), "proposal": proposal}
    return render(request, "slurm/proposal.html", context)


def doctor_page(request: HttpRequest, pk: int) -> HttpResponse:
    require_operator(user_of(request), "check a cluster's settings")
    cluster = get_object_or_404(Cluster, pk=pk, backend=BACKEND)
    diagnosis = diagnose(Connection.from_json(cluster.connection))
    return render(request, "slurm/doctor.html", {"cluster": cluster, "diagnosis": diagnosis})
