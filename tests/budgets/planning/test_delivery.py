"""Email and chat, against servers on loopback."""

import email
import email.policy
import socket
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller

from budgets.planning.decisions import decide
from budgets.planning.requests import ask
from common.errors import Refused
from people.delivery.models import Message
from people.delivery.preferences import save_preference
from people.delivery.sending import MAX_ATTEMPTS, deliver
from people.models import User
from people.notices import notify
from tests.budgets.planning.support import funded
from tests.builders import HOUR, Q4, signed_in

NO_DIGEST = ["email:digest", "chat:digest"]


@pytest.fixture
def smtp(lab, settings):
    state = SimpleNamespace(mails=[], reply="250 OK")

    async def handle(server, session, envelope):
        if state.reply == "250 OK":
            state.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return state.reply

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    handler = SimpleNamespace(handle_DATA=handle)
    server = Controller(handler, hostname="127.0.0.1", port=port, server_hostname="localhost", ready_timeout=60)
    server.start()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT, settings.PUBLIC_URL = "127.0.0.1", port, "http://localhost:8000"
    User.objects.filter(pk=lab.lead.pk).update(email="lead@example.org")
    save_preference(user=lab.lead, webhook_url="", muted=NO_DIGEST)
    yield state
    server.stop()


@pytest.fixture
def chat(lab, receiver, settings):
    found = receiver()
    settings.WEBHOOK_HOSTS = [found.origin]
    save_preference(user=lab.lead, webhook_url=found.url, muted=NO_DIGEST)
    return found


def tell(user, text, kind="funding"):
    notify([user], key=text, kind=kind, text=text, url="/notices/")


def test_a_notice_goes_out_once_on_each_channel_and_stays_text(lab, smtp, chat):
    for _ in range(2):
        tell(lab.lead, "Crème <!channel> @all\nBcc: other@example.org")
        deliver()
    [mail] = smtp.mails
    assert (mail["To"], mail["Bcc"]) == ("lead@example.org", None)
    assert mail["Subject"].lstrip().startswith("[gpufolio] Crème")
    assert "http://localhost:8000/notices/" in mail.get_content()
    [text] = chat.texts
    assert text.startswith("Crème &lt;!channel&gt; @\u200ball")


def test_only_teams_workflows_gets_an_adaptive_card(lab, chat):
    tell(lab.lead, "First")
    deliver()
    assert (len(chat.texts), chat.attachments) == (1, [])
    workflow = f"{chat.origin}/workflows/1/triggers/manual/paths/invoke?api-version=1&sig=secret"
    save_preference(user=lab.lead, webhook_url=workflow, muted=NO_DIGEST)
    tell(lab.lead, "[Click](elsewhere)")
    deliver()
    [attachment] = chat.attachments
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert attachment["content"]["body"][0]["text"].startswith("[Click]\u200b(elsewhere)")


def test_a_failed_delivery_is_retried_and_blocks_no_decision(lab, smtp, chat, site_clock):
    smtp.reply, chat.status = "451 Try later", 503
    request = ask(actor=lab.lead, project=lab.alder, kind="top_up", gpu_seconds=HOUR, reason="More")
    decide(actor=lab.owner, request=request, approve=True, source=lab.birch)
    assert (funded(Q4)["alder"], chat.calls) == (1001, 0)
    for wait_s, calls in [(0, 1), (59, 1), (1, 2), (119, 2)]:
        site_clock.advance(wait_s)
        deliver()
        assert chat.calls == calls
    page = signed_in(lab.lead).get("/settings/notices/").text
    assert "Try later" in page and "503" in page
    smtp.reply, chat.status = "250 OK", 200
    for _ in range(2):
        site_clock.advance(HOUR)
        deliver()
    assert ["was approved" in text for text in (*chat.texts, *(m.get_content() for m in smtp.mails))] == [True, True]


def test_a_receiver_that_never_mends_is_given_up(lab, chat, site_clock):
    chat.status = 500
    tell(lab.lead, "Hello")
    for _ in range(MAX_ATTEMPTS + 2):
        deliver()
        site_clock.advance(24 * HOUR)
    assert (chat.calls, Message.objects.get().due_s) == (MAX_ATTEMPTS, None)


def test_only_allowed_hosts_are_reached(lab, chat, receiver, settings):
    other = receiver()
    for url in (
        other.url,
        f"{chat.origin}@{other.url[7:]}",
        f"{chat.origin}\\@{other.url[7:]}",
        "hooks",
        f"{chat.url} x",
    ):
        with pytest.raises(Refused, match="ask an admin"):
            save_preference(user=lab.lead, webhook_url=url, muted=[])
    chat.status, chat.location = 302, other.url
    tell(lab.lead, "Redirected")
    deliver()
    assert (chat.calls, other.calls) == (1, 0)
    settings.WEBHOOK_HOSTS = [other.origin]
    tell(lab.lead, "No longer allowed")
    deliver()
    assert (chat.calls, other.calls) == (1, 0)


def test_settings_choose_the_topics_and_a_storm_is_one_message(lab, smtp, chat):
    form = {"webhook_url": chat.url, "wanted": ["email:preemption", "chat:funding"]}
    assert signed_in(lab.lead).post("/settings/notices/", form).status_code == 302
    for job in range(40):
        tell(lab.lead, f"Job {job} was preempted.", "preemption")
    tell(lab.lead, "Funded.")
    deliver()
    assert [mail["Subject"] for mail in smtp.mails] == ["[gpufolio] 40 notices"]
    assert [text.splitlines()[0] for text in chat.texts] == ["Funded."]


def test_the_digest_comes_once_a_week_with_only_ones_own_budgets(lab, smtp, site_clock):
    save_preference(user=lab.lead, webhook_url="", muted=[])
    for moment in ("2026-11-10T12:00Z", "2026-11-16T06:59Z", "2026-11-16T07:00Z", "2026-11-17T07:00Z"):
        site_clock.set(moment)
        deliver()
        deliver()
    assert [mail["Subject"] for mail in smtp.mails] == ["[gpufolio] Your week, 9 Nov", "[gpufolio] Your week, 16 Nov"]
    body = smtp.mails[0].get_content()
    assert "Lab/Vision/alder: 1,000 of 1,000 GPU-hours left" in body and "birch" not in body
