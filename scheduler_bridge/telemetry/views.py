"""The forms behind the cockpit's links. The cockpit itself only reads."""

from collections.abc import Collection
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse

from common.editing import EditForm, edit_page, guarded
from common.errors import Refused
from common.forms import form_page, posted
from common.typos import AS_TYPED
from engine.units import HOUR_S, MINUTE_S
from people.access import require_operator, user_of
from scheduler_bridge.models import Cluster, Job, Node
from scheduler_bridge.telemetry.configuration import CONNECTION, RANGES, configure_telemetry
from scheduler_bridge.telemetry.health.changes import set_card_health
from scheduler_bridge.telemetry.idle import end_exemption, exempt_job, options_of

SCALES = {"idle_below": 0.01, "warn_after_s": MINUTE_S, "reclaim_after_warning_s": MINUTE_S, "clean_spell_s": HOUR_S}


def _scaled(name: str, label: str, help_text: str = "") -> forms.FloatField:
    least, most = (round(limit / SCALES[name], 2) for limit in RANGES[name])
    return forms.FloatField(label=label, help_text=help_text, min_value=least, max_value=most)


class SettingsForm(EditForm):
    folded: Collection[str] = ()  # Fields that show only under `fold_label`.
    fold_label = "The connection to Prometheus"

    url = forms.CharField(label="Prometheus's address", required=False, help_text="Empty for none.")
    tenant = forms.CharField(required=False, help_text="For Mimir or Cortex. It is sent as X-Scope-OrgID.")
    token_variable = forms.CharField(
        label="Variable that holds the token", required=False, help_text="Its name begins with GPUFOLIO_PROMETHEUS_."
    )
    ca_file = forms.CharField(label="Private CA", required=False, help_text="A path on the server, like the two below.")
    cert_file = forms.CharField(label="Client certificate", required=False)
    key_file = forms.CharField(label="Its key", required=False, help_text="Empty if it is in the certificate's file.")
    selector = forms.CharField(required=False, help_text='Label matchers for this cluster, as in cluster="atlas".')
    idle_below = _scaled("idle_below", "Activity below which a card is idle, in percent")
    warn_after_s = _scaled("warn_after_s", "Idle minutes before the owner is warned")
    reclaim = forms.BooleanField(
        label="Reclaim cards: end jobs that stay wholly idle",
        required=False,
        help_text="Only in enforce mode, after a warning, and never while a run is protected.",
    )
    reclaim_after_warning_s = _scaled("reclaim_after_warning_s", "Minutes from the warning until the job is ended")
    exempt_classes = forms.CharField(required=False, help_text="With commas between, like the two below.")
    exempt_accounts = forms.CharField(required=False)
    exempt_users = forms.CharField(required=False)
    max_temperature_c = forms.IntegerField(label="Temperature that degrades a card, in °C")
    clean_spell_s = _scaled("clean_spell_s", "Clean hours before a card returns", "They double with each relapse.")
    output_weight = forms.FloatField(label="Cost of an output token, in input tokens")


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=500)


class CardForm(forms.Form):
    cluster = forms.ModelChoiceField(Cluster.objects.all(), empty_label=None)
    node = forms.CharField(max_length=200)
    index = forms.IntegerField(label="Card, counted from 0", min_value=0)
    reason = forms.CharField(max_length=500)


@guarded("telemetry")
def settings_page(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    require_operator(user, "configure telemetry")
    cluster = get_object_or_404(Cluster, pk=pk)
    options = options_of(cluster)
    initial: dict[str, Any] = {name: getattr(options, name) for name in SettingsForm.base_fields}
    initial |= {name: f"{initial[name] / scale:g}" for name, scale in SCALES.items()}
    initial |= {name: ", ".join(value) for name, value in initial.items() if isinstance(value, tuple)}
    form = SettingsForm(posted(request), initial=initial)
    for name in CONNECTION:
        form.fields[name].disabled = not user.is_superuser
    if not user.is_superuser and not form.is_bound:
        form.folded = (*CONNECTION, "selector")
    back = reverse("operations", args=["idle"])

    def save(form: SettingsForm) -> None:
        changes = form.changes()
        for name in changes.keys() & SCALES.keys():
            changes[name] = round(changes[name] * SCALES[name], None if name.endswith("_s") else 6)
        configure_telemetry(actor=user, cluster=cluster, changes=changes, as_typed=AS_TYPED in request.POST)

    context = {"title": f"Telemetry of {cluster}", "cluster": cluster}
    return edit_page(request, form, save, back=back, template="operations/settings.html", **context)


def exempt(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    require_operator(user, "exempt a job from reclaiming")
    job, back = get_object_or_404(Job, pk=pk), reverse("operations", args=["idle"])

    def perform(form: ReasonForm) -> str:
        exempt_job(actor=user, job=job, **form.cleaned_data)
        messages.success(request, f"{job} is exempt until its present run ends.")
        return back

    context = {"title": f"Exempt job {job.job_id}", "intro": "Its present run may stay idle, unwarned and unreclaimed."}
    return form_page(request, ReasonForm(posted(request)), perform, submit="Exempt", back=back, **context)


def take_back_exemption(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    require_operator(user, "take back an exemption")
    job, back = get_object_or_404(Job, pk=pk), reverse("operations", args=["idle"])

    def perform(form: forms.Form) -> str:
        end_exemption(actor=user, job=job)
        messages.success(request, f"{job} is no longer exempt.")
        return back

    intro = "It is watched like any other again. Its owner gets a new warning before it can be reclaimed."
    context = {"title": f"Take back the exemption of job {job.job_id}", "intro": intro, "submit": "Take it back"}
    return form_page(request, forms.Form(posted(request)), perform, back=back, **context)


def degrade_card(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    require_operator(user, "degrade or return cards")
    back = reverse("operations", args=["health"])

    def perform(form: CardForm) -> str:
        values = form.cleaned_data
        node = values["cluster"].nodes.filter(name=values["node"]).first()
        if node is None:
            raise Refused(f"{values['cluster']} has no such node.", field="node")
        set_card_health(actor=user, node=node, index=values["index"], degraded=True, reason=values["reason"])
        messages.success(request, f"Card {values['index']} of {node} is degraded.")
        return back

    context = {"title": "Degrade a card", "intro": "It counts as sick until an operator returns it."}
    return form_page(request, CardForm(posted(request)), perform, submit="Degrade", back=back, **context)


def return_card(request: HttpRequest, pk: int, index: int) -> HttpResponse:
    user = user_of(request)
    require_operator(user, "degrade or return cards")
    node, back = get_object_or_404(Node, pk=pk), reverse("operations", args=["health"])

    def perform(form: ReasonForm) -> str:
        set_card_health(actor=user, node=node, index=index, degraded=False, **form.cleaned_data)
        messages.success(request, f"Card {index} of {node} is back in service.")
        return back

    context = {"title": f"Return card {index} of {node}", "intro": "Its present faults are overruled. New ones count."}
    return form_page(request, ReasonForm(posted(request)), perform, submit="Return it", back=back, **context)
