"""Site-wide webhooks, against receivers on loopback."""

import re

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from budgets import ledger
from budgets.preview.making import previewed
from dashboards.advice.alerts import warn_of_budgets
from people.delivery.sending import MAX_ATTEMPTS
from people.events.changes import add_endpoint
from people.events.models import Endpoint, Event, Topic
from people.events.sending import KEPT_S, deliver_events
from scheduler_bridge.models import Node
from scheduler_bridge.telemetry.health.changes import set_card_health
from tests.builders import HOUR, Q4, job_row, load_jobs, load_nodes, signed_in


@pytest.fixture
def listen(lab, receiver, settings):
    """Makes a receiver for these topics. Its `events()` sends what is due, and gives all that came, verified."""

    def start(*topics):
        found = receiver()
        settings.WEBHOOK_HOSTS = [*settings.WEBHOOK_HOSTS, found.origin]
        found.endpoint = add_endpoint(actor=lab.admin, url=found.url, topics=topics)

        def events():
            deliver_events()
            return [Webhook(found.endpoint.secret).verify(body, headers) for headers, body in found.posts]

        found.events = events
        return found

    return start


def transfer(lab, reason="Für “ocr”"):
    amounts = {"quarter": Q4, "gpu_seconds": 90 * HOUR}
    return ledger.transfer(actor=lab.owner, source=lab.birch, target=lab.alder, reason=reason, **amounts)


def test_a_transfer_arrives_structured_and_signed(lab, listen):
    wanted, unwanted = listen(Topic.LEDGER), listen(Topic.JOB)
    entry = transfer(lab)
    (event,) = wanted.events()
    assert event["type"] == "ledger.entry"
    assert event["data"] == {
        "id": entry.pk,
        "kind": "transfer",
        "period": "2026Q4",
        "source": "Lab/Speech/birch",
        "target": "Lab/Vision/alder",
        "gpu_hours": 90,
        "reason": "Für “ocr”",
        "actor": "owner",
    }
    assert unwanted.events() == []
    headers, body = wanted.posts[0]
    with pytest.raises(WebhookVerificationError):
        Webhook(unwanted.endpoint.secret).verify(body, headers)


def test_a_dry_run_tells_nobody(lab, listen):
    found = listen(*Topic.values)
    told = len(found.events())
    with previewed(lab.owner, "a test", dry_run=True):
        transfer(lab)
    assert len(found.events()) == told


def test_a_failure_is_tried_again_with_the_same_id_and_then_given_up(lab, listen, site_clock):
    failing, healthy = listen(Topic.LEDGER), listen(Topic.LEDGER)
    failing.status = 503
    transfer(lab)
    assert (len(failing.events()), len(failing.events()), len(healthy.events())) == (1, 1, 1)
    for _ in range(MAX_ATTEMPTS + 1):
        site_clock.advance(24 * HOUR)
        deliver_events()
    assert len(failing.posts) == MAX_ATTEMPTS
    assert len({headers["Webhook-Id"] for headers, _ in failing.posts}) == 1
    assert "Given up.</span> HTTP Error 503" in signed_in(lab.admin).get("/webhooks/").text


def test_a_budgets_warning_comes_once(lab, listen):
    found = listen(Topic.BUDGET)
    load_jobs(job_row(1, "alder", 50, "2026-10-01T00:00Z", "2026-10-02T00:00Z"))
    warn_of_budgets()
    warn_of_budgets()
    (event,) = found.events()
    assert (event["type"], event["data"]["project"]) == ("budget.spent", "Lab/Vision/alder")
    assert (event["data"]["budget"], event["data"]["remaining"]) == (1000, -200)


def test_hardware_that_fails_and_returns(lab, listen):
    load_nodes("n1,8,H100")
    found = listen(Topic.HARDWARE)
    set_card_health(actor=lab.operator, node=Node.objects.get(), index=3, degraded=True, reason="Hot")
    for state in ("down", "down", "up"):
        load_nodes(f"n1,8,H100,{state}", header="node,gpus,model,state")
    events = found.events()
    assert [event["type"] for event in events] == [
        "hardware.card_degraded",
        "hardware.node_out",
        "hardware.node_returned",
    ]
    assert events[0]["data"] == {"cluster": "main", "node": "n1", "card": 3, "reason": "Hot"}


def test_an_admin_adds_tests_pauses_and_removes_one(lab, receiver, settings):
    found, admin = receiver(), signed_in(lab.admin)
    settings.WEBHOOK_HOSTS = ["hooks.example.org"]
    values = {"url": found.url, "topics": ["audit"]}
    assert "Give an address on https://hooks.example.org" in admin.post("/webhooks/", values).text
    settings.WEBHOOK_HOSTS = [found.origin]
    secret = re.search(r"whsec_[^<]+", admin.post("/webhooks/", values).text)[0]
    assert "has this address" in admin.post("/webhooks/", values).text
    for page in ("/webhooks/", "/audit/"):
        assert not re.search("whsec_|hooks/secret", admin.get(page).text)

    def do(word):
        admin.post(f"/webhooks/{Endpoint.objects.get().pk}/", {"do": word})
        deliver_events()
        return [Webhook(secret).verify(body, headers)["type"] for headers, body in found.posts]

    assert do("test") == do("pause") == ["audit.add_webhook", "test.ping"]
    assert do("resume")[2:] == ["audit.pause_webhook", "audit.resume_webhook"]
    assert (len(do("remove")), Event.objects.count()) == (4, 0)


def test_a_paused_endpoint_does_not_hoard_events(lab, listen, site_clock):
    listen(Topic.LEDGER)
    Endpoint.objects.update(paused=True)
    transfer(lab)
    deliver_events()
    assert Event.objects.count() == 1
    site_clock.advance(KEPT_S + 1)
    deliver_events()
    assert not Event.objects.exists()
