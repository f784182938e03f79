from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.api.fields import NodeField, SubtreeFilter
from budgets.archiving import archive_node, delete_node, merge_projects, restore_node
from budgets.models import TreeNode
from budgets.preview.api import Previewable, answer_previewed, with_changes
from budgets.tree import configure_node, create_node, move_node, rename_node
from common.api.fields import Input, Time
from common.api.filters import FilterSet, IdFilter, Ordering
from common.api.views import ReadOnlyViewSet
from common.typos import AS_TYPED_HELP

NEW_KINDS = ["portfolio", "project"]
MAX_DESCRIPTION_LENGTH = 2_000


class TreeNodeSerializer(serializers.ModelSerializer):
    allowed_pools = serializers.ListField(child=serializers.CharField(), help_text="Empty allows all.")
    archived = Time(source="archived_s", allow_null=True)

    class Meta:
        model = TreeNode
        fields = [
            "id",
            "kind",
            "name",
            "path",
            "parent",
            "description",
            "when_spent",
            "max_cards",
            "allowed_pools",
            "archived",
            "merged_into",
        ]


class NewNode(Input):
    kind = serializers.ChoiceField(NEW_KINDS)
    name = serializers.CharField()
    parent = NodeField(allow_null=True, default=None, help_text="Without it, at the top: for admins.")  # type: ignore[assignment]
    description = serializers.CharField(allow_blank=True, default="", max_length=MAX_DESCRIPTION_LENGTH)
    as_typed = serializers.BooleanField(default=False, help_text=AS_TYPED_HELP)


class NodeChanges(Previewable):
    name = serializers.CharField(required=False)
    parent = NodeField(allow_null=True, required=False)  # type: ignore[assignment]
    description = serializers.CharField(allow_blank=True, required=False, max_length=MAX_DESCRIPTION_LENGTH)
    when_spent = serializers.ChoiceField(TreeNode.WhenSpent.choices, required=False)
    max_cards = serializers.IntegerField(allow_null=True, required=False)
    allowed_pools = serializers.ListField(child=serializers.CharField(max_length=200), required=False, max_length=100)
    as_typed = serializers.BooleanField(required=False, help_text=AS_TYPED_HELP)


class Merge(Previewable):
    into = NodeField()


class TreeFilter(FilterSet):
    kind = django_filters.ChoiceFilter(choices=TreeNode.Kind.choices)
    path = django_filters.CharFilter(lookup_expr="iexact")
    search = django_filters.CharFilter("path", lookup_expr="icontains")
    parent = IdFilter()
    under = SubtreeFilter("id")
    ordering = Ordering(id="id", name="name", path="key")


class TreeViewSet(ReadOnlyViewSet):
    """Portfolios and projects."""

    queryset = TreeNode.objects.all()
    serializer_class = TreeNodeSerializer
    filterset_class = TreeFilter

    def get_queryset(self) -> QuerySet[TreeNode]:
        return TreeNode.objects.visible_to(self.user)

    @extend_schema(request=NewNode)
    def create(self, request: Request) -> Response:
        """Add a project or portfolio under one that you own."""
        return self.answer(create_node(actor=self.user, **self.read(NewNode)), 201)

    @extend_schema(request=NodeChanges, responses=with_changes(TreeNodeSerializer))
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change settings, rename (`name`) or move (`parent`). If one change is refused, none is made."""
        node, changes = self.get_object(), self.read(NodeChanges)
        return answer_previewed(self, changes, f"{node} was moved", lambda: self._update(node, changes))

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete one that was never used. Any other can only be archived."""
        delete_node(actor=self.user, node=self.get_object())
        return Response(status=204)

    def _update(self, node: TreeNode, changes: dict[str, Any]) -> TreeNode:
        if changes.keys() - {"name", "parent", "as_typed"}:
            configure_node(
                actor=self.user,
                node=node,
                description=changes.get("description"),
                when_spent=changes.get("when_spent"),
                limits=(changes.get("max_cards", node.max_cards), changes.get("allowed_pools", node.allowed_pools)),
                as_typed=changes.get("as_typed", False),
            )
        if changes.get("name", node.name) != node.name:
            rename_node(actor=self.user, node=node, name=changes["name"])
        if changes.get("parent", node.parent) != node.parent:
            move_node(actor=self.user, node=node, parent=changes["parent"])
        return node

    @extend_schema(request=Previewable, responses=with_changes(TreeNodeSerializer))
    @action(detail=True, methods=["post"])
    def archive(self, request: Request, pk: str) -> Response:
        """Its spare time goes back to its portfolio, and its accounts to Unassigned."""
        node = self.get_object()

        def change() -> TreeNode:
            archive_node(actor=self.user, node=node)
            return node

        return answer_previewed(self, self.read(Previewable), f"{node} was archived", change)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def restore(self, request: Request, pk: str) -> Response:
        restore_node(actor=self.user, node=self.get_object())
        return self.answer(self.get_object())

    @extend_schema(request=Merge, responses=with_changes(TreeNodeSerializer))
    @action(detail=True, methods=["post"])
    def merge(self, request: Request, pk: str) -> Response:
        """Another project gets its spare time, accounts and people, and it is archived."""
        node, values = self.get_object(), self.read(Merge)

        def change() -> TreeNode:
            merge_projects(actor=self.user, project=node, **values)
            return node

        return answer_previewed(self, values, f"{node} was merged into another project", change)
