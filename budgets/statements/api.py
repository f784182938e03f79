from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.api.fields import QuarterOrMonthField
from budgets.statements.issuing import issue_statement
from budgets.statements.lines import GROUPINGS, grouped
from budgets.statements.models import IssuedStatement, Kind, UnfundedBilling
from budgets.statements.months import last_ended, parse_month
from budgets.statements.reading import statement_of, statements_of
from budgets.statements.rows import group_row, line_row
from budgets.statements.unfunded import set_unfunded_billing
from common.api.fields import Day, Input, Time
from common.api.views import ViewSet

MONTH = OpenApiParameter("month", str, "path", description="Such as 2026-09.")


def _money(**options: Any) -> serializers.FloatField:
    return serializers.FloatField(allow_null=True, read_only=True, **options)


class StatementGroupSerializer(serializers.Serializer):
    name = serializers.CharField()
    card_hours = serializers.FloatField()
    unpriced_card_hours = serializers.FloatField(help_text="Of those, the ones that are in no cost.")
    usage = _money()
    credits = _money()
    corrections = _money(help_text="To months that were issued earlier.")
    cost = _money(help_text="The sum of those three. Null is unknown.")


class StatementLineSerializer(serializers.Serializer):
    month = serializers.CharField(help_text="Of the usage or the refund.")
    is_correction = serializers.BooleanField()
    cost_centre = serializers.CharField(allow_blank=True)
    award = serializers.CharField(allow_blank=True)
    project = serializers.CharField()
    model = serializers.CharField(allow_blank=True)
    kind = serializers.CharField(help_text=f"One of: {', '.join(Kind.values)}.")
    card_hours = serializers.FloatField()
    unpriced_card_hours = serializers.FloatField()
    refunded_gpu_hours = serializers.FloatField()
    cost = _money()


class IssuedStatementSerializer(serializers.Serializer):
    period = serializers.CharField(source="month")
    number = serializers.IntegerField()
    issued = Time(source="at_s")
    currency = serializers.CharField()


class StatementSerializer(serializers.Serializer):
    period = serializers.CharField(source="month")
    number = serializers.IntegerField(source="issued.number", allow_null=True, help_text="Null in a draft.")
    issued = Time(source="issued.at_s", allow_null=True)
    currency = serializers.CharField()
    card_hours = serializers.FloatField(source="sums.total.card_hours")
    cost = _money(source="sums.total.cost")
    warnings = serializers.ListField(child=serializers.CharField())
    confirm = serializers.CharField(help_text="Send it to issue exactly this draft.")


class StatementQuery(serializers.Serializer):
    period = QuarterOrMonthField(required=False, help_text="Default: the last month that is over.")
    by = serializers.CharField(default="cost_centre", help_text=f"One of: {', '.join(GROUPINGS)}.")

    def validate_by(self, value: str) -> str:
        if value not in GROUPINGS:
            raise serializers.ValidationError(f"Use one of: {', '.join(GROUPINGS)}.")
        return value


class IssueTerms(Input):
    dry_run = serializers.BooleanField(default=False, help_text="Answer with the draft, and issue nothing.")
    confirm = serializers.CharField(required=False, help_text="From a draft: issue it, or refuse with `stale_preview`.")
    as_first = serializers.BooleanField(default=False, help_text="Begin here, and never issue the months before.")


class StatementTotalViewSet(ViewSet):
    """A month's statement, or the sum of a quarter's three, by cost centre, award or project."""

    serializer_class = StatementGroupSerializer
    filter_backends = []

    @extend_schema(parameters=[StatementQuery])
    def list(self, request: Request) -> Response:
        query = self.read_query(StatementQuery)
        statements = statements_of(query.get("period") or last_ended(), self.user)
        groups = grouped((line for statement in statements for line in statement.lines), query["by"])
        return self.answer_page([group_row(group) for group in groups])


class StatementViewSet(ViewSet):
    """The list has those that were issued. Any other month has a draft. Each holds the projects that you may see."""

    serializer_class = StatementSerializer
    filter_backends = []
    lookup_field, lookup_value_regex = "month", "[^/.]+"

    def get_serializer_class(self) -> Any:
        return IssuedStatementSerializer if self.action == "list" else self.serializer_class

    def list(self, request: Request) -> Response:
        self.read_query(serializers.Serializer)
        return self.answer_page(list(IssuedStatement.objects.order_by("-number")))

    @extend_schema(parameters=[MONTH])
    def retrieve(self, request: Request, month: str) -> Response:
        return self.answer(statement_of(parse_month(month), self.user))

    @extend_schema(parameters=[MONTH], responses=StatementLineSerializer(many=True))
    @action(detail=True, serializer_class=StatementLineSerializer)
    def lines(self, request: Request, month: str) -> Response:
        self.read_query(serializers.Serializer)
        return self.answer_page([line_row(line) for line in statement_of(parse_month(month), self.user).lines])

    @extend_schema(parameters=[MONTH], request=IssueTerms)
    @action(detail=True, methods=["post"])
    def issue(self, request: Request, month: str) -> Response:
        """Give the month its number, and freeze it. For admins."""
        return self.answer(issue_statement(actor=self.user, month=parse_month(month), **self.read(IssueTerms)))


class UnfundedBillingSerializer(Input):
    is_billed = serializers.BooleanField()
    since = Day(required=False, help_text="Default: today.")


class UnfundedBillingViewSet(ViewSet):
    """Whether unfunded runs are billed, from each day on. Before the first, they are free."""

    serializer_class = UnfundedBillingSerializer
    filter_backends = []

    def list(self, request: Request) -> Response:
        self.read_query(serializers.Serializer)
        return self.answer_page(list(UnfundedBilling.objects.all()))

    def create(self, request: Request) -> Response:
        """It replaces any change from that day on. For admins."""
        return self.answer(set_unfunded_billing(actor=self.user, **self.read(UnfundedBillingSerializer)), 201)
