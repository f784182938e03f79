"""Pages on which admins and operators change a cluster."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from budgets.models import GpuModel
from common.editing import edit_page, guarded
from common.forms import form_page, posted
from engine.units import CARD
from people.access import require_admin, require_operator, user_of
from scheduler_bridge import specs
from scheduler_bridge.control import switches
from scheduler_bridge.control.pilots import names_in, set_pilot
from scheduler_bridge.models import Cluster, Spec
from scheduler_bridge.state.policy import DEFAULTS
from scheduler_bridge.web.views.forms import ControlForm, GpuModelForm, SpecForm


@guarded("clusters")
def control(request: HttpRequest, pk: int) -> HttpResponse:
    user, cluster = user_of(request), get_object_or_404(Cluster, pk=pk)
    require_admin(user, "change a cluster's mode and settings")

    def save(form: ControlForm) -> None:
        changes = form.changes()
        pilot = {name: names_in(changes.pop(name)) for name in form.PILOT if name in changes}
        set_pilot(actor=user, cluster=cluster, **pilot)
        if mode := changes.pop("mode", None):
            switches.set_mode(actor=user, cluster=cluster, mode=mode)
        switches.configure_cluster(actor=user, cluster=cluster, **changes)

    form = ControlForm(posted(request), cluster)
    context = {"template": "bridge/control.html", "cluster": cluster, "defaults": DEFAULTS}
    return edit_page(request, form, save, back=cluster.get_absolute_url(), **context)


@require_POST
def pause(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = get_object_or_404(Cluster, pk=pk)
    switches.set_paused(actor=user_of(request), cluster=cluster, paused="resume" not in request.POST)
    return redirect(cluster)


def release(request: HttpRequest, pk: int) -> HttpResponse:
    user, cluster = user_of(request), get_object_or_404(Cluster, pk=pk)
    require_admin(user, "release a cluster")

    def perform(form: forms.Form) -> str:
        records = switches.release(actor=user, cluster=cluster)
        messages.success(request, f"{cluster} is released, and in observe mode. Changes undone: {len(records):,}.")
        return cluster.get_absolute_url()

    return form_page(
        request,
        forms.Form(posted(request)),
        perform,
        title=f"Release {cluster}",
        intro="This undoes all that gpufolio made or changed on the cluster, and goes back to observe mode. "
        "Running jobs go on, and so does the counting of usage.",
        submit="Release",
        back=cluster.get_absolute_url(),
    )


def hardware(request: HttpRequest, pk: int) -> HttpResponse:
    user, cluster = user_of(request), get_object_or_404(Cluster, pk=pk)
    require_operator(user, "define specs")
    models = GpuModel.objects.filter(pk__in=[model_id for model_id, *_ in cluster.nodes.kinds()])

    def save(form: SpecForm) -> str:
        values = dict(form.cleaned_data)
        parts, node_count = round(values.pop("cards") * CARD), values.pop("node_count") or 0
        values["replace"] = "replace" in request.POST
        specs.define_spec(actor=user, cluster=cluster, parts=parts, node_count=node_count, **values)
        return request.path

    return form_page(
        request,
        SpecForm(posted(request), models),
        save,
        template="bridge/hardware.html",
        cluster=cluster,
        specs=cluster.specs.select_related("model"),
        models=models,
    )


@require_POST
def remove_spec(request: HttpRequest, pk: int) -> HttpResponse:
    spec = get_object_or_404(Spec, pk=pk)
    specs.remove_spec(actor=user_of(request), spec=spec)
    return redirect("cluster-hardware", spec.cluster_id)


@guarded("clusters")
def describe_model(request: HttpRequest, pk: int, model_pk: int) -> HttpResponse:
    user, model = user_of(request), get_object_or_404(GpuModel, pk=model_pk)
    require_operator(user, "describe GPU models")
    back = reverse("cluster-hardware", args=[pk])

    def save(form: GpuModelForm) -> None:
        specs.describe_model(actor=user, model=model, **form.cleaned_data)

    form = GpuModelForm(posted(request), initial={"vendor": model.vendor, "memory_gib": model.memory_gib})
    intro = "Jobs that ask for a vendor, or for a minimum of GPU memory, are matched against this on every cluster."
    return edit_page(request, form, save, title=model.name, intro=intro, back=back)
