from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.cache import never_cache

from common.editing import EditForm, guarded
from common.forms import form_page, posted
from people.access import user_of
from people.delivery.models import Channel, Message
from people.delivery.preferences import ROWS, SWITCHES, preference_of, queue_test, save_preference
from people.delivery.webhooks import allowed_addresses


class SettingsForm(EditForm):
    wanted = forms.MultipleChoiceField(label="Switches", choices=[(name, name) for name in SWITCHES], required=False)
    webhook_url = forms.CharField(label="Chat webhook", max_length=1_000, required=False)
    remove_webhook = forms.BooleanField(label="Remove the saved webhook", required=False)


@never_cache
@guarded("people")
def notice_settings(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    preference = preference_of(user)

    def perform(form: SettingsForm) -> str:
        kept = "" if form.cleaned_data.get("remove_webhook") else preference.webhook_url
        muted = set(SWITCHES) - set(form.cleaned_data["wanted"])
        if form.edited:
            save_preference(user=user, muted=muted, webhook_url=form.cleaned_data["webhook_url"] or kept)
        messages.success(request, form.outcome())
        if "test" in request.POST:
            queue_test(user)
            messages.success(request, "A test is on its way.")
        return reverse("notice-settings")

    form = SettingsForm(posted(request), initial={"wanted": sorted(set(SWITCHES) - set(preference.muted))})
    hosts = " or ".join(allowed_addresses())
    form.fields["webhook_url"].help_text = (
        f"The address of an incoming webhook of Slack, Teams Workflows or a chat like them, on {hosts}."
        if hosts
        else "No chat message is sent until an admin lists the chat's host in GPUFOLIO_WEBHOOK_HOSTS."
    )
    if preference.webhook_url:  # The address is a secret.
        form.fields["webhook_url"].help_text = "One is saved, and is not shown. Give another to replace it."
    else:
        del form.fields["remove_webhook"]
    context = {
        "rows": [(label, [(c.label, f"{c}:{topic}") for c in Channel]) for topic, label in ROWS.items()],
        "sends_email": bool(settings.EMAIL_HOST),
        "recent": Message.objects.filter(user=user)[:10],
    }
    return form_page(request, form, perform, template="people/notice_settings.html", **context)
