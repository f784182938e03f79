"""Fields and parameters get odd values. None may crash, and each refusal must give a cause."""

import json

import pytest
from django.core.management import call_command
from drf_spectacular.generators import SchemaGenerator

from tests.api.support import ALDER, MOVE, file
from tests.builders import job_row, load_jobs, signed_in

ODD_TEXT = ["", "x", "-1", "9" * 30, "1e999", "NaN", "²", "a,-", "0001-01-01", "9999-12-31T23:59:59-23:00", "é" * 3000]
ODD_JSON = [*ODD_TEXT, None, True, 0, -1, 10**30, 1e-9, 1e300, [], ["\0"], {"a": 1}, "\0", "\ud800", "9999-12-31"]
COMMON = {"period": "2026Q4", "gpu_hours": 1, "reason": "Why"}
SOUND_BODIES = {
    "tree": {"kind": "project", "name": "cedar", "parent": "Lab", "description": ""},
    "memberships": {"node": ALDER, "username": "outsider", "role": "viewer"},
    "assignments": {"account": "dev", "project": ALDER, "since": "2026-10-01"},
    "grants": COMMON | {"source": None, "target": ALDER, "first_day": "2026-12-01", "last_day": "2026-12-02"},
    "transfers": MOVE | COMMON,
    "adjustments": COMMON | {"node": ALDER},
    "rates": {"model": "H100", "since": "2026-10-01", "weight": 2, "price": 1},
    "users": {"username": "newcomer", "full_name": "", "admin": False},
}


@pytest.fixture
def admin(lab, api):
    load_jobs(job_row(1, "alder", 1, "2026-10-01T00:00Z", "2026-10-01T01:00Z"))
    return api(lab.admin)


def assert_handled(response):
    assert response.status_code < 500
    assert response.status_code < 400 or {"code", "detail", "field"} <= response.json().keys()


def test_the_schema_is_valid_and_has_no_warnings(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yml")


def test_the_docs_load_only_local_files(lab):
    client = signed_in(lab.member)
    assert "//" not in client.get("/api/docs/").text
    assert "/api/v1/transfers/" in client.get("/api/schema/?format=json").json()["paths"]


def test_odd_parameters(admin):
    tried = set()  # Lists that describe a parameter alike share its code, so one stands for all.
    for path, operations in SchemaGenerator().get_schema(public=True)["paths"].items():
        for parameter in operations.get("get", {}).get("parameters", []):
            if str(parameter) in tried or (parameter["in"] == "query" and "{" in path):
                continue
            tried.add(str(parameter))
            for value in ODD_TEXT:
                if parameter["in"] == "query":
                    assert_handled(admin.client.get(path, {parameter["name"]: value}))
                else:
                    assert_handled(admin.client.get(path.replace(f"{{{parameter['name']}}}", value)))


@pytest.mark.parametrize("route", SOUND_BODIES)
def test_odd_fields(admin, route):
    sound = SOUND_BODIES[route]
    admin.post(route, **sound)
    for body in [*ODD_JSON, *(sound | {name: value} for name in sound for value in ODD_JSON)]:
        assert_handled(admin.client.post(f"/api/v1/{route}/", json.dumps(body), content_type="application/json"))


def test_odd_changes_to_a_node(admin, lab):
    for name in ("name", "parent", "description", "when_spent", "max_cards", "allowed_pools", "\ud800"):
        for value in ODD_JSON:
            body = json.dumps({name: value})
            assert_handled(admin.client.patch(f"/api/v1/tree/{lab.alder.pk}/", body, content_type="application/json"))


def test_odd_options_of_an_import(admin):
    for name in ("cluster", "columns", "timezone", "encoding", "delimiter", "decimal", "sheet", "dry_run"):
        for value in [
            *ODD_TEXT,
            "\0",
            " ",
            "../x",
            "Europe",
            "idna",
            "utf-16",
            "punycode",
            "undefined",
        ]:
            body = {"file": file("node,gpus,model", "n\\é,8,H100"), "cluster": "main", name: value}
            assert_handled(admin.client.post("/api/v1/imports/nodes/", body))


@pytest.mark.parametrize("body", [b"{", b"\xff", b"[" * 100_000, b"9" * 5_000, b'{"gpu_hours": 1e999}'], ids=len)
def test_broken_json(admin, body):
    response = admin.client.post("/api/v1/transfers/", body, content_type="application/json")
    assert response.status_code == 400
    assert_handled(response)


def test_mistakes_are_named_not_ignored(admin):
    assert admin.get("usage", 400, peroid="2026Q4")["field"] == "peroid"
    assert admin.get("jobs", 400, ordering="size")["field"] == "ordering"
    assert "as in 2026Q4" in admin.get("balances", 400, period="Q4-26")["detail"]
    assert admin.post("grants", 400, **SOUND_BODIES["grants"] | {"frist_day": "2026-12-01"})["field"] == "frist_day"
    assert admin.post("transfers", 400, **MOVE | {"gpu_hours": -5})["code"] == "invalid_amount"
    assert admin.post("transfers", 400, key="k" * 201, **MOVE)["field"] == "Idempotency-Key"
    assert admin.post("transfers", 400, source=ALDER)["fields"].keys() == {"target", "period", "gpu_hours", "reason"}
    assert "ends with a slash" in admin.client.post("/api/v1/transfers", MOVE, format="json").json()["detail"]
