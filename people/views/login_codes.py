from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from common.errors import Refused
from common.forms import posted
from people.access import user_of
from people.login_codes import approve_login, waiting_login


class LoginCodeForm(forms.Form):
    code = forms.CharField(max_length=20, widget=forms.TextInput({"autocomplete": "off", "autofocus": True}))


def approve(request: HttpRequest) -> HttpResponse:
    """The code is typed and never taken from a link, and who asks is shown before anything is given."""
    form, waiting = LoginCodeForm(posted(request)), None
    if form.is_valid():
        try:
            waiting = waiting_login(form.cleaned_data["code"])
            if "approve" in request.POST:
                approve_login(actor=user_of(request), waiting=waiting)
                messages.success(request, f"{waiting.machine} is signed in. Go back to its terminal.")
                return redirect("tokens")
        except Refused as error:
            form.add_error("code", str(error))
    return render(request, "people/approve_login.html", {"form": form, "waiting": None if form.errors else waiting})
