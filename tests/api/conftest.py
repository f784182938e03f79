import pytest
from rest_framework.test import APIClient

from people.tokens import issue_token


class Api:
    """A script with a token. Each call asserts the status, and returns the body."""

    def __init__(self, user, scope="write"):
        self.client = APIClient()
        secret = issue_token(user=user, name="test", scope=scope, days=None)
        self.client.credentials(HTTP_AUTHORIZATION=f"Bearer {secret}")

    def get(self, route, status=200, **query):
        return _body(self.client.get(f"/api/v1/{route}/", query), status)

    def rows(self, route, **query):
        return self.get(route, **query)["results"]

    def rows_if_allowed(self, route):
        """Some lists are for operators alone."""
        response = self.client.get(f"/api/v1/{route}/")
        return [] if response.status_code == 403 else _body(response, 200)["results"]

    def post(self, route, status=201, key=None, **body):
        headers = {} if key is None else {"Idempotency-Key": key}
        return _body(self.client.post(f"/api/v1/{route}/", body, format="json", headers=headers), status)

    def patch(self, route, status=200, **body):
        return _body(self.client.patch(f"/api/v1/{route}/", body, format="json"), status)

    def delete(self, route, status=204):
        return _body(self.client.delete(f"/api/v1/{route}/"), status)

    def upload(self, kind, file, status=200, **options):
        return _body(self.client.post(f"/api/v1/imports/{kind}/", {"file": file, **options}), status)


def _body(response, status):
    assert response.status_code == status, response.content
    return response.json() if response.content else None


@pytest.fixture
def api():
    return Api
