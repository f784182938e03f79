from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from budgets.maintenance import add_maintenance, cancel_maintenance
from budgets.models import Maintenance
from budgets.planning.forms.requests import MaintenanceForm
from budgets.quarters import Quarter
from budgets.supply import overfunding_warning, pools
from common import clock
from common.forms import form_page, posted
from people.access import require_operator, user_of

PAST_SHOWN = 20


def windows(request: HttpRequest) -> HttpResponse:
    user, now_s = user_of(request), clock.now_s()
    if request.method == "POST":
        require_operator(user, "enter maintenance")

    def perform(form: MaintenanceForm) -> str:
        values = form.cleaned_data
        cluster, model = values["pool"]
        window = add_maintenance(
            actor=user,
            cluster=cluster,
            model=model,
            cards=values["cards"],
            start_s=values["start"],
            end_s=values["end"],
            reason=values["reason"],
        )
        messages.success(request, "The window is entered, and the supply is reduced.")
        if warning := overfunding_warning(Quarter.containing(clock.moment(window.start_s).date())):
            messages.warning(request, warning)
        return reverse("maintenance")

    every = Maintenance.objects.select_related("model")
    shown = [*every.filter(end_s__gt=now_s).reverse(), *every.filter(end_s__lte=now_s)[:PAST_SHOWN]]
    form = MaintenanceForm(posted(request))
    context = {"windows": shown, "now_s": now_s, "has_cards": bool(pools())}
    return form_page(request, form, perform, template="planning/maintenance.html", **context)


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    cancel_maintenance(actor=user_of(request), window=get_object_or_404(Maintenance, pk=pk))
    return redirect("maintenance")
