"""Awards, and what each has paid for."""

from dataclasses import replace
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.api.fields import NodeField, Number, PeriodField, QuarterOrMonthField, model_names
from budgets.awards.funding import fund_project
from budgets.awards.report import AwardReport, reports_of
from budgets.awards.terms import MAX_MONEY, Terms, delete_award, save_award, terms_of
from budgets.ledger import to_gpu_seconds
from budgets.models import Award
from budgets.preview.api import Previewable, answer_previewed, with_changes
from common.api.fields import CardHours, Day, Hours, Input, Scaled, Thousandths
from common.api.views import ReadOnlyViewSet


class AwardSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="award.pk")
    reference = serializers.CharField(source="award.reference")
    funder = serializers.CharField(source="award.funder")
    first_day = serializers.DateField(source="award.first_day")
    last_day = serializers.DateField(source="award.last_day")
    price = Thousandths(source="award.price_milli", allow_null=True, help_text="Of a GPU-hour, for an award in money.")
    unit = serializers.CharField(help_text="Of the amounts below: GPU-hours, or the site's currency.")
    is_whole = serializers.BooleanField(help_text="If not, the amounts cover only the projects that you may see.")
    amount = Scaled()
    spent = Scaled()
    left = Scaled()
    left_at_end = Scaled(allow_null=True, help_text="At its recent pace.")
    runs_out = serializers.DateField(allow_null=True)


class PaidSerializer(serializers.Serializer):
    month = serializers.CharField()
    project = serializers.CharField()
    model = serializers.CharField()
    card_hours = CardHours(source="part_seconds")
    gpu_hours = Hours(source="gpu_seconds")
    cost = Thousandths(source="cost_milli", allow_null=True)


class Amendment(Previewable):
    reference = serializers.CharField(required=False)
    funder = serializers.CharField(required=False, allow_blank=True)
    first_day = Day(required=False)
    last_day = Day(required=False)
    gpu_hours = Number(required=False, help_text="The amount is either this or `money`.")
    money = Number(required=False, max_value=MAX_MONEY)
    price = Number(required=False, help_text="Of a GPU-hour, for money. Default: the dearest on the rate card.")

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        if "gpu_hours" in values:
            values = {"money": None, **values, "gpu_seconds": to_gpu_seconds(values["gpu_hours"])}
        elif "money" in values:
            values["gpu_seconds"] = None
        return {name: value for name, value in values.items() if name != "gpu_hours"}


class NewAward(Amendment):
    reference = serializers.CharField()
    first_day = Day()
    last_day = Day()


class AwardFunding(Previewable):
    project = NodeField()
    gpu_hours = Number(help_text="It replaces what the project has of the award for the same models.")
    period = PeriodField(source="quarter", required=False, help_text="Default: all, spread evenly by days.")
    models = model_names()
    split = serializers.IntegerField(required=False, help_text="Awards with a split share each hour in proportion.")


class PaidQuery(Input):
    period = QuarterOrMonthField(required=False)


class AwardViewSet(ReadOnlyViewSet):
    """Time or money from a funder. Admins change them."""

    queryset = Award.objects.none()
    serializer_class = AwardSerializer
    filter_backends = []

    def get_queryset(self) -> QuerySet[Award]:
        return Award.objects.visible_to(self.user)

    def list(self, request: Request, *args: Any, **route: Any) -> Response:
        reports = reports_of(self.paginate_queryset(self.get_queryset()) or (), self.user)
        return self.get_paginated_response(self.get_serializer(reports, many=True).data)

    def retrieve(self, request: Request, *args: Any, **route: Any) -> Response:
        return self.answer(self._report(self.get_object()))

    @extend_schema(request=NewAward, responses={201: with_changes(AwardSerializer)})
    def create(self, request: Request) -> Response:
        """Record one. It moves no time until it funds a project."""
        values = self.read(NewAward)
        cause = f"The award {values['reference']} was recorded"
        return answer_previewed(self, values, cause, lambda: self._saved(Terms(**values), None), 201)

    @extend_schema(request=Amendment, responses=with_changes(AwardSerializer))
    def partial_update(self, request: Request, pk: str) -> Response:
        award, values = self.get_object(), self.read(Amendment)

        def amend() -> AwardReport:
            award.refresh_from_db()  # Under the lock, so that another's amendment stays.
            return self._saved(replace(terms_of(award), **values), award)

        return answer_previewed(self, values, f"The award {award} was amended", amend)

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete one that has never funded a project."""
        delete_award(actor=self.user, award=self.get_object())
        return Response(status=204)

    @extend_schema(request=AwardFunding, responses=with_changes(AwardSerializer))
    @action(detail=True, methods=["post"])
    def fund(self, request: Request, pk: str) -> Response:
        """Set what a project has of it."""
        award, values = self.get_object(), self.read(AwardFunding)
        gpu_seconds = to_gpu_seconds(values.pop("gpu_hours"))

        def change() -> AwardReport:
            fund_project(actor=self.user, award=award, gpu_seconds=gpu_seconds, **values)
            return self._report(award)

        return answer_previewed(self, values, f"The funding from {award} was changed", change)

    @extend_schema(parameters=[PaidQuery], responses=PaidSerializer(many=True))
    @action(detail=True, pagination_class=None)
    def paid(self, request: Request, pk: str) -> Response:
        """The funder's report: what it paid for, by month, project and model."""
        lines = self._report(self.get_object()).lines(self.read_query(PaidQuery).get("period"))
        return Response(PaidSerializer(lines, many=True).data)

    def _saved(self, terms: Terms, award: Award | None) -> AwardReport:
        return self._report(save_award(actor=self.user, terms=terms, award=award))

    def _report(self, award: Award) -> AwardReport:
        return reports_of([award], self.user)[0]
