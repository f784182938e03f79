from decimal import Decimal
from typing import Any

from django import forms

from budgets.ledger import MAX_GPU_HOURS, to_gpu_seconds
from budgets.models import GpuModel
from budgets.supply import pools
from common.templatetags.figures import cards


class HoursField(forms.DecimalField):
    """GPU-hours in, GPU-seconds out."""

    def __init__(self, label: str, **options: Any) -> None:
        super().__init__(label=label, min_value=Decimal(0), max_value=Decimal(MAX_GPU_HOURS), **options)

    def clean(self, value: Any) -> int | None:
        gpu_hours = super().clean(value)
        return None if gpu_hours is None else to_gpu_seconds(gpu_hours)


class PoolField(forms.TypedChoiceField):
    """A cluster's name and one of its models, or with `whole` also None for all of them."""

    def __init__(self, label: str, *, whole: bool = False) -> None:
        found: dict[str, tuple[str, GpuModel | None]] = {}
        choices = []
        for pool in pools():
            if whole and f":{pool.cluster}" not in found:
                found[f":{pool.cluster}"] = (pool.cluster, None)
                choices.append((f":{pool.cluster}", f"All of {pool.cluster}"))
            key = f"{pool.model_id}:{pool.cluster}"
            found[key] = (pool.cluster, pool.model)
            choices.append((key, f"{pool.model} in {pool.cluster} ({cards(pool.installed_parts)} cards)"))
        help_text = "" if choices else "No cluster is known yet. An operator must import its nodes first."
        super().__init__(label=label, choices=choices, coerce=found.get, help_text=help_text)


def long_text(label: str, *, rows: int = 3, max_length: int = 2_000, **options: Any) -> forms.CharField:
    return forms.CharField(label=label, widget=forms.Textarea({"rows": rows}), max_length=max_length, **options)
