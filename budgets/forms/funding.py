"""Forms that move GPU time."""

import hashlib
import secrets
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from django import forms
from django.db import transaction

from budgets.earmarks import weight_of
from budgets.forms.fields import DayField, NodeField, add_models_field
from budgets.ledger import MAX_REASON_LENGTH, Window, free_by_node, to_gpu_seconds
from budgets.models import Earmark, Entry, Role, TreeNode
from budgets.quarters import Quarter
from budgets.repeats import CONFIRMED, earlier_twin
from budgets.supply import promised_by_models
from common.database import lock
from common.errors import Conflict, Refused
from common.templatetags.figures import hours, when
from engine.units import HOUR_S
from people.models import User

SENT_BEFORE = "This form was sent before, and its move was made then. Nothing more was moved."


class MovementForm(forms.Form):
    gpu_hours = forms.DecimalField(label="GPU-hours", min_value=Decimal("0.01"), max_digits=14, decimal_places=2)
    reason = forms.CharField(max_length=MAX_REASON_LENGTH, help_text="Kept in the ledger, where both sides read it.")
    key = forms.CharField(widget=forms.HiddenInput, max_length=100, initial=secrets.token_urlsafe)
    folded: tuple[str, ...] = ()  # Fields that show only under `fold_label`.
    fold_label = "For certain models only"

    def __init__(self, data: Any, *, quarter: Quarter, **options: Any) -> None:
        super().__init__(data, **options)
        self.quarter = quarter

    def offer_models(self, user: User, *, may_promise: bool = False) -> bool:
        """To one who holds time for certain models, or who may make some. Returns whether they hold any."""
        holds_some = bool(promised_by_models(self.quarter, TreeNode.objects.where_role(user, Role.OWNER)))
        if (holds_some or may_promise) and add_models_field(self):
            label = "The amount is in card-hours of these models, as in “30,000 H100-hours”"
            self.fields["in_card_hours"] = forms.BooleanField(label=label, required=False)
            self.order_fields(["gpu_hours", "models", "in_card_hours"])
            is_ticked = self["models"].data or self["in_card_hours"].data
            if not (is_ticked or (may_promise and Earmark.objects.exclude(keys="").exists())):
                self.folded = ("models", "in_card_hours")
        return holds_some

    def move(self, change: Callable[[], Entry]) -> Entry | None:
        """Return None if this very form was sent before, so that nothing moved.

        After "Back", a browser may load a new key and put the old values back, so a repeat is asked about.
        """
        with transaction.atomic():
            lock("budgets")
            newest = Entry.objects.values_list("pk", flat=True).first() or 0
            entry = change()
            if entry.pk <= newest:
                return None
            if not self.data.get("again") and (twin := earlier_twin(entry)):
                self.fields["again"] = forms.BooleanField(label="Move the same amount a second time", required=False)
                raise Conflict(f"You made the same move on {when(twin.at_s)}. Nothing more has been moved.")
        return entry

    def terms(self) -> dict[str, Any]:
        """The arguments that every change to the ledger takes."""
        # The key covers the values, so a form sent twice acts once, but one that was edited after "Back" acts again.
        models, gpu_hours = self.cleaned_data.get("models"), self.cleaned_data["gpu_hours"]
        sent = repr([str(self.quarter), *(self.data.get(name) for name in self.fields), *(models or ())])
        if self.cleaned_data.get("in_card_hours"):
            gpu_hours *= weight_of(models or (), self.cleaned_data.get("first_day") or self.quarter.first_day)
        return ({"models": models} if models else {}) | {
            "quarter": self.quarter,
            "gpu_seconds": to_gpu_seconds(gpu_hours),
            "reason": self.cleaned_data["reason"],
            "key": hashlib.sha256(sent.encode()).hexdigest() + (CONFIRMED if self.data.get("again") else ""),
        }


class GrantForm(MovementForm):
    first_day = DayField(required=False, help_text="For a burst before a deadline. Leave both empty for the quarter.")
    last_day = DayField(required=False)

    def __init__(self, data: Any, *, user: User, quarter: Quarter, target: TreeNode | None) -> None:
        super().__init__(data, quarter=quarter)
        owned = list(TreeNode.objects.where_role(user, Role.OWNER))
        spare = free_by_node(quarter, user)
        sources = [n for n in owned if n.kind == TreeNode.Kind.PORTFOLIO and (not target or n.is_above(target))]
        with_spare = [node.pk for node in sources if spare.get(node.pk)]
        self.can_give = self.offer_models(user, may_promise=user.is_superuser) or bool(with_spare) or user.is_superuser
        self.fields["source"] = NodeField(
            "From",
            sources,
            describe=_with_spare(spare),
            nothing="The site's supply (new time)" if user.is_superuser else None,
            initial=with_spare[-1] if target and with_spare else NodeField.NOTHING,
        )
        self.fields["target"] = NodeField("To", [target] if target else owned)
        self.order_fields(["source", "target"])

    def window(self) -> Window | None:
        first, last = self.cleaned_data["first_day"], self.cleaned_data["last_day"]
        return (first or self.quarter.first_day, last or self.quarter.last_day) if first or last else None


class TransferForm(MovementForm):
    def __init__(self, data: Any, *, user: User, quarter: Quarter, target: TreeNode | None) -> None:
        super().__init__(data, quarter=quarter)
        owned = list(TreeNode.objects.where_role(user, Role.OWNER))
        self.offer_models(user)
        self.spare = free_by_node(quarter, user)
        self.fields["source"] = NodeField("From", owned, describe=_with_spare(self.spare))
        self.fields["target"] = NodeField("To", owned, initial=target and target.pk)
        self.order_fields(["source", "target"])

    def fill_in(self, source: TreeNode, gpu_hours: str, reason: str) -> None:
        """From a link, such as Undo. What the source has used meanwhile cannot come back."""
        self.initial.update(source=source.pk, reason=reason)
        field, spare = self.fields["gpu_hours"], self.spare.get(source.pk, 0)
        with suppress(forms.ValidationError, Refused):
            asked = to_gpu_seconds(field.clean(gpu_hours))
            self.initial["gpu_hours"] = gpu_hours if asked <= spare else max(0, spare) // HOUR_S
            if asked > spare:
                field.help_text = f"{source.name} can no longer spare all {hours(asked)}."


class AdjustmentForm(MovementForm):
    gpu_hours = forms.DecimalField(
        label="GPU-hours", max_digits=14, decimal_places=2, help_text="A negative amount takes spare time back."
    )


def _with_spare(spare: dict[int, int]) -> Callable[[TreeNode], str]:
    return lambda node: f"{node} ({hours(spare.get(node.pk, 0))} GPU-hours to spare)"
