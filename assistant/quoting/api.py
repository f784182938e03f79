from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from assistant.asker import Asker
from assistant.quoting.asking import quote_asked
from assistant.quoting.wording import quote_json
from common.api.fields import Input
from common.api.views import ViewSet


class QuoteQuery(Input):
    project = serializers.CharField(required=False, max_length=1000, help_text="Its path, name or account.")
    gpus = serializers.FloatField(required=False, help_text="For each job.")
    hours = serializers.FloatField(required=False, help_text="For each job.")
    count = serializers.IntegerField(required=False, help_text="How many such jobs. Default: 1.")
    model = serializers.CharField(required=False, max_length=200, help_text="Default: every model.")
    cluster = serializers.CharField(required=False, max_length=100, help_text="Default: every cluster.")


class QuoteInput(QuoteQuery):
    script = serializers.CharField(
        required=False, trim_whitespace=False, help_text="An sbatch script or a Kubernetes manifest."
    )


class QuoteSerializer(serializers.Serializer):
    """docs/reference/quotes.md lists the further fields."""

    gpu_hours = serializers.FloatField()
    cost = serializers.FloatField(allow_null=True)
    affordable = serializers.BooleanField()
    options = serializers.ListField(child=serializers.DictField())
    answer = serializers.CharField()


class QuoteViewSet(ViewSet):
    serializer_class = QuoteSerializer
    filter_backends = []
    pagination_class = None
    takes_read_tokens = True

    @extend_schema(parameters=[QuoteQuery])
    def of_values(self, request: Request) -> Response:
        """What a job or a sweep would cost, whether the project can afford it, and where it would start first."""
        return self._quoted(self.read_query(QuoteQuery))

    @extend_schema(request=QuoteInput)
    def of_script(self, request: Request) -> Response:
        """The same for a script. It changes nothing, so a token that can only read is enough."""
        return self._quoted(self.read(QuoteInput))

    def _quoted(self, values: dict[str, Any]) -> Response:
        return Response(quote_json(quote_asked(Asker(self.user), **values)))
