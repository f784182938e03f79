"""In a browser, nothing that a person typed or chose is lost, and no figure outlasts their session."""

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from people.tokens import issue_token
from tests.builders import sign_in_browser
from tests.dashboards.support import run_daily

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]


def test_a_form_outlasts_a_change_of_quarter(lab, live_server, page):
    sign_in_browser(page, live_server, lab.owner)
    page.goto(f"{live_server.url}/budgets/transfer/?target={lab.alder.pk}")
    page.get_by_label("From").select_option(str(lab.birch.pk))
    page.get_by_label("Reason").fill("Paper deadline")
    page.get_by_label("Period").select_option("2027Q1")
    page.get_by_role("button", name="Transfer for 2027Q1").wait_for()
    expect(page.get_by_label("Reason")).to_have_value("Paper deadline")
    expect(page.get_by_label("From")).to_have_value(str(lab.birch.pk))


def test_an_action_and_a_cancel_keep_the_filters(lab, live_server, page):
    issue_token(user=lab.member, name="script", scope="read", days=None)
    sign_in_browser(page, live_server, lab.admin)
    page.goto(filtered := f"{live_server.url}/users/tokens/?q=member")
    page.get_by_role("button", name="Revoke").click()
    page.get_by_text("Revoked script").wait_for()
    assert page.url == filtered

    page.goto(filtered := f"{live_server.url}/users/?q=lead")
    page.get_by_role("link", name="Invite someone").click()
    page.wait_for_load_state()
    page.get_by_role("link", name="Cancel").click()
    expect(page).to_have_url(filtered)


def test_a_refresh_spares_what_is_typed(lab, live_server, page):
    sign_in_browser(page, live_server, lab.owner)
    page.goto(f"{live_server.url}/budgets/transfer/")
    page.evaluate("Object.assign(document.querySelector('form.card'), {id: 'live'}).dataset.refresh = 1")
    page.route(
        "**/transfer/", lambda route: route.fulfill(body="<p id=live data-refresh=1>Fresh", content_type="text/html")
    )
    reason = page.get_by_label("Reason")
    for typed, is_replaced in (("Half a thought", False), ("", True)):
        reason.fill(typed)
        reason.blur()
        page.evaluate("refresh()")
        assert page.get_by_text("Fresh").is_visible() == is_replaced


def test_a_reload_keeps_what_is_typed_and_a_new_visit_does_not(lab, live_server, page):
    sign_in_browser(page, live_server, lab.owner)
    page.goto(form := f"{live_server.url}/budgets/transfer/")
    page.get_by_label("Reason").fill("Half a thought")
    page.reload()
    expect(page.get_by_label("Reason")).to_have_value("Half a thought")
    page.goto(f"{live_server.url}/inbox/")
    page.goto(form)
    expect(page.get_by_label("Reason")).to_have_value("")


def test_an_ended_session_takes_the_figures_away(lab, live_server, page):
    sign_in_browser(page, live_server, lab.owner)
    page.goto(f"{live_server.url}/budgets/?view=projects")
    Session.objects.all().delete()
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page).to_have_url(f"{live_server.url}/login/?next=/budgets/%3Fview%3Dprojects")


def test_the_period_box_names_no_period_while_typed_days_apply(lab, live_server, page):
    run_daily("alder", 1, hours=20)
    sign_in_browser(page, live_server, lab.operator)
    page.goto(f"{live_server.url}/operations/cost/?from=2026-10-03&to=2026-10-05")
    expect(page.locator("#period option:checked")).to_have_text("The days typed", timeout=60_000)
    page.get_by_label("Period").select_option(label="Last 7 days")
    expect(page).to_have_url(f"{live_server.url}/operations/cost/")
    expect(page.locator("#period option:checked")).to_have_text("Last 7 days")
