from django import forms

from common.editing import EditForm
from people.models import Token
from people.tokens import DEFAULT_DAYS, MAX_DAYS

ADMIN_HELP = "Funds the tree, sets rates and manages logins. Can do everything."
OPERATOR_HELP = "Sees every project and job, runs the clusters, and imports nodes and jobs."


def _password(label: str, autocomplete: str = "new-password", help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, max_length=1_000, widget=widget, help_text=help_text)


def _vouched(initial: bool | None = None) -> forms.BooleanField:
    help_text = "The login is then linked to that user on every cluster, and sees their jobs."
    label = "The clusters know this person by the same name"
    return forms.BooleanField(label=label, required=False, help_text=help_text, initial=initial)


def _email() -> forms.EmailField:
    return forms.EmailField(label="Email (optional)", required=False, help_text="Where their notices are mailed.")


class NameForm(forms.Form):
    username = forms.CharField(
        max_length=150,
        widget=forms.TextInput({"autocapitalize": "none", "autofocus": True}),
        help_text="Use the name that the scheduler knows, if there is one.",
    )
    full_name = forms.CharField(label="Full name (optional)", max_length=150, required=False)


class PasswordForm(forms.Form):
    password = _password("New password", help_text="At least 8 characters, not a common one, and unlike your name.")
    again = _password("New password again")

    def clean_again(self) -> str:
        if self.cleaned_data["again"] != self.data.get("password"):
            raise forms.ValidationError("The two passwords differ.")
        return self.cleaned_data["again"]


class FirstAdminForm(PasswordForm, NameForm):
    pass


class ChangePasswordForm(PasswordForm):
    field_order = ["current"]
    current = _password("Current password", "current-password")
    keep_tokens = forms.BooleanField(
        label="Keep my API tokens", required=False, help_text="Only if nobody else can have known the old password."
    )


class InviteForm(NameForm):
    email = _email()
    vouched = _vouched(initial=True)
    operator = forms.BooleanField(required=False, help_text=OPERATOR_HELP)
    admin = forms.BooleanField(required=False, help_text=ADMIN_HELP)


class LoginForm(EditForm):
    email = _email()
    vouched = _vouched()
    active = forms.BooleanField(required=False, help_text="Without this it cannot sign in, and its tokens are revoked.")
    operator = forms.BooleanField(required=False, help_text=OPERATOR_HELP)
    admin = forms.BooleanField(required=False, help_text=ADMIN_HELP)


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, widget=forms.TextInput({"placeholder": "What will use it"}))
    scope = forms.ChoiceField(choices=Token.Scope.choices)
    days = forms.IntegerField(
        label="Days it lasts",
        min_value=1,
        max_value=MAX_DAYS,
        initial=DEFAULT_DAYS,
        required=False,
        widget=forms.NumberInput({"placeholder": DEFAULT_DAYS}),
    )

    def clean_days(self) -> int:
        return self.cleaned_data["days"] or DEFAULT_DAYS
