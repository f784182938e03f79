"""Signing in, and the three ways to a password: the set-up link, an invitation, and the old password."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache

from common.errors import Refused
from common.forms import form_page, posted
from people.access import user_of
from people.forms import ChangePasswordForm, FirstAdminForm, PasswordForm
from people.onboarding import check_setup_link, create_first_admin
from people.passwords import set_password, user_for_link
from people.users import active_admins


class SignIn(LoginView):
    template_name = "people/login.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(
            has_admin=active_admins().exists(),
            has_oidc=bool(settings.OIDC_ISSUER),
            invitation=self.request.GET.get("invitation", ""),
            **context,
        )


@login_not_required
@never_cache
def setup(request: HttpRequest, signature: str) -> HttpResponse:
    check_setup_link(signature)

    def perform(form: FirstAdminForm) -> str:
        values = {name: form.cleaned_data[name] for name in ("username", "full_name", "password")}
        login(request, create_first_admin(signature=signature, **values))
        return "/"

    return form_page(
        request,
        FirstAdminForm(posted(request)),
        perform,
        title="Set up gpufolio",
        intro="Make the first admin, who funds the projects and invites everyone else. This link works once.",
        submit="Make the admin and sign in",
    )


@login_not_required
@never_cache
def follow_link(request: HttpRequest, user_id: int, signature: str) -> HttpResponse:
    user = user_for_link(user_id, signature)

    def perform(form: PasswordForm) -> str:
        revoked = set_password(user=user, password=form.cleaned_data["password"])
        login(request, user)
        if revoked:
            messages.warning(request, "Your API tokens were revoked with the old password. Make new ones.")
        return "/"

    return form_page(
        request,
        PasswordForm(posted(request)),
        perform,
        template="people/welcome.html",
        person=user,
        invitation=f"{user_id}/{signature}",
        has_oidc=bool(settings.OIDC_ISSUER),
        has_ldap=bool(settings.LDAP_URL),
    )


def change_password(request: HttpRequest) -> HttpResponse:
    user = user_of(request)

    def perform(form: ChangePasswordForm) -> str:
        if not user.check_password(form.cleaned_data["current"]):
            raise Refused("That is not your current password.", field="current")
        revoked = set_password(user=user, **{name: form.cleaned_data[name] for name in ("password", "keep_tokens")})
        update_session_auth_hash(request, user)
        also = " Your API tokens are revoked." if revoked else ""
        messages.success(request, f"Your password is changed, and you are signed out everywhere else.{also}")
        return "/"

    form = ChangePasswordForm(posted(request))
    return form_page(request, form, perform, title="Change your password", submit="Change it", back="/")


@never_cache
def session(request: HttpRequest) -> HttpResponse:
    """Open pages ask this, and learn from the redirect to the sign-in page that the session has ended."""
    return HttpResponse(status=204)
