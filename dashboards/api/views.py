from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

from django.http import Http404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.api.fields import SUBTREE, PeriodField, node_in_url
from budgets.balances import balances
from budgets.charges import accrue
from budgets.models import TreeNode
from budgets.quarters import Quarter
from common.api.views import ViewSet
from dashboards.api.serializers import BalanceSerializer, BurnDownSerializer
from dashboards.burndown import burn_down
from dashboards.horizon import Horizon
from dashboards.standing import Standing, standings
from scheduler_bridge.state.committed import Committed, committed_below

ORDERINGS = [sign + name for name in ("path", "budget", "used", "remaining", "pace") for sign in ("", "-")]
NODE_ID = OpenApiParameter("id", int, "path", description="The project's or portfolio's id.")


class PeriodQuery(serializers.Serializer):
    period = PeriodField(required=False, help_text="Default: the current quarter.")


class BalanceQuery(PeriodQuery):
    under = serializers.CharField(required=False, help_text=SUBTREE)
    kind = serializers.ChoiceField(TreeNode.Kind.choices, required=False)
    ordering = serializers.ChoiceField(ORDERINGS, required=False, help_text="Default: parents before children.")


class BalanceViewSet(ViewSet):
    """Budget, use, pace and outlook for each project and portfolio in a quarter, in GPU-hours."""

    serializer_class = BalanceSerializer
    filter_backends = []
    committed: Mapping[int, Committed] = {}

    def get_serializer_context(self) -> dict[str, Any]:
        return {**super().get_serializer_context(), "committed": self.committed}

    @extend_schema(parameters=[BalanceQuery])
    def list(self, request: Request) -> Response:
        query = self.read_query(BalanceQuery)
        top_id = node_in_url(self.user, query["under"], "under").pk if "under" in query else None
        found = [standing for top in self._standings(query, top_id) for standing in top.walk()]
        if "kind" in query:
            found = [standing for standing in found if standing.node.kind == query["kind"]]
        if ordering := query.get("ordering"):
            value = attrgetter(f"balance.{ordering.lstrip('-')}")
            found.sort(key=lambda standing: value(standing) or 0, reverse=ordering.startswith("-"))
        return self.answer_page(found)

    @extend_schema(parameters=[NODE_ID, PeriodQuery])
    def retrieve(self, request: Request, pk: str) -> Response:
        return self.answer(self._standing(pk))

    @extend_schema(parameters=[NODE_ID, PeriodQuery])
    @action(detail=True, url_path="burn-down", serializer_class=BurnDownSerializer)
    def burn_down(self, request: Request, pk: str) -> Response:
        """What was left on each day, and the forecast to the quarter's end."""
        standing = self._standing(pk)
        return self.answer({"standing": standing, "burn_down": burn_down(standing)})

    def _standing(self, pk: str) -> Standing:
        found = self._standings(self.read_query(PeriodQuery), int(pk))
        if not found:
            raise Http404
        return found[0]

    def _standings(self, query: dict[str, Any], top_id: int | None) -> Sequence[Standing]:
        """Of one project or portfolio, or of the topmost that the user may see."""
        accrue()
        quarter = query.get("period") or Quarter.current()
        visible = balances(quarter, self.user).values()
        tops = [b for b in visible if (b.parent is None if top_id is None else b.node.pk == top_id)]
        self.committed = committed_below(quarter, tops)
        return standings(tops, Horizon.of(quarter))
