"""Fields that the budget forms and filters share."""

from collections.abc import Callable, Iterable
from datetime import date
from html import escape
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.forms.utils import flatatt
from django.utils.html import format_html
from django.utils.safestring import SafeString

from budgets.earmarks import known_models
from budgets.models import TreeNode
from common.forms import DateInput

FIRST_DAY, LAST_DAY = date(1971, 1, 1), date(2198, 12, 31)  # Inside what a quarter can name, in any fiscal year.


class LongSelect(forms.Select):
    """Django renders a template for each option, which takes most of a second for a large tree."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        choices: Any = self.choices
        chosen = str(value)
        options = []
        for key, label in choices:
            selected = " selected" if str(key) == chosen else ""
            options.append(f'<option value="{escape(str(key))}"{selected}>{escape(str(label))}</option>')
        attributes = flatatt(self.build_attrs(self.attrs, attrs))
        return format_html('<select name="{}"{}>{}</select>', name, attributes, SafeString("".join(options)))


class NodeField(forms.TypedChoiceField):
    """One of the nodes given, or None where `nothing` names a choice that is no node."""

    widget = LongSelect
    NOTHING = "none"

    def __init__(
        self,
        label: str,
        nodes: Iterable[TreeNode],
        *,
        describe: Callable[[TreeNode], str] = str,
        nothing: str | None = None,
        prompt: str = "Choose…",
        **options: Any,
    ) -> None:
        by_id = {str(node.pk): node for node in nodes}
        choices = [(self.NOTHING, nothing)] if nothing else []
        choices += [(key, describe(node)) for key, node in by_id.items()]
        if len(choices) != 1 or not options.get("required", True):
            choices.insert(0, ("", prompt))
        super().__init__(label=label, choices=choices, coerce=by_id.get, empty_value=None, **options)


class DayField(forms.DateField):
    widget = DateInput
    default_validators = [MinValueValidator(FIRST_DAY), MaxValueValidator(LAST_DAY)]


def add_models_field(form: forms.Form, help_text: str = "Tick none for time that is good for any model.") -> bool:
    """Only where the site has models to choose between, which is what it returns."""
    if has_choice := len(models := known_models()) > 1:
        form.fields["models"] = forms.MultipleChoiceField(
            label="Only for",
            choices=[(model.key, model.name) for model in models],
            widget=forms.CheckboxSelectMultiple,
            required=False,
            help_text=help_text,
        )
    return has_choice
