from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from background.models import Task
from common.api.fields import Day, Input, Time
from common.api.filters import FilterSet, Ordering
from common.api.views import ReadOnlyViewSet
from engine.capacity.changes import Action, Named
from engine.policy import PolicyName
from replays.access import require_replayer
from replays.buy_or_rent.changes import cancel_comparison, comparisons_visible_to, start_comparison
from replays.buy_or_rent.checking import MOST_OPTIONS, MOST_STEPS
from replays.buy_or_rent.question import LIFE_YEARS, POLICIES, RENT_AFTER_HOURS, TARGET_HOURS, Question
from replays.buy_or_rent.results import result_of
from replays.changes import CHECKPOINT_PERCENT

_OPTIONAL: dict[str, Any] = {"default": None, "allow_null": True}


class HardwareChange(Input):
    action = serializers.ChoiceField([*map(str, Action)])
    cards = serializers.IntegerField(help_text="For `rent`, the most at once.")
    model = serializers.CharField(max_length=200)
    price = serializers.FloatField(**_OPTIONAL, help_text="Of a card-hour. Default: for own cards, the rate card's.")
    purchase = serializers.FloatField(**_OPTIONAL, help_text="Of one card. `price` is then the cost of running it.")
    after_hours = serializers.FloatField(**_OPTIONAL, help_text=f"Before renting. Default: {RENT_AFTER_HOURS}.")
    node_cards = serializers.IntegerField(**_OPTIONAL, help_text="In each new node. Default: as in today's.")


class NewHardwareComparison(Input):
    cluster = serializers.CharField(max_length=100)
    first_day = Day()
    last_day = Day()
    options = serializers.ListField(
        child=serializers.ListField(child=HardwareChange(), max_length=MOST_STEPS),
        max_length=MOST_OPTIONS,
        help_text="Each option is a list of changes.",
    )
    speeds = serializers.DictField(child=serializers.FloatField(), default=dict, help_text="By model.")
    growth_percent = serializers.IntegerField(default=0)
    target_hours = serializers.FloatField(default=TARGET_HOURS, help_text="For the p90 wait.")
    named_models = serializers.ChoiceField(
        [*map(str, Named)], default=str(Named.FASTER), help_text="The new models that a job tied to a model may use."
    )
    life_years = serializers.FloatField(default=LIFE_YEARS, help_text="Over which a purchase is written off.")
    policy = serializers.ChoiceField([*map(str, POLICIES)], default=str(PolicyName.FAIRSHARE))
    checkpoint_percent = serializers.IntegerField(default=CHECKPOINT_PERCENT)


class HardwareComparisonSerializer(serializers.ModelSerializer):
    creator: Any = serializers.StringRelatedField(source="owner", allow_null=True)
    created_at = Time(source="created_s")
    question = serializers.DictField(source="arguments", help_text="As asked, with the speeds and prices that it took.")
    progress = serializers.FloatField()

    class Meta:
        model = Task
        fields = ["id", "creator", "created_at", "question", "state", "progress", "problem"]


class HardwareComparisonWithResultSerializer(HardwareComparisonSerializer):
    result = serializers.SerializerMethodField(help_text="Null until it is done. Its first option is today's hardware.")

    class Meta(HardwareComparisonSerializer.Meta):
        fields = [*HardwareComparisonSerializer.Meta.fields, "result"]

    def get_result(self, task: Task) -> dict[str, Any] | None:
        return result_of(task)


class HardwareComparisonFilter(FilterSet):
    state = django_filters.ChoiceFilter(choices=Task.State.choices)
    ordering = Ordering(id="id")


class HardwareComparisonViewSet(ReadOnlyViewSet):
    """A cluster's history replayed with cards bought, rented or retired. For operators and top-level owners."""

    queryset = Task.objects.none()
    filterset_class = HardwareComparisonFilter

    def get_queryset(self) -> QuerySet[Task]:
        return comparisons_visible_to(self.user).select_related("owner").defer("result")

    def get_serializer_class(self) -> type[HardwareComparisonSerializer]:
        return HardwareComparisonSerializer if self.action == "list" else HardwareComparisonWithResultSerializer

    @extend_schema(request=NewHardwareComparison, responses={202: HardwareComparisonWithResultSerializer})
    def create(self, request: Request) -> Response:
        """Start a comparison. Read it again until its state is done, failed or cancelled."""
        require_replayer(self.user)
        values = self.read(NewHardwareComparison)
        question = Question.from_json(values | {name: str(values[name]) for name in ("first_day", "last_day")})
        return self.answer(start_comparison(actor=self.user, question=question), status=202)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        """Stop a comparison. One that is already over stays as it is."""
        task = self.get_object()
        cancel_comparison(actor=self.user, task=task)
        return self.answer(task)
