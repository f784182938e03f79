from django.db import transaction
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.api.fields import NodeField, NodeName, PeriodField
from budgets.planning import drafts
from budgets.planning.api.fields import HoursIn, PeriodFilter
from budgets.planning.models import Draft
from budgets.planning.published import sheet_of
from budgets.planning.publishing import PUBLISHED, publish, publishing_warnings
from budgets.planning.sheet import Sheet
from budgets.planning.spreadsheet import plain_hours
from budgets.planning.starts import Start
from budgets.preview.api import Previewable, answer_previewed, with_changes
from common.api.fields import Hours, Input, Time
from common.api.filters import FilterSet
from common.api.views import ReadOnlyViewSet
from common.errors import Conflict


class DraftSerializer(serializers.ModelSerializer):
    portfolio = NodeName()
    published = Time(source="published_s", allow_null=True)

    class Meta:
        model = Draft
        fields = ["id", "portfolio", "period", "name", "reserve_percent", "version", "published"]


class DraftRowSerializer(serializers.Serializer):
    node = NodeName()
    gpu_hours = Hours(source="amount", allow_null=True, help_text="Null if the cell is empty.")
    total = Hours(help_text="With what lies below it.")
    serving = Hours(help_text="Funded on top, for approved serving caps.")
    minimum = Hours()
    full = Hours()
    score = serializers.FloatField(source="score.value", allow_null=True)
    why = serializers.CharField(source="cell.why", allow_null=True)
    problem = serializers.CharField()


class SheetSerializer(serializers.Serializer):
    to_divide = Hours(allow_null=True)
    serving = Hours()
    reserve = Hours()
    handed_out = Hours(source="allotted")
    rows = DraftRowSerializer(many=True)
    warnings = serializers.SerializerMethodField(help_text="What to know before publishing.")

    def get_warnings(self, sheet: Sheet) -> list[str]:
        return publishing_warnings(sheet)


class DraftWithSheetSerializer(DraftSerializer):
    sheet = serializers.SerializerMethodField()

    class Meta(DraftSerializer.Meta):
        fields = [*DraftSerializer.Meta.fields, "sheet"]

    @extend_schema_field(SheetSerializer)
    def get_sheet(self, draft: Draft) -> object:
        return SheetSerializer(sheet_of(draft, self.context["request"].user)).data


class NewDraft(Input):
    portfolio = NodeField()
    period = PeriodField()
    start = serializers.ChoiceField(Start.choices, required=False)


class CellEdit(Input):
    node = NodeField()
    gpu_hours = HoursIn(allow_null=True)
    seen = HoursIn(allow_null=True, help_text="What you last read there. If it has changed since, nothing is saved.")


class DraftChanges(Input):
    name = serializers.CharField(required=False)
    reserve_percent = serializers.IntegerField(required=False)
    cells = CellEdit(many=True, required=False, max_length=2_000)  # type: ignore[call-arg]


class Publication(Previewable):
    version = serializers.IntegerField(help_text="The version that you read.")
    above_supply = serializers.BooleanField(default=False)


class DraftFilter(FilterSet):
    period = PeriodFilter()


class DraftViewSet(ReadOnlyViewSet):
    """Plans for the portfolios that you own."""

    queryset = Draft.objects.none()
    filterset_class = DraftFilter

    def get_queryset(self) -> QuerySet[Draft]:
        return Draft.objects.visible_to(self.user).select_related("portfolio")

    def get_serializer_class(self) -> type[DraftSerializer]:
        return DraftSerializer if self.action == "list" else DraftWithSheetSerializer

    @extend_schema(request=NewDraft)
    def create(self, request: Request) -> Response:
        values = self.read(NewDraft)
        start = Start(values["start"]) if "start" in values else None
        draft = drafts.start_draft(
            actor=self.user, portfolio=values["portfolio"], quarter=values["period"], start=start
        )
        return self.answer(draft, 201)

    @extend_schema(request=DraftChanges)
    @transaction.atomic
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change the cells given, and leave the others to whoever else is editing."""
        draft, changes = self.get_object(), self.read(DraftChanges)
        edits = {cell["node"].pk: drafts.Edit(cell["seen"], cell["gpu_hours"]) for cell in changes.pop("cells", ())}
        if changes:
            drafts.configure_draft(actor=self.user, draft=draft, **changes)
        for cell in drafts.edit_cells(actor=self.user, draft=draft, edits=edits):
            message = f"{cell.node} was set to {plain_hours(cell.gpu_seconds) or 'nothing'} since you read it."
            raise Conflict(message, field="cells", code="stale")
        return self.answer(draft)

    def destroy(self, request: Request, pk: str) -> Response:
        drafts.delete_draft(actor=self.user, draft=self.get_object())
        return Response(status=204)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def copy(self, request: Request, pk: str) -> Response:
        return self.answer(drafts.copy_draft(actor=self.user, draft=self.get_object()), 201)

    @extend_schema(request=Publication, responses=with_changes(DraftWithSheetSerializer))
    @action(detail=True, methods=["post"])
    def publish(self, request: Request, pk: str) -> Response:
        """Write it to the ledger, and tell the projects' members. Doing so again changes nothing."""
        draft, values = self.get_object(), self.read(Publication)

        def change() -> Draft:
            publish(actor=self.user, draft=draft, **values)
            return draft

        return answer_previewed(self, values, PUBLISHED, change, tell=False)
