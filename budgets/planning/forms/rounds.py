from collections.abc import Sequence
from typing import Any

from django import forms

from budgets.forms.fields import DayField
from budgets.planning.forms.fields import HoursField, long_text
from budgets.planning.models import Criterion, Outcome
from budgets.planning.reviews import MARKS
from budgets.planning.rounds import MAX_CRITERIA, Weighted
from budgets.supply import pools
from common.editing import EditForm, ListField
from common.templatetags.figures import percent

PARTS = ("name", "description", "weight")


class RoundForm(EditForm):
    brief = long_text("What this portfolio is looking for", rows=2, required=False)
    deadline = DayField(label="Last day for proposals")
    reviewers = ListField(
        separator=", ",
        required=False,
        max_length=5_000,
        help_text="Usernames, with commas between. They read every proposal. Marks stay when a name is taken off.",
    )

    def __init__(self, data: Any, *, criteria: Sequence[Weighted] | None, **options: Any) -> None:
        """With no `criteria` they are fixed, and the form leaves them out."""
        super().__init__(data, **options)
        self.row_count = 0 if criteria is None else MAX_CRITERIA
        self.rows_shown = max(4, len(criteria or ()) + 1) if data is None else MAX_CRITERIA
        for index in range(self.row_count):
            fields = {
                "name": forms.CharField(label="Criteria", max_length=100, required=False),
                "description": forms.CharField(label="Criteria", max_length=500, required=False),
                "weight": forms.IntegerField(label="Criteria", min_value=1, max_value=100, required=False),
            }
            for part, field in fields.items():
                field.widget.attrs["aria-label"] = f"Criterion {index + 1}, {part}"
                field.initial = getattr(criteria[index], part) if criteria and index < len(criteria) else None
                self.fields[f"{part}_{index}"] = field
        self.together = [name for name in self.fields if name not in self.base_fields]  # Rows can shift.

    def criterion_rows(self) -> list[list[forms.BoundField]]:
        return [[self[f"{part}_{index}"] for part in PARTS] for index in range(self.row_count)]

    def other_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.base_fields]

    def values(self) -> dict[str, Any]:
        given = self.cleaned_data
        rows = ([given[f"{part}_{index}"] for part in PARTS] for index in range(self.row_count))
        criteria = [Weighted(name, weight or 0, description) for name, description, weight in rows if name]
        return {
            "brief": given["brief"],
            "deadline": given["deadline"],
            "reviewers": given["reviewers"].replace(",", " ").split(),
            "criteria": criteria if self.row_count else None,
        }


class ProposalForm(EditForm):
    summary = long_text("What you will do, and why it matters", rows=4)
    minimum = HoursField("Minimum, in GPU-hours", help_text="With less, the work is not worth starting.")
    full = HoursField("Full amount, in GPU-hours")
    first_day = DayField()
    last_day = DayField()
    gpu_models = forms.MultipleChoiceField(
        label="Models", widget=forms.CheckboxSelectMultiple, required=False, help_text="Tick none if any will do."
    )
    outcomes = long_text(
        "Outcomes you expect", max_length=4_000, help_text="One on each line. You report on each when the quarter ends."
    )

    def __init__(self, data: Any, **options: Any) -> None:
        super().__init__(data, **options)
        if names := sorted({pool.model.name for pool in pools()}):
            self.fields["gpu_models"].choices = [(name, name) for name in names]  # type: ignore[attr-defined]
        else:
            del self.fields["gpu_models"]

    def values(self) -> dict[str, Any]:
        given = dict(self.cleaned_data)
        given["outcomes"] = [line for line in given["outcomes"].splitlines() if line.strip()]
        given["minimum_gpu_seconds"], given["full_gpu_seconds"] = given.pop("minimum"), given.pop("full")
        return given


class ReviewForm(EditForm):
    unguarded = ("version",)
    version = forms.IntegerField(widget=forms.HiddenInput, required=False)  # Of the proposal that the page showed.

    def __init__(
        self, data: Any, *, criteria: Sequence[Criterion], marks: Sequence[int], comment: str, version: int
    ) -> None:
        super().__init__(data, initial={"version": version})
        weight = sum(criterion.weight for criterion in criteria)
        for index, criterion in enumerate(criteria):
            self.fields[f"mark_{index}"] = forms.TypedChoiceField(
                label=criterion.name,
                choices=[(mark, mark) for mark in MARKS],
                coerce=int,
                widget=forms.RadioSelect,
                initial=marks[index] if marks else None,
                help_text=f"{percent(criterion.weight / weight)} of the score. {criterion.description}",
            )
        help_text = "The project's members read it, without your name, once the round is decided."
        self.fields["comment"] = long_text("Comment", rows=2, required=False, initial=comment, help_text=help_text)

    def clean(self) -> None:
        self.data["version"] = self.initial["version"]  # type: ignore[index]  # If it comes back, its page shows this.

    def marks(self) -> list[int]:
        return [mark for name, mark in self.cleaned_data.items() if name.startswith("mark_")]


class ResultsForm(EditForm):
    def __init__(self, data: Any, *, outcomes: Sequence[Outcome]) -> None:
        super().__init__(data)
        self.keys = [outcome.pk for outcome in outcomes]
        for outcome in outcomes:
            self.fields[f"verdict_{outcome.pk}"] = forms.ChoiceField(
                label=outcome.promise,
                choices=Outcome.Verdict.choices,
                widget=forms.RadioSelect,
                required=False,
                initial=outcome.verdict,
            )
            self.fields[f"result_{outcome.pk}"] = forms.CharField(
                label="What came of it", max_length=2_000, required=False, initial=outcome.result
            )

    def outcome(self) -> str:
        return "The results are in the quarter's report." if self.edited else super().outcome()

    def results(self) -> dict[int, tuple[str, str]]:
        return {key: (self.cleaned_data[f"verdict_{key}"], self.cleaned_data[f"result_{key}"]) for key in self.keys}
