import pytest
from playwright.sync_api import expect

from budgets.refunds import refund
from scheduler_bridge.models import Cluster
from tests.builders import HOUR, Q4, sign_in_browser
from tests.dashboards.support import run_daily

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]


def drawn_burn_down(page):
    """The last value of the line, and the shape that Plotly drew for it."""
    chart = page.locator("#burn-down .chart[data-drawn]")
    left = chart.evaluate("chart => chart.data.find(trace => trace.name === 'Left').y.at(-1)")
    return left, chart.locator(".scatterlayer .js-line").last.get_attribute("d")


def test_funding_a_project_lifts_its_burn_down(lab, live_server, page, settings):
    run_daily("alder", 1, hours=20)
    sign_in_browser(page, live_server, lab.owner)
    page.goto(live_server.url)
    page.locator(".treemaplayer .slice", has_text="alder").click()
    left, shape = drawn_burn_down(page)
    assert left == 200
    assert "runs out 20 Nov" in page.inner_text(".lead")

    page.get_by_role("link", name="Transfer", exact=True).click()
    page.get_by_label("From").select_option(str(lab.birch.pk))
    page.get_by_label("GPU-hours", exact=True).fill("900")
    page.get_by_label("Reason").fill("Paper deadline")
    page.get_by_role("button", name="Transfer for 2026Q4").click()

    new_left, new_shape = drawn_burn_down(page)
    assert new_left == 1100
    assert new_shape != shape
    assert "1,100 GPU-hours left, enough for the quarter" in page.inner_text(".lead")
    assert page.locator("#burn-down .scatterlayer .point").count() == 1

    settings.CYCLE_S = 1  # With a live cluster, the open page follows what others do.
    Cluster.objects.update(backend="simulated")
    page.reload()
    drawn_burn_down(page)
    refund(actor=None, project=lab.alder, quarter=Q4, gpu_seconds=50 * HOUR, reason="A node failed")
    page.wait_for_function("() => document.querySelector('.chart').data.some(trace => trace.y.at(-1) === 1150)")
    assert "1,150 GPU-hours left" in page.inner_text(".lead")

    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 390")


def test_a_phone_has_one_row_of_header_and_loses_no_column(lab, live_server, page):
    sign_in_browser(page, live_server, lab.owner)
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(live_server.url + lab.alder.get_absolute_url())
    assert page.locator("main").bounding_box()["y"] < 60
    page.click("main .menu summary")
    expect(page.get_by_role("link", name="Rename")).to_be_in_viewport(ratio=1)
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("link", name="Ledger").click()

    amount = page.locator("td[data-label=GPU-hours]").first
    expect(amount).to_be_in_viewport(ratio=1)
    expect(page.get_by_label("Kind")).to_be_hidden()
    page.get_by_role("button", name="Filters").click()
    page.get_by_label("Kind").select_option(label="Refund")
    page.get_by_role("button", name="Filter", exact=True).click()
    page.get_by_role("button", name="Filters: Refund").wait_for()
    page.wait_for_load_state()

    page.keyboard.press("/")
    expect(page.locator("#search")).to_be_focused()


def test_menus_and_the_chat_hand_the_keyboard_back(lab, live_server, page):
    sign_in_browser(page, live_server, lab.owner)
    page.goto(f"{live_server.url}/tokens/")
    for key in ("Tab", "Enter", "Tab"):  # Through the skip link.
        page.keyboard.press(key)
    expect(page.get_by_role("link", name="the API")).to_be_focused()

    account, menus = page.locator(".top .menu.right summary"), page.locator(".menu[open]")
    for opener, keys in ((account, ("Enter", "Tab", "Escape")), (page.locator("#open-chat"), ("Enter", "Escape"))):
        opener.focus()
        for key in keys:
            page.keyboard.press(key)
        expect(opener).to_be_focused()
        expect(menus).to_have_count(0)

    account.press("Enter")
    expect(menus).to_have_count(1)
    page.keyboard.press("Shift+Tab")
    expect(menus).to_have_count(0)
