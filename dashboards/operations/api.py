from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from common.api.views import ViewSet
from common.errors import Refused

MOST_ROWS = 1_000
PARAMETERS = {
    "cluster": "Its name.",
    "model": "A GPU model's name.",
    "project": "The path of a project or a portfolio.",
    "period": "1d, 30d, 90d, last-month, quarter or previous. Default: the last 7 days.",
    "from": "The first day, as in 2026-10-01.",
    "to": "The last day.",
    "part": "For the view `losses`: a part of the waterfall, such as idle. Default: the largest loss.",
    "at": "For the view `moment`: a time, as in 2026-10-01T09:30Z.",
}


class OperationsViewSet(ViewSet):
    lookup_url_kwarg = "view"
    lookup_value_regex = "[a-z]+"

    @extend_schema(
        parameters=[
            OpenApiParameter("view", str, "path", description="Such as overview, idle or cost."),
            *(OpenApiParameter(name, str, description=text) for name, text in PARAMETERS.items()),
        ],
        responses=OpenApiTypes.OBJECT,
    )
    def retrieve(self, request: Request, view: str) -> Response:
        """One view of Operations: its notes, figures and tables, with up to 1,000 rows each. Null is unknown."""
        from dashboards.operations.exports import as_json
        from dashboards.operations.pages import build_view

        query = {name: request.query_params.get(name, "") for name in request.query_params}
        if not query.keys() <= PARAMETERS.keys():
            raise Refused(f"The filters are: {', '.join(PARAMETERS)}.")
        scope, blocks = build_view(self.user, view, query)
        return Response({"from": scope.first_day, "to": scope.last_day} | as_json(blocks, MOST_ROWS))
