import tempfile
from pathlib import Path

from django.conf import settings
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.preview.api import BudgetChangeSerializer, Previewable
from common.api.fields import Input, Time
from common.api.views import ReadOnlyViewSet, ViewSet
from importing.history.undoing import undo_import
from importing.models import Import
from importing.uploads.kinds import require_right, run_import
from importing.uploads.options import DATE_ORDERS, DECIMALS, HELP, check_zone, source_with
from importing.uploads.receiving import check_size, save_file
from people.access import require_operator


class TableFile(Input):
    file = serializers.FileField(help_text="CSV, TSV or xlsx. Jobs may be sacct output.")
    dry_run = serializers.BooleanField(default=False, help_text="Say what would change, and change nothing.")
    columns = serializers.CharField(required=False, help_text=HELP["columns"])
    timezone = serializers.CharField(required=False, validators=[check_zone], help_text=HELP["timezone"])
    encoding = serializers.CharField(required=False, help_text=HELP["encoding"])
    delimiter = serializers.CharField(required=False, trim_whitespace=False, help_text=HELP["delimiter"])
    decimal = serializers.ChoiceField(DECIMALS, required=False, help_text=HELP["decimal"])
    date_order = serializers.ChoiceField(DATE_ORDERS, required=False, help_text=HELP["date_order"])
    sheet = serializers.CharField(required=False, help_text=HELP["sheet"])


class BudgetsFile(TableFile, Previewable):
    period = serializers.CharField(required=False, help_text=HELP["period"])
    replace = serializers.BooleanField(default=False, help_text=HELP["replace"])


class RatesFile(TableFile, Previewable):
    pass


class MembersFile(TableFile, Previewable):
    pass


class ClusterFile(TableFile):
    cluster = serializers.CharField(help_text=HELP["cluster"])


class JobsFile(ClusterFile):
    as_typed = serializers.BooleanField(default=False, help_text=HELP["as_typed"])


class NodesFile(ClusterFile, Previewable):
    model = serializers.CharField(required=False, help_text=HELP["model"])
    correct_past = serializers.BooleanField(default=False, help_text=HELP["correct_past"])
    replace = serializers.BooleanField(default=False, help_text=HELP["replace"])


class ImportSummarySerializer(serializers.Serializer):
    dry_run = serializers.BooleanField()
    new = serializers.IntegerField()
    changed = serializers.IntegerField()
    unchanged = serializers.IntegerField()
    notes = serializers.ListField(child=serializers.CharField())
    warnings = serializers.ListField(child=serializers.CharField())
    offers = serializers.ListField(child=serializers.CharField(), help_text="Options that the warnings suggest.")
    changes = BudgetChangeSerializer(source="preview.changes", many=True, help_text="Decreases first.")
    import_id = serializers.IntegerField(allow_null=True, help_text="Under past-imports/, where it can be undone.")
    confirm = serializers.CharField(source="preview.confirm", allow_blank=True)


class PastImportSerializer(serializers.ModelSerializer):
    cluster = serializers.CharField(source="cluster_name")
    time = Time(source="at_s")
    undone = Time(source="undone_s", allow_null=True)

    class Meta:
        model = Import
        fields = ["id", "kind", "file", "cluster", "time", "summary", "undone"]


class UndoneSerializer(serializers.Serializer):
    notes = serializers.ListField(child=serializers.CharField())
    dry_run = serializers.BooleanField(source="preview.dry_run")
    changes = BudgetChangeSerializer(source="preview.changes", many=True)
    confirm = serializers.CharField(source="preview.confirm")


class PastImportViewSet(ReadOnlyViewSet):
    """The imports that changed something, the latest first."""

    serializer_class = PastImportSerializer
    queryset = Import.objects.all()

    def get_queryset(self) -> QuerySet[Import]:
        require_operator(self.user, "see past imports")
        return Import.objects.all()

    @extend_schema(request=Previewable)
    @action(detail=True, methods=["post"], serializer_class=UndoneSerializer)
    def undo(self, request: Request, pk: str) -> Response:
        """What it added goes, and what it overwrote comes back."""
        return self.answer(undo_import(actor=self.user, entry=self.get_object(), **self.read(Previewable)))


class ImportViewSet(ViewSet):
    """A bad file changes nothing, and gets a 400 whose `faults` give the row, column and fix of each."""

    serializer_class = ImportSummarySerializer
    parser_classes = [MultiPartParser]

    @extend_schema(request=BudgetsFile)
    @action(detail=False, methods=["post"])
    def budgets(self, request: Request) -> Response:
        return self._import("budgets", BudgetsFile)

    @extend_schema(request=RatesFile)
    @action(detail=False, methods=["post"])
    def rates(self, request: Request) -> Response:
        return self._import("rates", RatesFile)

    @extend_schema(request=MembersFile)
    @action(detail=False, methods=["post"])
    def members(self, request: Request) -> Response:
        return self._import("members", MembersFile)

    @extend_schema(request=NodesFile)
    @action(detail=False, methods=["post"])
    def nodes(self, request: Request) -> Response:
        return self._import("nodes", NodesFile)

    @extend_schema(request=JobsFile)
    @action(detail=False, methods=["post"])
    def jobs(self, request: Request) -> Response:
        return self._import("jobs", JobsFile)

    def _import(self, kind: str, shape: type[TableFile]) -> Response:
        require_right(self.user, kind)
        if "file" not in self.request.data:
            check_size(self.request)
        options = self.read(shape)
        with tempfile.TemporaryDirectory(dir=settings.HOME, prefix="import-") as folder:
            path = Path(folder, "file")
            save_file(options["file"], path)
            source = source_with(path, options["file"].name, options)
            return self.answer(run_import(self.user, kind, source, options, dry_run=options["dry_run"]))
