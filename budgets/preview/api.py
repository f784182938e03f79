"""A preview in the API. A change answers as it always does, with its table added."""

from collections.abc import Callable
from functools import cache
from typing import Any

from rest_framework import serializers
from rest_framework.response import Response

from budgets.preview.making import previewed
from common.api.fields import Hours, Input
from common.api.views import ViewSet


class Previewable(Input):
    dry_run = serializers.BooleanField(default=False, help_text="Say what would change, and change nothing.")
    confirm = serializers.CharField(
        required=False, help_text="From a dry run: do exactly what it showed, or refuse with `stale_preview`."
    )


class BudgetChangeSerializer(serializers.Serializer):
    node = serializers.IntegerField(
        source="node_id", help_text="Only tentative for a project or portfolio that a dry run makes."
    )
    path = serializers.CharField()
    period = serializers.CharField()
    budget_before = Hours()
    budget_after = Hours()
    used_before = Hours()
    used_after = Hours()
    held_before = Hours(help_text="By itself: for a portfolio, what it has not handed down.")
    held_after = Hours()
    lapsed_before = Hours(help_text="Lost by awards that have ended, or whose money paid more than their own price.")
    lapsed_after = Hours()
    by_source = serializers.DictField(child=Hours(), help_text="Its gain of each, if any is earmarked.")


class PreviewSerializer(serializers.Serializer):
    dry_run = serializers.BooleanField()
    changes = BudgetChangeSerializer(many=True, help_text="Each budget's GPU-hours before and after, decreases first.")
    confirm = serializers.CharField(allow_blank=True, help_text="Send it with the real request.")


@cache
def with_changes(shape: type[serializers.Serializer]) -> type[serializers.Serializer]:
    """The shape of such an answer, for the schema."""
    name = f"{shape.__name__.removesuffix('Serializer')}WithChanges"
    meta: Any = getattr(shape, "Meta", None)
    more = {"Meta": type("Meta", (meta,), {"fields": [*meta.fields, *PreviewSerializer().fields]})} if meta else {}
    return type(name, (shape, PreviewSerializer), more)


def answer_previewed(
    view: ViewSet,
    values: dict[str, Any],
    cause: str,
    change: Callable[[], object],
    status: int = 200,
    *,
    tell: bool = True,
) -> Response:
    """Takes the fields of `Previewable` out of `values` before it calls `change`, which returns what to answer with."""
    dry_run, confirm = values.pop("dry_run"), values.pop("confirm", None)
    with previewed(view.user, cause, dry_run=dry_run, confirm=confirm, tell=tell) as preview:
        data = view.get_serializer(change()).data
    return Response({**data, **PreviewSerializer(preview).data}, status=status)
