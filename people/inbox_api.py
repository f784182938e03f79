from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from common.api.fields import Time
from common.api.filters import refuse_unknown
from common.api.views import ViewSet
from people.inbox import awaiting


class InboxItemSerializer(serializers.Serializer):
    kind = serializers.CharField()
    title = serializers.CharField()
    detail = serializers.CharField()
    url = serializers.CharField(help_text="The page on which to decide.")
    since = Time(source="at_s")


class InboxViewSet(ViewSet):
    """What awaits your decision, the longest wait first."""

    serializer_class = InboxItemSerializer
    filter_backends = []

    def list(self, request: Request) -> Response:
        refuse_unknown(request.query_params, ())
        return self.answer_page(awaiting(self.user))
