"""The rate card."""

from decimal import Decimal
from typing import Any

import django_tables2 as tables
from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode

from budgets.forms.rates import RateForm
from budgets.models import GpuModel, Rate
from budgets.preview.pages import asks_first, confirming
from budgets.pricing import (
    clusters_of_cards,
    delete_rate,
    first_open_usage,
    models_of_cards,
    offered_day,
    set_rate,
    store_speed,
    uncovered_usage_warning,
)
from budgets.rates import ModelRate, RateCard
from common import clock
from common.editing import guarded
from common.forms import form_page, posted
from common.tables import NUMERIC, show
from common.templatetags.figures import UNKNOWN
from common.typos import AS_TYPED
from people.access import require_admin, user_of


class RateTable(tables.Table):
    model = tables.Column("GPU model")
    cluster = tables.Column(default="all")
    since = tables.DateColumn(verbose_name="From", format="j M Y", attrs={"td": {"class": "time"}})
    weight = tables.Column("Weight", attrs=NUMERIC)
    price = tables.Column(f"{settings.CURRENCY} a card-hour", attrs=NUMERIC, default="no price")
    speed = tables.Column("Speed", attrs=NUMERIC, default=UNKNOWN)
    change = tables.Column("", accessor="model", orderable=False, exclude_from_export=True, attrs=NUMERIC)
    delete = tables.Column("", orderable=False, exclude_from_export=True, attrs=NUMERIC, default="")

    def render_delete(self, value: int) -> str:
        return format_html('<a href="{}">Delete</a>', reverse("delete-rate", args=[value]))

    def render_change(self, record: dict[str, Any]) -> str:
        query = urlencode({name: record[name] for name in ("model", "cluster") if record[name]})
        return format_html('<a href="{}?{}">Change</a>', reverse("set-rate"), query)

    def value_since(self, record: dict[str, Any]) -> str:
        return str(record["since"])


def rates(request: HttpRequest) -> HttpResponse:
    card, today, is_admin, used = RateCard(), clock.today(), user_of(request).is_superuser, models_of_cards()
    stored = list(Rate.objects.select_related("model").order_by("-since", "model__key", "cluster"))
    places = {(model, "") for model in GpuModel.objects.all()}
    places |= {(rate.model, rate.cluster) for rate in stored if rate.since <= today}
    hidden = [] if any(rate.cluster for rate in stored) else ["cluster"]
    current = RateTable(
        [
            _row(model, cluster, card.on(today, cluster, model.pk))
            for model, cluster in sorted(places, key=lambda place: (place[0].key, place[1]))
        ],
        exclude=[*hidden, "since", "delete", *([] if is_admin else ["change"])],
        empty_text="No GPU model is known yet. Models appear when nodes or jobs are imported.",
    )
    clusters = {"", *map(str.casefold, clusters_of_cards())}

    def is_unused(rate: Rate) -> bool:
        return rate.since > today or rate.model_id not in used or rate.cluster.casefold() not in clusters

    history = RateTable(
        [
            _row(rate.model, rate.cluster, ModelRate(rate.weight_milli, rate.price_milli))
            | {"since": rate.since, "delete": rate.pk if is_unused(rate) else None}
            for rate in stored
        ],
        exclude=[*hidden, "speed", "change", *([] if is_admin else ["delete"])],
        empty_text="No rate has been set, so every model weighs 1.",
    )
    context = {"current": show(request, current, "rates"), "history": show(request, history, "history")}
    return render(request, "budgets/rates.html", context)


@asks_first
@guarded("budgets")
def change(request: HttpRequest) -> HttpResponse:
    user, back = user_of(request), reverse("rates")
    require_admin(user, "change the rate card")

    def perform(form: RateForm) -> str:
        name = form.cleaned_data["model"]
        cause, title = f"The rate of {name} was changed", f"Set the rate of {name}"
        with confirming(request, cause, title=title, submit="Set the rate", back=back):
            rate = set_rate(actor=user, as_typed=AS_TYPED in request.POST, **form.cleaned_data)
            if "speed" in form.edited and form.cleaned_data["speed"] is None:
                store_speed(actor=user, model=rate.model, speed=None)
        messages.success(request, f"The rate of {rate} was set.")
        if warning := uncovered_usage_warning(rate):
            messages.warning(request, warning)
        return back

    model = GpuModel.objects.filter(key=request.GET.get("model", "").casefold()).first()
    cluster = request.GET.get("cluster", "")
    if model:
        initial = _row(model, cluster, RateCard().on(clock.today(), cluster, model.pk))
        initial["since"] = offered_day(model.name, cluster)
    else:
        initial = {"since": None if Rate.objects.exists() else first_open_usage(None), **request.GET.dict()}
    form = RateForm(posted(request), initial=initial)
    form.fields["model"].disabled = model is not None  # The other fields show this model's rate.
    return form_page(request, form, perform, title="Set a rate", submit="Set the rate", back=back)


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    user, back = user_of(request), reverse("rates")
    require_admin(user, "change the rate card")
    rate = get_object_or_404(Rate, pk=pk)

    def perform(form: forms.Form) -> str:
        delete_rate(actor=user, rate=rate)
        messages.success(request, f"The rate of {rate} was deleted.")
        return back

    intro = "Only a rate that was never in use can be deleted. A model that nothing else names goes with its last."
    context = {"title": f"Delete the rate of {rate}", "intro": intro, "submit": "Delete", "back": back}
    return form_page(request, forms.Form(posted(request)), perform, **context)


def _row(model: GpuModel, cluster: str, rate: ModelRate) -> dict[str, Any]:
    price = None if rate.price_milli is None else Decimal(rate.price_milli) / 1000
    speed = None if model.speed_milli is None else Decimal(model.speed_milli) / 1000
    weight = Decimal(rate.weight_milli) / 1000
    return {"model": model.name, "cluster": cluster, "weight": weight, "price": price, "speed": speed}
