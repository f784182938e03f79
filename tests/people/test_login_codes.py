import json
import re
import subprocess
import sys
from datetime import timedelta

from django.test import Client
from django.utils import timezone

from people import login_codes
from people.models import LoginCode, Token
from people.tokens import revoke_access
from tests.builders import signed_in
from tests.conftest import ROOT


def call(route, **body):
    return Client().post(f"/api/v1/{route}/", body, content_type="application/json")


def approve(user, code):
    return signed_in(user).post("/device/", {"code": code, "approve": ""})


def test_a_login_node_gets_a_token_keeps_it_and_gives_it_up(live_server, lab, tmp_path):
    alone = [sys.executable, "-I", "-S", ROOT / "assistant/remote.py"]
    home, file = {"HOME": str(tmp_path)}, tmp_path / ".config/gpufolio/login.json"

    def run(*words, text="", program=alone, **variables):
        return subprocess.run([*program, *words], input=text, env=home | variables, capture_output=True, text=True)

    with subprocess.Popen([*alone, "login", live_server.url], env=home, stderr=subprocess.PIPE, text=True) as login:
        try:
            approve(lab.member, re.search(r"/device/ .* the code (\S+)", login.stderr.readline())[1])
            assert login.wait(60) == 0
        finally:
            login.kill()
    assert file.stat().st_mode & 0o777 == 0o600 and list(file.parent.iterdir()) == [file]
    assert Token.objects.get().scope == "read"

    installed = [sys.executable, ROOT / "manage.py"]
    quote = run("quote", "-", "--format=json", text="#SBATCH -G 8 -t 6:00:00\n", program=installed)
    assert json.loads(quote.stdout)["gpu_hours"] == 48, quote.stderr
    assert not (tmp_path / ".local").exists()
    # The same server by another name is another portal, as far as the command can tell.
    assert "login URL` first" in run("balance", GPUFOLIO_URL=live_server.url.replace("localhost", "127.0.0.1")).stderr

    assert run("logout").returncode == 0
    assert Token.objects.get().state == "revoked" and not file.exists()


def test_a_code_is_shown_before_it_is_approved_and_works_once(lab):
    begun = call("login", machine="<b>node</b>").json()
    page = signed_in(lab.member).post("/device/", {"code": begun["code"].lower().replace("-", " ")}).text
    assert "&lt;b&gt;node&lt;/b&gt;</b>, at 127.0.0.1" in page
    assert call("login/token", secret=begun["secret"]).json()["token"] is None
    assert approve(lab.member, begun["code"]).status_code == 302
    assert "No login waits" in approve(lab.rival, begun["code"]).text
    assert call("login/token", secret=begun["code"]).status_code == 400
    assert call("login/token", secret=begun["secret"]).json()["username"] == "member"
    assert call("login/token", secret=begun["secret"]).json()["code"] == "expired"


def test_an_old_code_or_a_revoked_approver_gives_no_token(lab):
    revoked, old, unapproved = (call("login", machine="node").json() for _ in range(3))
    approve(lab.lead, revoked["code"])
    revoke_access(actor=None, user=lab.lead)
    assert call("login/token", secret=revoked["secret"]).status_code == 400
    approve(lab.member, old["code"])
    LoginCode.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert call("login/token", secret=old["secret"]).status_code == 400
    assert "No login waits" in approve(lab.member, unapproved["code"]).text
    assert not Token.objects.exists()


def test_waiting_codes_are_limited_and_old_ones_make_room(db, monkeypatch):
    monkeypatch.setattr(login_codes, "MOST_FROM_AN_ADDRESS", 2)
    assert [call("login", machine="node").status_code for _ in range(3)] == [200, 200, 429]
    LoginCode.objects.update(expires_at=timezone.now())
    assert call("login", machine="node").status_code == 200 and LoginCode.objects.count() == 1
