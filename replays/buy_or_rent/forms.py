from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from django import forms

from budgets.models import GpuModel
from common.forms import DateInput
from engine.capacity.changes import Action, Named
from engine.policy import PolicyName
from replays.buy_or_rent.checking import MOST_OPTIONS
from replays.buy_or_rent.question import NAMED, POLICIES, RENT_AFTER_HOURS, Question, Step, step_from
from replays.sides import POLICIES as POLICY_LABELS
from scheduler_bridge.models import Cluster

ROWS = 2 * MOST_OPTIONS
STEP_FIELDS = ("action", "cards", "model", "price", "purchase", "after_hours", "node_cards")
_SETTINGS = ("growth_percent", "target_hours", "life_years", "checkpoint_percent")


class ComparisonForm(forms.Form):
    """Each row is a change. It begins an option, or with `and` joins the one above. A row without cards is unused."""

    cluster = forms.ModelChoiceField(Cluster.objects.all(), to_field_name="name", empty_label=None)
    first_day = forms.DateField(widget=DateInput)
    last_day = forms.DateField(widget=DateInput)
    growth_percent = forms.IntegerField(label="More demand, in percent")
    target_hours = forms.FloatField(label="Target p90 wait, in hours")
    named_models = forms.ChoiceField(label="Jobs tied to a model or partition", choices=list(NAMED.items()))
    life_years = forms.FloatField(label="Years to write off a purchase")
    policy = forms.ChoiceField(choices=[(name, POLICY_LABELS[name][0]) for name in POLICIES])
    checkpoint_percent = forms.IntegerField(label="Jobs that checkpoint, in percent")

    def __init__(self, data: Any, question: Question) -> None:
        steps = [(place, step) for option in question.options for place, step in enumerate(option)]
        super().__init__(data, initial=question.to_json() | dict(_initial_rows(steps)))
        self.row_count = max(ROWS, len(steps))
        for row in range(self.row_count):
            self.fields |= {f"{name}_{row}": field for name, field in _row_fields(row).items()}
        known = GpuModel.objects.in_bulk(field_name="key")
        typed = [str(self[f"model_{row}"].value() or "").strip() for row in range(self.row_count)]
        self.models = {name.casefold(): name for name in typed if name and name.isprintable()}
        self.models |= {key: model.name for key, model in known.items()}
        for key, name in self.models.items():
            stored = (key in known and known[key].speed_milli) or 0
            self.fields[f"speed_{key}"] = forms.FloatField(
                label=name,
                required=False,
                initial=question.speeds.get(key) or stored / 1000 or None,
                widget=forms.NumberInput({"placeholder": "unknown"}),
            )

    def history_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("cluster", "first_day", "last_day", "growth_percent", "target_hours")]

    def assumption_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("named_models", "life_years", "policy", "checkpoint_percent")]

    def speed_fields(self) -> list[forms.BoundField]:
        return [self[f"speed_{key}"] for key in sorted(self.models)]

    def rows(self) -> list[list[forms.BoundField]]:
        return [[self[f"{name}_{row}"] for name in ("joins", *STEP_FIELDS)] for row in range(self.row_count)]

    def clean(self) -> None:
        for row in range(self.row_count):
            given = {name for name in STEP_FIELDS[1:] if self.cleaned_data.get(f"{name}_{row}") not in (None, "")}
            for name in {"cards", "model"} - given if given else ():
                if f"{name}_{row}" not in self.errors:
                    self.add_error(f"{name}_{row}", "Fill this in, or empty the row.")

    def question(self) -> Question:
        values = self.cleaned_data
        options: list[list[Step]] = []
        for row in range(self.row_count):
            if values[f"cards_{row}"] is not None:
                if values[f"joins_{row}"] != "and" or not options:
                    options.append([])
                step = {name: values[f"{name}_{row}"] for name in STEP_FIELDS}
                options[-1].append(step_from(step | {"action": step["action"] or Action.BUY}))
        return Question(
            cluster=values["cluster"].name,
            first_day=values["first_day"],
            last_day=values["last_day"],
            options=tuple(map(tuple, options)),
            speeds={name: speed for key, name in self.models.items() if (speed := values[f"speed_{key}"]) is not None},
            named_models=Named(values["named_models"]),
            policy=PolicyName(values["policy"]),
            **{name: values[name] for name in _SETTINGS},
        )


def _initial_rows(steps: list[tuple[int, Step]]) -> Iterator[tuple[str, object]]:
    for row, (place, step) in enumerate(steps):
        yield f"joins_{row}", "and" if place else "or"
        yield from ((f"{name}_{row}", value) for name, value in asdict(step).items())


def _row_fields(row: int) -> dict[str, forms.Field]:
    actions = [(action, action.capitalize()) for action in Action]
    fields: dict[str, forms.Field] = {
        "joins": forms.ChoiceField(label="Joins the option above", choices=[("or", "Or"), ("and", "and")]),
        "action": forms.ChoiceField(label="Change", choices=actions),
        "cards": forms.IntegerField(label="Cards"),
        "model": forms.CharField(label="Model", max_length=200, widget=forms.TextInput({"list": "models"})),
        "price": forms.FloatField(label="Price of a card-hour"),
        "purchase": forms.FloatField(label="Purchase price of a card"),
        "after_hours": forms.FloatField(label="Rent after hours"),
        "node_cards": forms.IntegerField(label="Cards in a node"),
    }
    hints = {"cards": " ", "purchase": " ", "after_hours": str(RENT_AFTER_HOURS), "node_cards": "as today"}
    for name, field in fields.items():
        field.required = False
        field.widget.attrs["aria-label"] = f"{field.label}, row {row + 1}"
        if name in hints:
            field.widget.attrs["placeholder"] = hints[name]
    return fields
