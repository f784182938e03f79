from typing import Any

from django import forms

from budgets.balances import known_quarters
from common.forms import DateInput
from engine.policy import PolicyName
from replays.changes import CHECKPOINT_PERCENT
from replays.inputs.scope import clusters_with_nodes, latest_days
from replays.models import Replay
from replays.side_input import ENCODING_HELP
from replays.sides import POLICIES, Budgets
from scheduler_bridge.models import Cluster


class ReplayForm(forms.Form):
    clusters = forms.ModelMultipleChoiceField(
        Cluster.objects.all(),
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one cluster."},
    )
    first_day = forms.DateField(widget=DateInput)
    last_day = forms.DateField(widget=DateInput)
    checkpoint_percent = forms.IntegerField(
        label="Jobs that checkpoint, in percent",
        min_value=0,
        max_value=100,
        required=False,
        initial=CHECKPOINT_PERCENT,
        help_text="The rest start over when preempted, unless they declared a checkpoint.",
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        policies = [(str(name), f"{label}: {meaning}") for name, (label, meaning) in POLICIES.items()]
        quarters = [("", "Choose…"), *((str(quarter), str(quarter)) for quarter in known_quarters())]
        columns = "CSV or xlsx with the columns path, period and gpu_hours. It is not imported."
        for name in "ab":
            self.fields |= {
                f"{name}_policy": forms.ChoiceField(label="Policy", choices=policies),
                f"{name}_budgets": forms.ChoiceField(label="Budgets", choices=Budgets.choices),
                f"{name}_quarter": forms.ChoiceField(label="Quarter", choices=quarters, required=False),
                f"{name}_file": forms.FileField(label="File", required=False, help_text=columns),
                f"{name}_encoding": forms.CharField(label="Encoding", required=False, help_text=ENCODING_HELP),
            }

    def clean_checkpoint_percent(self) -> int:
        given = self.cleaned_data["checkpoint_percent"]
        return CHECKPOINT_PERCENT if given is None else given

    def history_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("clusters", "first_day", "last_day", "checkpoint_percent")]

    def side_fields(self) -> dict[str, list[forms.BoundField]]:
        parts = ("policy", "budgets", "quarter", "file", "encoding")
        return {name.upper(): [self[f"{name}_{part}"] for part in parts] for name in "ab"}


def initial_values() -> dict[str, Any]:
    """Slurm against fairshare."""
    clusters = clusters_with_nodes()
    first_day, last_day = latest_days(clusters)
    return {
        "clusters": clusters,
        "first_day": first_day,
        "last_day": last_day,
        "a_policy": PolicyName.SLURM,
        "b_policy": PolicyName.FAIRSHARE,
    }


def values_of(replay: Replay) -> dict[str, Any]:
    values = {name: getattr(replay, name) for name in ("first_day", "last_day", "checkpoint_percent")}
    values["clusters"] = list(replay.clusters.all())
    for name, side in zip("ab", replay.sides, strict=True):
        values |= {f"{name}_{part}": getattr(side, part) for part in ("policy", "budgets", "quarter")}
    return values
