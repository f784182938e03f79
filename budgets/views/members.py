"""Who has a role on a node."""

from typing import Any

import django_tables2 as tables
from django.contrib import messages
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from budgets.access import has_role
from budgets.forms.tree import InviteWithRoleForm, RoleForm
from budgets.models import Membership, Role, TreeNode
from budgets.tree import set_role
from budgets.views.lookup import node_with_role
from budgets.views.member_caps import use_table
from common.errors import Refused
from common.forms import form_page, posted
from common.tables import show
from people.access import require_admin, user_of
from people.users import create_user
from people.views.users import show_link


class MemberTable(tables.Table):
    user = tables.Column("Person", order_by="user__username")
    role = tables.Column()
    node = tables.Column("On", accessor="node__path")

    class Meta:
        empty_text = "Nobody has a role here yet."


def member_table(request: HttpRequest, node: TreeNode, *, per_page: int = 50, **options: Any) -> tables.Table:
    """Those with a role on the node, and then those whose role on a portfolio above reaches it."""
    reaching = Membership.objects.filter(Q(node=node) | Q(node__in=TreeNode.objects.above(node)))
    rows = reaching.select_related("user", "node").order_by("-node__key", "user__username")
    return show(request, MemberTable(rows, **options), "members", per_page=per_page)


def members(request: HttpRequest, pk: int) -> HttpResponse:
    user, node = user_of(request), node_with_role(request, pk, Role.LEAD, "change its members")
    roles = list(Role) if has_role(user, Role.OWNER, node) else [Role.MEMBER, Role.VIEWER]

    def perform(form: RoleForm) -> str:
        person, role = form.cleaned_data["user"], form.cleaned_data["role"]
        former = node.memberships.filter(user=person).values_list("role", flat=True).first()
        set_role(actor=user, node=node, user=person, role=role)
        replaced = f", in place of {former}" if former not in (None, role) else ""
        messages.success(
            request, f"{person} {'already had' if former == role else 'now has'} the role {role} on {node}{replaced}."
        )
        return _after_change(request, node)

    removal = tables.TemplateColumn(
        template_name="budgets/remove_member.html",
        extra_context={"node": node, "roles": roles, "csrf_token": get_token(request)},
        verbose_name="",
        orderable=False,
        exclude_from_export=True,
    )
    table = member_table(request, node, extra_columns=[("remove", removal)])
    form = RoleForm(posted(request), roles=roles)
    caps = use_table(request, node, may_change=True) if node.kind == TreeNode.Kind.PROJECT else None
    return form_page(request, form, perform, template="budgets/members.html", node=node, members=table, caps=caps)


@never_cache
def invite(request: HttpRequest) -> HttpResponse:
    require_admin(actor := user_of(request), "invite people")
    form = InviteWithRoleForm(posted(request), user=actor)
    if form.is_valid():
        values = dict(form.cleaned_data)
        role, node = values.pop("role", None), values.pop("node", None)
        try:
            with transaction.atomic():
                person = create_user(actor=actor, **values)
                if node:
                    set_role(actor=actor, node=node, user=person, role=role)
            return show_link(request, person)
        except Refused as error:
            form.add_error(error.field, str(error))
    intro = "You get a link to pass on, with which they first sign in."
    context = {"form": form, "title": "Invite someone", "intro": intro, "submit": "Invite", "back": reverse("users")}
    return render(request, "form.html", context)


@require_POST
def remove(request: HttpRequest, pk: int, user_id: int) -> HttpResponse:
    node = node_with_role(request, pk, Role.LEAD, "change its members")
    member = get_object_or_404(node.memberships, user_id=user_id).user
    set_role(actor=user_of(request), node=node, user=member, role=None)
    messages.success(request, f"{member} no longer has a role on {node}.")
    return redirect(_after_change(request, node))


def _after_change(request: HttpRequest, node: TreeNode) -> str:
    """People can take away their own right to this page."""
    return reverse("members", args=[node.pk]) if has_role(user_of(request), Role.LEAD, node) else reverse("home")
