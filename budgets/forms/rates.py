from django import forms
from django.conf import settings

from budgets.forms.fields import DayField
from common.editing import EditForm


class RateForm(EditForm):
    unguarded = ("model", "cluster", "since")

    model = forms.CharField(label="GPU model", max_length=200)
    cluster = forms.CharField(required=False, max_length=100, help_text="Optional: for this cluster's usage alone.")
    since = DayField(
        label="From",
        required=False,
        help_text="Usage from this day on is charged again. If empty: the first usage for a first rate, or else today.",
    )
    weight = forms.DecimalField(
        initial=1, max_digits=12, decimal_places=3, help_text="GPU-hours of budget that one card-hour costs."
    )
    price = forms.DecimalField(
        required=False, max_digits=12, decimal_places=3, help_text=f"Optional, in {settings.CURRENCY} a card-hour."
    )
    speed = forms.DecimalField(
        required=False,
        max_digits=12,
        decimal_places=3,
        help_text="Optional, for every day and cluster: a model at 2 runs a job in half the time of one at 1.",
    )
