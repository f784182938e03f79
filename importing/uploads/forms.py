from typing import Any

from django import forms
from django.http import HttpRequest

from importing.uploads.kinds import kinds_for
from importing.uploads.options import DATE_ORDERS, DECIMALS, HELP, check_quarter, check_zone
from importing.uploads.receiving import TooLarge, check_size
from people.access import user_of

FLAGS = {
    name: f"--{name.replace('_', '-')}"
    for name in ("columns", "timezone", "encoding", "delimiter", "decimal", "date_order", "sheet")
}
MAIN = ("kind", "file", "cluster")
AUTOMATIC = ("", "As the file shows")


def _text(name: str, **options: Any) -> forms.CharField:
    return forms.CharField(required=False, max_length=2_000, help_text=HELP[name], **options)


class OptionsForm(forms.Form):
    kind = forms.ChoiceField()
    cluster = _text("cluster", widget=forms.TextInput({"list": "clusters", "autocomplete": "off"}))
    model = _text("model")
    period = _text("period", label="Quarter", validators=[check_quarter])
    replace = forms.BooleanField(label=HELP["replace"].rstrip("."), required=False)
    correct_past = forms.BooleanField(label=HELP["correct_past"].rstrip("."), required=False)
    as_typed = forms.BooleanField(label="Take jobs that another cluster has too", required=False)
    columns = _text("columns")
    timezone = _text("timezone", label="Time zone", validators=[check_zone])
    encoding = _text("encoding")
    delimiter = _text("delimiter", strip=False)
    decimal = forms.ChoiceField(
        label="Decimal mark", choices=[AUTOMATIC, *DECIMALS], required=False, help_text=HELP["decimal"]
    )
    date_order = forms.ChoiceField(choices=[AUTOMATIC, *DATE_ORDERS], required=False, help_text=HELP["date_order"])
    sheet = _text("sheet")

    def __init__(self, request: HttpRequest, *data: Any, **options: Any) -> None:
        super().__init__(*data, **options)
        self.request = request
        kinds = [(kind, kind.capitalize()) for kind in kinds_for(user_of(request))]
        self.fields["kind"] = forms.ChoiceField(label="What to import", choices=kinds)

    def main_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name in MAIN]

    def other_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in (*MAIN, *FLAGS)]

    def reading_fields(self) -> list[tuple[forms.BoundField, str]]:
        """Each with its flag in the commands, since that is how faults name it."""
        return [(self[name], flag) for name, flag in FLAGS.items()]

    def has_options(self) -> bool:
        return any(field.value() for field in self if field.name not in MAIN)

    def clean_cluster(self) -> str:
        if self.cleaned_data.get("kind") in ("nodes", "jobs") and not self.cleaned_data["cluster"]:
            raise forms.ValidationError("Name the cluster that the file is about.")
        return self.cleaned_data["cluster"]


class UploadForm(OptionsForm):
    field_order = ["kind", "file"]
    file = forms.FileField(max_length=200, help_text="CSV, TSV, xlsx or sacct output. Text may be gzipped.")

    def clean(self) -> None:
        try:
            check_size(self.request)
        except TooLarge as error:
            self.errors.pop("file", None)  # The file was dropped, so it would read as missing.
            self.add_error("file", str(error))
