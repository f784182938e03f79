import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.access import require_role
from budgets.api.fields import NodeField, NodeName, SubtreeFilter
from budgets.models import Membership, Role, TreeNode
from budgets.tree import set_role
from common.api.fields import Input
from common.api.filters import FilterSet, Ordering
from common.api.views import ReadOnlyViewSet
from people.users import find_user


class MembershipSerializer(serializers.ModelSerializer):
    node = NodeName()
    username = serializers.CharField(source="user.username")

    class Meta:
        model = Membership
        fields = ["id", "node", "username", "role"]


class NewRole(Input):
    node = NodeField()
    username = serializers.CharField()
    role = serializers.ChoiceField(Role.choices)


class MembershipFilter(FilterSet):
    node = SubtreeFilter("node")
    username = django_filters.CharFilter("user__username", lookup_expr="iexact")
    role = django_filters.ChoiceFilter(choices=Role.choices)
    ordering = Ordering(id="id", node="node__key", username="user__username")


class MembershipViewSet(ReadOnlyViewSet):
    """Roles. Each holds for its project or portfolio, and all below it."""

    queryset = Membership.objects.all()
    serializer_class = MembershipSerializer
    filterset_class = MembershipFilter

    def get_queryset(self) -> QuerySet[Membership]:
        return Membership.objects.filter(node__in=TreeNode.objects.visible_to(self.user)).select_related("node", "user")

    @extend_schema(request=NewRole)
    def create(self, request: Request) -> Response:
        """Give a login a role, in place of any that it has there."""
        asked = self.read(NewRole)
        require_role(self.user, Role.LEAD, asked["node"], "give roles")  # First, so that others cannot try out names.
        user = find_user(asked["username"])
        return self.answer(set_role(actor=self.user, node=asked["node"], user=user, role=asked["role"]), 201)

    def destroy(self, request: Request, pk: str) -> Response:
        """Take the role away."""
        membership = self.get_object()
        set_role(actor=self.user, node=membership.node, user=membership.user, role=None)
        return Response(status=204)
