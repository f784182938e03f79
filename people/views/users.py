"""The admins' pages for logins."""

from django.conf import settings
from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from common.editing import edit_page, guarded
from common.forms import posted
from common.tables import show
from engine.units import DAY_S
from people.access import require_admin, user_of
from people.forms import LoginForm
from people.models import User
from people.passwords import full_address, issue_password_link
from people.tables import UserTable
from people.tokens import revoke_access
from people.users import set_email, set_rights, vouch_for_name


def users(request: HttpRequest) -> HttpResponse:
    require_admin(user_of(request), "manage logins")
    text = request.GET.get("q", "").strip()[:200]
    named = Q(username__icontains=text) | Q(first_name__icontains=text) | Q(last_name__icontains=text)
    table = show(request, UserTable(User.objects.filter(named)), "users")
    return render(request, "people/users.html", {"table": table, "q": text})


@guarded("people")
def user(request: HttpRequest, pk: int) -> HttpResponse:
    actor = user_of(request)
    require_admin(actor, "manage logins")
    person = get_object_or_404(User, pk=pk)

    def save(form: LoginForm) -> str | None:
        set_email(actor=actor, user=person, email=form.cleaned_data.pop("email"))
        vouched = form.cleaned_data.pop("vouched")
        if "vouched" in form.edited:
            vouch_for_name(actor=actor, user=person, vouched=vouched)
        set_rights(actor=actor, user=person, **form.cleaned_data)
        return "/" if person == actor and not person.is_superuser else None

    initial = {"active": person.is_active, "operator": person.is_operator, "admin": person.is_superuser}
    return edit_page(
        request,
        LoginForm(posted(request), initial=initial | {"email": person.email, "vouched": person.is_name_vouched}),
        save,
        back=reverse("users"),
        template="people/user.html",
        person=person,
        memberships=person.memberships.select_related("node").order_by("node__key"),
        scheduler_users=person.scheduler_users.select_related("cluster"),
        tokens=person.tokens.unended().count(),
    )


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    actor = user_of(request)
    require_admin(actor, "manage logins")
    person = get_object_or_404(User, pk=pk)
    count = revoke_access(actor=actor, user=person)
    messages.success(request, f"{person} is signed out everywhere. Tokens revoked: {count}.")
    return redirect("user", pk)


@require_POST
@never_cache
def new_link(request: HttpRequest, pk: int) -> HttpResponse:
    require_admin(user_of(request), "make a password link")
    return show_link(request, get_object_or_404(User, pk=pk))


def show_link(request: HttpRequest, person: User) -> HttpResponse:
    """Not by a redirect, which would have to keep the link somewhere."""
    link = full_address(request, issue_password_link(actor=user_of(request), user=person))
    context = {"person": person, "link": link, "days": settings.PASSWORD_RESET_TIMEOUT // DAY_S}
    context["scheduler_users"] = person.scheduler_users.select_related("cluster")
    context["memberships"] = person.memberships.select_related("node")
    return render(request, "people/link.html", context)
