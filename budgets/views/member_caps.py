"""Each member's use of a project's budget, and the form that caps it."""

from typing import Any

import django_tables2 as tables
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse

from budgets.access import holders
from budgets.balances import balance_of
from budgets.charges import accrue
from budgets.forms.tree import MemberCapForm
from budgets.member_caps import CAP_CHANGED, member_uses, set_member_cap
from budgets.models import Role, TreeNode
from budgets.preview.pages import asks_first, confirming
from budgets.quarters import Quarter
from budgets.views.lookup import node_with_role
from common.editing import edit_page, guarded
from common.forms import posted
from common.tables import NumberColumn, PercentColumn, show
from common.templatetags.figures import UNKNOWN
from engine.units import HOUR_S
from people.access import user_of
from people.models import User


class UseTable(tables.Table):
    name = tables.Column("Person")
    used = NumberColumn("Used", default=UNKNOWN)
    share = PercentColumn("Cap", default="none")
    cap = NumberColumn("Cap in GPU-hours", default="–")
    left = NumberColumn("Left", default="–")

    class Meta:
        row_attrs = {"class": lambda record: "bad" if record["left"] is not None and record["left"] <= 0 else ""}
        empty_text = "Nobody works in this project yet."

    def has_unlinked(self) -> bool:
        return any(row["used"] is None for row in self.data)


def use_table(request: HttpRequest, project: TreeNode, *, may_change: bool) -> tables.Table:
    """For the current quarter: everyone who has a cap, and for a lead all who work in the project."""
    people = User.objects.filter(pk__in=project.member_caps.values("user_id")).in_bulk()
    if may_change:
        people |= {user.pk: user for user in holders(project, *Role.MEMBER.or_stronger(), inherited=True)}
    accrue()
    balance = balance_of(project, Quarter.current())
    budgets = {project.pk: balance.budget if balance else 0}
    rows, own = [], set(project.memberships.values_list("user_id", flat=True))
    for use in member_uses(Quarter.current(), budgets, [(project.pk, key) for key in people]):
        if not (use.user_id in own or use.used or use.percent is not None):
            continue
        row: dict[str, Any] = dict.fromkeys(("used", "share", "cap", "left"))
        row |= {"name": str(people[use.user_id]), "url": reverse("member-cap", args=[project.pk, use.user_id])}
        if use.names:
            row["used"] = use.used / HOUR_S
        if use.percent is not None:
            row |= {
                "share": use.percent / 100,
                "cap": use.cap / HOUR_S,
                "left": use.left / HOUR_S if use.names else None,
            }
        rows.append(row)
    rows.sort(key=lambda row: (-(row["used"] or 0), row["name"]))
    link = '<a href="{{ record.url }}" aria-label="Set the cap of {{ record.name }}">Set cap</a>'
    change = tables.TemplateColumn(link, verbose_name="", orderable=False, exclude_from_export=True)
    return show(request, UseTable(rows, extra_columns=[("change", change)] if may_change else []), "caps")


@asks_first
@guarded("budgets")
def member_cap(request: HttpRequest, pk: int, user_id: int) -> HttpResponse:
    project = node_with_role(request, pk, Role.LEAD, "cap its members")
    cap = project.member_caps.filter(user_id=user_id).first()
    member = cap.user if cap else get_object_or_404(holders(project, *Role, inherited=True), pk=user_id)
    title, back = f"Cap of {member} in {project.name}", reverse("members", args=[project.pk])

    def save(form: MemberCapForm) -> None:
        with confirming(request, CAP_CHANGED, title=title, submit="Save", back=back):
            set_member_cap(actor=user_of(request), project=project, user=member, percent=form.cleaned_data["percent"])

    outcome = "wait" if project.when_spent == TreeNode.WhenSpent.STOP else "go on unfunded"
    intro = f"It holds in every quarter. Once they have used this share of the budget, their jobs {outcome}."
    form = MemberCapForm(posted(request), initial={"percent": cap and cap.percent})
    return edit_page(request, form, save, title=title, intro=intro, back=back)
