"""No credential shows anywhere, even when its server is careless enough to repeat it in an error."""

import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import StringIO

import pytest
from django.core.management import call_command

from people.delivery.models import Message
from people.delivery.preferences import preference_of
from people.delivery.sending import deliver
from scheduler_bridge.control.loop import cycle_unattended
from scheduler_bridge.models import Cluster
from scheduler_bridge.telemetry.collecting import collect_all
from scheduler_bridge.telemetry.configuration import configure_telemetry
from scheduler_bridge.telemetry.models import Monitor
from tests.builders import load_nodes, signed_in
from tests.scheduler_bridge.backends.slurm.replies import token

SECRET = "s3cr3t"
PAGES = [
    "/clusters/", "/audit/", "/audit/?csv=audit", "/settings/notices/", "/metrics",
    *(f"/api/v1/{name}/" for name in ("clusters", "control", "changes", "users", "operations/health")),
]  # fmt: skip


@pytest.fixture
def careless(caplog):
    """A server that fails every request, and quotes its credentials in each API's own form of an error."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            said = f"Refused {self.headers['Authorization'] or self.headers['X-SLURM-USER-TOKEN'] or self.path}"
            server.heard.append(said)
            self.send_response(500)
            self.end_headers()
            self.wfile.write(json.dumps({"error": said, "message": said, "errors": [{"error": said}]}).encode())

        do_POST = do_GET

        def log_message(self, *details):
            pass

    caplog.set_level(logging.DEBUG)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.heard = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def everything_shown(lab, caplog):
    def read(*more):
        paths = [*PAGES, *more]
        for key in Cluster.objects.values_list("pk", flat=True):
            paths += [f"/clusters/{key}/{page}" for page in ("", "control/", "telemetry/")]
        admin, printed = signed_in(lab.admin), StringIO()
        responses = [admin.get(path) for path in paths]
        assert {path: response.status_code for path, response in zip(paths, responses, strict=True)} == dict.fromkeys(
            paths, 200
        )
        call_command("cluster", "--format=json", stdout=printed)
        return "".join(response.getvalue().decode() for response in responses) + printed.getvalue() + caplog.text

    return read


def kubeconfig(folder, server, secret):
    content = {
        "clusters": [{"name": "c", "cluster": {"server": server}}],
        "users": [{"name": "u", "user": {"token": secret}}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "x",
    }
    (folder / "kubeconfig").write_text(json.dumps(content))
    return {"kubeconfig": str(folder / "kubeconfig")}


def test_the_credentials_of_schedulers_and_prometheus(careless, everything_shown, monkeypatch, tmp_path):
    monkeypatch.setenv("SLURM_JWT", token().replace("signature", SECRET))
    monkeypatch.setenv("GPUFOLIO_PROMETHEUS_TOKEN", SECRET)
    (broken := tmp_path / "broken").mkdir()
    connections = [
        ("slurm", {"commands": False, "rest_url": careless.url, "token_variable": "SLURM_JWT"}),
        ("kubernetes", kubeconfig(tmp_path, careless.url, SECRET)),
        ("kubernetes", kubeconfig(broken, careless.url, f"{SECRET}\n")),  # As YAML's `token: |` leaves it.
    ]
    for number, (backend, connection) in enumerate(connections):
        cycle_unattended(Cluster.objects.create(name=f"c{number}", backend=backend, connection=connection).pk)
    assert len(careless.heard) == 2
    load_nodes("n1,8,H100")
    changes = {"url": careless.url, "token_variable": "GPUFOLIO_PROMETHEUS_TOKEN"}
    configure_telemetry(actor=None, cluster=Cluster.objects.get(name="main"), changes=changes)
    collect_all()

    assert len(careless.heard) > 2 and all(SECRET in said for said in careless.heard)
    assert Cluster.objects.exclude(problem="").count() == 3 and Monitor.objects.exclude(problem="").count() == 1
    doctors = [f"/clusters/{cluster.pk}/doctor/" for cluster in Cluster.objects.exclude(backend="")]
    assert [line for line in everything_shown(*doctors).splitlines() if SECRET in line] == []


@pytest.mark.parametrize("key", [SECRET, f"{SECRET}\nmore"])
def test_a_language_models_key(careless, everything_shown, settings, key):
    settings.LLM_URL, settings.LLM_KEY = careless.url, key
    shown = everything_shown("/api/v1/ask/?question=combien reste-t-il pour alder")
    assert "reading was not used" in shown and SECRET not in shown


def test_a_webhooks_address_is_kept_until_it_is_removed(careless, everything_shown, lab, settings):
    settings.WEBHOOK_HOSTS, admin = [careless.url], signed_in(lab.admin)
    for form in ({"webhook_url": f"{careless.url}/{SECRET}"}, {"test": ""}):
        assert admin.post("/settings/notices/", form).status_code == 302
    deliver()
    assert careless.heard == [f"Refused /{SECRET}"] and Message.objects.get().problem
    assert SECRET not in everything_shown()
    admin.post("/settings/notices/", {"remove_webhook": "on"})
    assert preference_of(lab.admin).webhook_url == ""
