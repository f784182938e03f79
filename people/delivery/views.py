from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.cache import never_cache

from common.forms import form_page, posted
from people.access import user_of
from people.delivery.models import Channel, Message
from people.delivery.preferences import ROWS, SWITCHES, preference_of, queue_test, save_preference


class SettingsForm(forms.Form):
    webhook_url = forms.CharField(label="Chat webhook", max_length=1_000, required=False)
    remove_webhook = forms.BooleanField(label="Remove the saved webhook", required=False)


@never_cache
def notice_settings(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    preference = preference_of(user)
    wanted = set(request.POST.getlist("wanted")) if request.method == "POST" else set(SWITCHES) - set(preference.muted)

    def perform(form: SettingsForm) -> str:
        kept = "" if form.cleaned_data.get("remove_webhook") else preference.webhook_url
        save_preference(user=user, muted=set(SWITCHES) - wanted, webhook_url=form.cleaned_data["webhook_url"] or kept)
        if "test" in request.POST:
            queue_test(user)
        messages.success(request, "Saved, and a test is on its way." if "test" in request.POST else "Saved.")
        return reverse("notice-settings")

    form = SettingsForm(posted(request))
    hosts = " or ".join(settings.WEBHOOK_HOSTS)
    form.fields["webhook_url"].help_text = (
        f"An incoming webhook on {hosts}." if hosts else "An admin must first allow its host in GPUFOLIO_WEBHOOK_HOSTS."
    )
    if preference.webhook_url:  # The address is a secret.
        form.fields["webhook_url"].help_text = "One is saved, and is not shown. Give another to replace it."
    else:
        del form.fields["remove_webhook"]
    context = {
        "rows": [(label, [(c.label, f"{c}:{topic}") for c in Channel]) for topic, label in ROWS.items()],
        "wanted": wanted,
        "sends_email": bool(settings.EMAIL_HOST),
        "recent": Message.objects.filter(user=user)[:10],
    }
    return form_page(request, form, perform, template="people/notice_settings.html", **context)
