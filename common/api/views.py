from collections.abc import Sequence
from typing import Any

from rest_framework import mixins, serializers, viewsets
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from common.api.filters import refuse_unknown


class ViewSet(viewsets.GenericViewSet):
    lookup_value_regex = "[0-9]{1,18}"

    @property
    def user(self) -> Any:
        """Signed in, as the API's default permission has seen to."""
        return self.request.user

    def read(self, shape: type[serializers.Serializer], data: Any = None) -> dict[str, Any]:
        """The request's body, or `data`, as checked values."""
        if data is None and self.request.query_params:  # Ignoring `?dry_run=true` would do harm.
            raise ValidationError("Send a change's values in the body, not in the URL.")
        serializer = shape(data=self.request.data if data is None else data, context=self.get_serializer_context())
        serializer.is_valid(raise_exception=True)
        return serializer.validated_data

    def read_query(self, shape: type[serializers.Serializer]) -> dict[str, Any]:
        refuse_unknown(self.request.query_params, shape().fields)
        return self.read(shape, self.request.query_params)

    def answer(self, item: object, status: int = 200) -> Response:
        return Response(self.get_serializer(item).data, status=status)

    def answer_page(self, items: Sequence[Any]) -> Response:
        return self.get_paginated_response(self.get_serializer(self.paginate_queryset(items), many=True).data)


class ReadOnlyViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ViewSet):
    """Changes are added one by one, each as a call of the function that makes it."""


class NoSuchRoute(APIView):
    """Answers in JSON, and never redirects to add a slash, which would turn a POST into a GET."""

    schema = None

    def initial(self, request: Request, *args: Any, **route: Any) -> None:
        super().initial(request, *args, **route)
        raise NotFound("There is no such route. /api/docs/ lists them, and each ends with a slash.")
