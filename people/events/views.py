from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from common.errors import Refused
from common.forms import posted
from people.access import require_admin, user_of
from people.delivery.webhooks import allowed_addresses
from people.events import changes
from people.events.models import Endpoint, Event, Topic


class EndpointForm(forms.Form):
    url = forms.CharField(label="Address", max_length=1_000, help_text="Only its host is shown again.")
    topics = forms.MultipleChoiceField(
        label="Events", choices=Topic.choices, initial=Topic.values, widget=forms.CheckboxSelectMultiple
    )


@never_cache
def webhooks(request: HttpRequest) -> HttpResponse:
    require_admin(user := user_of(request), "see the site's webhooks")
    form, added = EndpointForm(posted(request)), None
    if form.is_valid():
        try:
            form, added = EndpointForm(), changes.add_endpoint(actor=user, **form.cleaned_data)
        except Refused as error:
            form.add_error("url", str(error))
    context = {
        "form": form,
        "added": added,
        "hosts": allowed_addresses(),
        "endpoints": Endpoint.objects.all(),
        "events": Event.objects.select_related("endpoint").defer("body")[:20],
    }
    return render(request, "people/webhooks.html", context)


@require_POST
def change(request: HttpRequest, pk: int) -> HttpResponse:
    require_admin(user := user_of(request), "change a webhook")
    endpoint = get_object_or_404(Endpoint, pk=pk)
    match request.POST.get("do"):
        case "remove":
            messages.success(request, f"Removed {endpoint}.")
            changes.remove_endpoint(actor=user, endpoint=endpoint)
        case "pause" | "resume" as word:
            changes.set_endpoint_paused(actor=user, endpoint=endpoint, paused=word == "pause")
        case "test":
            changes.queue_ping(actor=user, endpoint=endpoint)
            messages.success(request, "A test is on its way.")
        case _:
            raise Refused("Choose whether to test, pause, resume or remove the webhook.")
    return redirect("webhooks")
