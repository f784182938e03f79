from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.access import require_role
from budgets.api.fields import SUBTREE, NodeField, NodeName, PeriodField, node_in_url
from budgets.balances import balances
from budgets.charges import accrue
from budgets.member_caps import CAP_CHANGED, Member, member_caps, member_uses, set_member_cap
from budgets.models import Role, TreeNode
from budgets.preview.api import Previewable, answer_previewed, with_changes
from budgets.quarters import Quarter
from common.api.fields import Hours
from common.api.views import ViewSet
from common.database import InList
from people.models import User
from people.users import find_user


class MemberCapSerializer(serializers.Serializer):
    project = NodeName()
    username = serializers.CharField()
    percent = serializers.IntegerField(allow_null=True, help_text="Of the project's budget. Null is no cap.")
    cap = Hours(help_text="In GPU-hours, as are the next two.")
    used = Hours(allow_null=True, help_text="Null while the login is linked to no scheduler's user.")
    left = Hours(allow_null=True)


class NewMemberCap(Previewable):
    project = NodeField()
    username = serializers.CharField()
    percent = serializers.IntegerField(min_value=0, max_value=100, allow_null=True, help_text="Null lifts the cap.")


class MemberCapQuery(serializers.Serializer):
    project = serializers.CharField(required=False, help_text=SUBTREE)
    period = PeriodField(required=False, help_text="Default: the current quarter. The caps are today's.")


class MemberCapViewSet(ViewSet):
    """Caps on one person's share of a project's budget, with what they have used of it."""

    serializer_class = MemberCapSerializer
    filter_backends = []

    @extend_schema(parameters=[MemberCapQuery])
    def list(self, request: Request) -> Response:
        query = self.read_query(MemberCapQuery)
        nodes = TreeNode.objects.visible_to(self.user)
        if "project" in query:
            nodes = nodes.under(node_in_url(self.user, query["project"], "project"))
        visible = set(nodes.values_list("pk", flat=True))
        accrue()
        capped = tuple(member for member in member_caps() if member[0] in visible)
        return self.answer_page(_rows(query.get("period") or Quarter.current(), capped))

    @extend_schema(request=NewMemberCap, responses={201: with_changes(MemberCapSerializer)})
    def create(self, request: Request) -> Response:
        """Set a member's cap, or lift it. For leads."""
        values = self.read(NewMemberCap)
        project = values["project"]
        require_role(self.user, Role.LEAD, project, "cap its members")  # First, so that others cannot try out names.
        member = find_user(values["username"])

        def change() -> dict[str, Any]:
            set_member_cap(actor=self.user, project=project, user=member, percent=values["percent"])
            return _rows(Quarter.current(), ((project.pk, member.pk),))[0]

        return answer_previewed(self, values, CAP_CHANGED, change, 201)


def _rows(quarter: Quarter, members: tuple[Member, ...]) -> list[dict[str, Any]]:
    budgets = {key: balance.budget for key, balance in balances(quarter).items()}
    paths = dict(TreeNode.objects.values_list("pk", "path"))
    names = dict(User.objects.filter(pk__in=InList({user_id for _, user_id in members})).values_list("pk", "username"))
    return [
        {
            "project": {"id": use.project_id, "path": paths[use.project_id]},
            "username": names[use.user_id],
            "percent": use.percent,
            "cap": use.cap,
            "used": use.used if use.names else None,
            "left": use.left if use.names else None,
        }
        for use in member_uses(quarter, budgets, members)
    ]
