from typing import Any

from django import forms

from budgets.forms.fields import FIRST_DAY, LAST_DAY, DayField, NodeField
from budgets.ledger import free_by_node
from budgets.models import Role, TreeNode
from budgets.planning.forms.fields import HoursField, PoolField, long_text
from budgets.planning.models import Request
from common import clock
from common.templatetags.figures import hours
from engine.units import HOUR_S
from people.models import User

_DAYS, _CARDS = ("first_day", "last_day"), ("pool", "cards")
FIELDS = {
    Request.Kind.TOP_UP: ("gpu_hours",),
    Request.Kind.BURST: ("gpu_hours", *_DAYS),
    Request.Kind.SERVING: (*_CARDS, *_DAYS),
    Request.Kind.RESERVATION: (*_CARDS, *_DAYS, "job_id"),
    Request.Kind.PROTECTION: (*_CARDS, "protection_hours", *_DAYS, "job_id"),
}


class RequestForm(forms.Form):
    def __init__(self, data: Any, *, kind: Request.Kind) -> None:
        super().__init__(data)
        every = {
            "gpu_hours": HoursField("GPU-hours"),
            "pool": PoolField("Which cards"),
            "cards": forms.IntegerField(label="How many", min_value=1),
            "protection_hours": forms.IntegerField(label="Hours of protection", min_value=1),
            "first_day": DayField(initial=clock.today),
            "last_day": DayField(),
            "job_id": forms.CharField(
                label="Job id",
                max_length=200,
                required=False,
                help_text="If empty, it covers the project's largest jobs, up to these cards.",
            ),
        }
        self.fields = {name: every[name] for name in FIELDS[kind]} | {"reason": long_text("Reason", max_length=1_000)}

    def values(self) -> dict[str, Any]:
        given = dict(self.cleaned_data)
        given["cluster"], given["model"] = given.pop("pool", ("", None))
        given["gpu_seconds"] = given.pop("gpu_hours", 0)
        given["protection_s"] = given.pop("protection_hours", 0) * HOUR_S
        return given


class DecisionForm(forms.Form):
    """Every field may be left out, as the inbox's buttons do."""

    def __init__(self, data: Any, *, user: User, request: Request) -> None:
        super().__init__(data)
        if request.is_for_time:
            spare = free_by_node(request.quarter, user)
            owned = TreeNode.objects.where_role(user, Role.OWNER).exclude(pk=request.project_id)
            help_text = f"Leave it empty to give the {hours(request.gpu_seconds)} asked for."
            self.fields["gpu_hours"] = HoursField("GPU-hours", required=False, help_text=help_text)
            self.fields["source"] = NodeField(
                "From",
                sorted((node for node in owned if spare.get(node.pk, 0) > 0), key=lambda node: -spare[node.pk]),
                describe=lambda node: f"{node} ({hours(spare[node.pk])} GPU-hours to spare)",
                prompt="The nearest portfolio that has enough in hand",
                required=False,
            )
        self.fields["note"] = forms.CharField(label="Note to the project", max_length=1_000, required=False)


class _MomentField(forms.DateTimeField):
    widget = forms.DateTimeInput({"type": "datetime-local"})

    def clean(self, value: Any) -> int:
        moment = super().clean(value)
        if not FIRST_DAY <= moment.date() <= LAST_DAY:
            raise forms.ValidationError(f"The day must be from {FIRST_DAY} to {LAST_DAY}.")
        return int(moment.timestamp())


class MaintenanceForm(forms.Form):
    def __init__(self, data: Any) -> None:
        super().__init__(data)
        zone = clock.now().tzinfo
        self.fields = {
            "pool": PoolField("Which cards", whole=True),
            "cards": forms.IntegerField(label="How many", min_value=1, required=False, help_text="Empty is all."),
            "start": _MomentField(label=f"Start ({zone})"),
            "end": _MomentField(label=f"End ({zone})"),
            "reason": forms.CharField(max_length=200, help_text="Everyone can read it."),
        }
