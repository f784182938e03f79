from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from assistant.asker import Asker
from assistant.quoting import wording
from assistant.quoting.asking import FIELDS, quote_asked
from assistant.quoting.options import Option
from assistant.quoting.quote import Quote
from common import clock
from common.errors import Refused
from common.templatetags.figures import span
from people.access import user_of
from scheduler_bridge.models import Cluster
from scheduler_bridge.state.start_wording import brief_start


class QuoteForm(forms.Form):
    project = forms.CharField(required=False, max_length=1000, widget=forms.TextInput({"list": "projects"}))
    gpus = forms.FloatField(required=False, label="GPUs for each job")
    hours = forms.FloatField(required=False, label="Hours for each job")
    count = forms.IntegerField(required=False, label="Jobs", widget=forms.NumberInput({"placeholder": "1"}))
    model = forms.CharField(required=False, max_length=200, widget=forms.TextInput({"placeholder": "Any"}))
    cluster = forms.ChoiceField(
        required=False, choices=lambda: [("", "Any"), *Cluster.objects.values_list("name", "name")]
    )
    script = forms.CharField(
        required=False,
        strip=False,
        label="An sbatch script or a Kubernetes manifest",
        help_text="The fields above go before its own values.",
        widget=forms.Textarea({"rows": 10, "spellcheck": "false", "style": "font-family: monospace; width: 100%"}),
    )

    def clean_script(self) -> str:
        return self.cleaned_data["script"].replace("\r\n", "\n")  # A browser sends every line end so.


def quote_page(request: HttpRequest) -> HttpResponse:
    """A link can hold a quote. The form posts, since a script is too long for an address and may hold secrets."""
    asker, data = Asker(user_of(request)), request.POST if request.method == "POST" else request.GET
    is_asked = request.method == "POST" or "gpus" in data
    form = QuoteForm(data) if is_asked else QuoteForm(initial={name: data.get(name) for name in FIELDS})
    projects = asker.tree().projects().filter(archived_s=None).values_list("path", flat=True)
    context: dict[str, Any] = {"form": form, "projects": projects[:1000]}
    if form.is_valid():
        try:
            context |= _shown(quote_asked(asker, **form.cleaned_data))
        except Refused as error:
            form.add_error(error.field if error.field in FIELDS else None, str(error))
    return render(request, "assistant/quote.html", context)


def _shown(quote: Quote) -> dict[str, Any]:
    return {
        "quote": quote,
        "price": wording.price_text(quote),
        "verdict": wording.verdict(quote),
        "outlook": wording.outlook_text(quote),
        "warnings": wording.warnings(quote),
        "tables": [(wording.work_text(found[0]), list(map(_row, found))) for found in quote.choices],
    }


def _row(option: Option) -> dict[str, Any]:
    now_s, start = clock.now_s(), option.start
    row = {"option": option, "start": brief_start(start, now_s), "length_s": option.end_s - option.start_s}
    if start and start.earliest_s is not None and start.earliest_s != start.latest_s:
        latest = f"over {span(start.horizon_s - now_s)}" if start.latest_s is None else span(start.latest_s - now_s)
        row["range"] = f"{span(start.earliest_s - now_s)} to {latest}"
    return row
