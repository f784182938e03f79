"""These only read, so they are GETs, and a token that can only read is enough."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from assistant.asker import Asker
from assistant.balance import balance_report
from assistant.conversation import reply, reply_to_query
from assistant.measures import MEASURES, misfit
from assistant.query import MAX_LENGTH, NUMBERS, SLOTS, Query
from assistant.quoting.api import QuoteViewSet
from assistant.understanding import context
from assistant.why import find_job, why_report
from assistant.why_then import why_then_report
from common.api.views import ViewSet
from common.errors import Refused


class AskQuery(serializers.Serializer):
    question = serializers.CharField(max_length=MAX_LENGTH)
    context = serializers.CharField(default="", help_text="From the last answer, to ask a follow-up.")  # type: ignore[assignment]


class TypedQuery(serializers.Serializer):
    def get_fields(self) -> dict[str, serializers.Field]:
        kinds = {int: serializers.IntegerField, float: serializers.FloatField, str: serializers.CharField}
        slots = {name: kinds[NUMBERS.get(name, str)](required=False, help_text=about) for name, about in SLOTS.items()}
        return slots | {"measure": serializers.ChoiceField(list(MEASURES), help_text=SLOTS["measure"])}


class WhyQuery(serializers.Serializer):
    job = serializers.CharField(max_length=200, help_text="The scheduler's id.")
    cluster = serializers.CharField(default="", max_length=100, help_text="Needed if several have a job of that id.")
    at = serializers.CharField(default="", max_length=100, help_text="A past time, as in 2026-10-01T09:30Z.")
    remedies = serializers.BooleanField(default=False, help_text="Also on a large cluster, where they take seconds.")


class OwnBalanceQuery(serializers.Serializer):
    project = serializers.CharField(default="", help_text="Its name, path or account. Default: all of yours.")


class Answered(serializers.Serializer):
    """docs/reference/assistant.md lists the further fields of each route."""

    answer = serializers.CharField()
    links = serializers.ListField(child=serializers.DictField(child=serializers.CharField()))


class AssistantViewSet(ViewSet):
    serializer_class = Answered
    filter_backends = []
    pagination_class = None

    @extend_schema(parameters=[AskQuery])
    def ask(self, request: Request) -> Response:
        """Ask about jobs, budgets and cards in plain words."""
        query = self.read_query(AskQuery)
        return Response(reply(Asker(self.user), query["question"], context.parsed(query["context"])).to_json())

    @extend_schema(parameters=[TypedQuery])
    def query(self, request: Request) -> Response:
        """Ask with a typed query. Each measure takes some of the slots, and refuses the others."""
        try:
            query = Query.parse(self.read_query(TypedQuery))
        except ValueError as error:
            raise Refused(str(error)) from None
        if wrong := misfit(query):
            raise Refused(wrong[1], field=wrong[0])
        return Response(reply_to_query(Asker(self.user), query).to_json())

    @extend_schema(parameters=[WhyQuery])
    def why(self, request: Request) -> Response:
        """Why a job waits, when it will start and what would help. With `at`, why it waited then."""
        query, asker = self.read_query(WhyQuery), Asker(self.user)
        if query["at"]:
            return Response(why_then_report(asker, query["job"], query["cluster"], query["at"]))
        job = find_job(asker, query["job"], query["cluster"])
        return Response(why_report(asker, job, remedies=query["remedies"]))

    @extend_schema(parameters=[OwnBalanceQuery])
    def balance(self, request: Request) -> Response:
        """What is left of your budgets in this quarter, in words and in figures."""
        return Response(balance_report(Asker(self.user), self.read_query(OwnBalanceQuery)["project"]))


urlpatterns = [path(f"{name}/", AssistantViewSet.as_view({"get": name})) for name in ("ask", "query", "why", "balance")]
urlpatterns.append(path("quote/", QuoteViewSet.as_view({"get": "of_values", "post": "of_script"})))
