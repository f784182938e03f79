from functools import cached_property

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.api.fields import NodeField, NodeName, SubtreeFilter
from budgets.planning.api.fields import HoursIn, PeriodFilter
from budgets.planning.models import Outcome, Proposal, Round
from budgets.planning.proposals import propose, report_results, withdraw_proposal
from budgets.planning.reviews import ScoreRights, for_scoring, review, score_of
from common.api.fields import DECIMALS, Day, Hours, Input
from common.api.filters import FilterSet, IdFilter
from common.api.views import ReadOnlyViewSet


class OutcomeSerializer(serializers.ModelSerializer):
    class Meta:
        model = Outcome
        fields = ["id", "promise", "verdict", "result"]


class ProposalSerializer(serializers.ModelSerializer):
    project = NodeName()
    minimum = Hours(source="minimum_gpu_seconds")
    full = Hours(source="full_gpu_seconds")
    gpu_models = serializers.ListField(child=serializers.CharField())
    outcomes = OutcomeSerializer(many=True)
    score = serializers.SerializerMethodField(help_text="From 1 to 5. Its project sees it once the round is decided.")

    class Meta:
        model = Proposal
        fields = [
            "id", "round", "project", "summary", "minimum", "full", "gpu_models", "first_day", "last_day", "outcomes",
            "score", "version",
        ]  # fmt: skip

    def get_score(self, proposal: Proposal) -> float | None:
        score = score_of(proposal) if self._rights.may_read(proposal) else None
        return round(score.value, DECIMALS) if score else None

    @cached_property
    def _rights(self) -> ScoreRights:
        return ScoreRights(self.context["request"].user)


class NewProposal(Input):
    round = serializers.IntegerField(min_value=1, max_value=2**62)
    project = NodeField()
    summary = serializers.CharField()
    minimum = HoursIn(source="minimum_gpu_seconds")
    full = HoursIn(source="full_gpu_seconds")
    outcomes = serializers.ListField(child=serializers.CharField())
    gpu_models = serializers.ListField(child=serializers.CharField(), required=False)
    first_day = Day(required=False)
    last_day = Day(required=False)


class Marks(Input):
    marks = serializers.ListField(child=serializers.IntegerField(), help_text="From 1 to 5, in the criteria's order.")
    comment = serializers.CharField(allow_blank=True, default="")
    version = serializers.IntegerField(required=False, help_text="The version that you read. Another is refused.")


class OutcomeResult(Input):
    id = serializers.IntegerField()
    verdict = serializers.ChoiceField(Outcome.Verdict.choices)
    result = serializers.CharField(allow_blank=True, default="")


class Results(Input):
    outcomes = OutcomeResult(many=True)


class ProposalFilter(FilterSet):
    round = IdFilter()
    period = PeriodFilter("round__period")
    project = SubtreeFilter("project")


class ProposalViewSet(ReadOnlyViewSet):
    """What projects ask for in a round."""

    queryset = Proposal.objects.none()
    serializer_class = ProposalSerializer
    filterset_class = ProposalFilter

    def get_queryset(self) -> QuerySet[Proposal]:
        return for_scoring(Proposal.objects.visible_to(self.user)).prefetch_related("outcomes")

    @extend_schema(request=NewProposal)
    def create(self, request: Request) -> Response:
        """Send the proposal of a project that you lead, or replace it."""
        values = self.read(NewProposal)
        call = get_object_or_404(Round.objects.visible_to(self.user), pk=values.pop("round"))
        return self.answer(propose(actor=self.user, call=call, **values), 201)

    def destroy(self, request: Request, pk: str) -> Response:
        withdraw_proposal(actor=self.user, proposal=self.get_object())
        return Response(status=204)

    @extend_schema(request=Marks)
    @action(detail=True, methods=["post"])
    def review(self, request: Request, pk: str) -> Response:
        """Score it as one of the round's reviewers."""
        review(actor=self.user, proposal=self.get_object(), **self.read(Marks))
        return self.answer(self.get_object())

    @extend_schema(request=Results)
    @action(detail=True, methods=["post"])
    def results(self, request: Request, pk: str) -> Response:
        """Say what came of its outcomes."""
        proposal = self.get_object()
        results = {row["id"]: (row["verdict"], row["result"]) for row in self.read(Results)["outcomes"]}
        report_results(actor=self.user, proposal=proposal, results=results)
        return self.answer(self.get_object())
