import pytest

from budgets.ledger import refund
from scheduler_bridge.models import Cluster
from tests.builders import HOUR, Q4, sign_in_browser
from tests.pages.support import run_daily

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
