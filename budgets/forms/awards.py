"""Forms for an award's terms, and for what it gives a project."""

from decimal import Decimal
from typing import Any

from django import forms
from django.conf import settings

from budgets.awards.funding import MAX_SPLIT, quarters_of
from budgets.awards.terms import MAX_FUNDER_LENGTH, MAX_REFERENCE_LENGTH, Terms, bought_by
from budgets.forms.fields import DayField, NodeField, add_models_field
from budgets.frozen import closed_quarters
from budgets.ledger import to_gpu_seconds
from budgets.models import Award, TreeNode
from budgets.quarters import Quarter
from common.editing import EditForm


def _amount(label: str, **options: Any) -> forms.DecimalField:
    return forms.DecimalField(label=label, min_value=Decimal(0), max_digits=16, decimal_places=4, **options)


def _split() -> forms.IntegerField:
    help_text = "Optional, for a project with several funders: awards with 60 and 40 pay that part of each hour."
    return forms.IntegerField(min_value=0, max_value=MAX_SPLIT, required=False, help_text=help_text)


def _projects() -> list[TreeNode]:
    return list(TreeNode.objects.projects().filter(archived_s=None))


class TermsForm(EditForm):
    reference = forms.CharField(max_length=MAX_REFERENCE_LENGTH, help_text="The funder's number or name for it.")
    funder = forms.CharField(max_length=MAX_FUNDER_LENGTH, required=False)
    first_day = DayField()
    last_day = DayField()
    gpu_hours = _amount("Amount in GPU-hours", required=False)
    money = _amount(f"Or in {settings.CURRENCY}", required=False, help_text="Money pays the rate card's prices.")
    price = _amount(
        f"{settings.CURRENCY} a GPU-hour",
        required=False,
        help_text="Optional: the price at which budgets show the money. Default: the dearest on the rate card.",
    )

    def terms(self) -> Terms:
        given = {name: self.cleaned_data[name] for name in TermsForm.base_fields}
        gpu_hours = given.pop("gpu_hours")
        return Terms(gpu_seconds=None if gpu_hours is None else to_gpu_seconds(gpu_hours), **given)


class NewAwardForm(TermsForm):
    def __init__(self, data: Any, *, project: TreeNode | None) -> None:
        super().__init__(data)
        self.fields["project"] = NodeField(
            "Project",
            _projects(),
            required=False,
            initial=project and project.pk,
            prompt="Several, or not known yet",
            help_text="It gets the whole award, spread evenly over its days.",
        )
        add_models_field(self)
        self.fields["split"] = _split()

    def clean(self) -> None:
        if not self.cleaned_data.get("project") and (self.cleaned_data.get("models") or self.cleaned_data.get("split")):
            self.add_error("project", "Models and a split are set for each project. Choose one, or leave them out.")


class FundingForm(forms.Form):
    def __init__(self, data: Any, *, award: Award, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        self.award, closed = award, closed_quarters()
        quarters = [str(q) for q in quarters_of(award.first_day, award.last_day) if q not in closed]
        self.fields["project"] = NodeField("Project", _projects())
        self.fields["gpu_hours"] = _amount(
            settings.CURRENCY if award.price_milli else "GPU-hours",
            help_text="It replaces what the project has of this award for the same models.",
        )
        self.fields["period"] = forms.ChoiceField(
            label="For",
            required=False,
            choices=[("", "The whole award, spread evenly over its days"), *zip(quarters, quarters, strict=True)],
        )
        add_models_field(self)
        self.fields["split"] = _split()

    def values(self) -> dict[str, Any]:
        given, price_milli = self.cleaned_data, self.award.price_milli
        return {
            "project": given["project"],
            "gpu_seconds": bought_by(given["gpu_hours"], price_milli)
            if price_milli
            else to_gpu_seconds(given["gpu_hours"]),
            "quarter": Quarter.parse(given["period"]) if given["period"] else None,
            "models": given.get("models", ()),
            "split": given["split"],
        }
