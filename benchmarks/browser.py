"""Times each role's main pages in Chromium, up to the first figure and the first chart, and prints a Markdown table.

python -m benchmarks.browser [--scale X] [--database D] [--keep FOLDER] [--repeats N]
"""

import argparse
import shutil
import threading
from statistics import median
from typing import Any, NamedTuple

from django.test import Client
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.site import add_site_options, enter, new_site

FIGURE, CHART = "main .figures dd, main tbody td", "main .main-svg .trace, #node-map a"
# A time is that of the frame after the element appears, from the start of the navigation.
WATCH = f"""
window.seen = {{}};
(function look() {{
  for (const [name, selector] of [["figure", "{FIGURE}"], ["chart", "{CHART}"]]) {{
    if (document.querySelector(selector)) setTimeout(() => (seen[name] ??= performance.now()));
  }}
  requestAnimationFrame(look);
}})();
"""


class Visit(NamedTuple):
    role: str
    url: str
    has_chart: bool = True


def visits() -> list[Visit]:
    from budgets.models import TreeNode

    lead_home = TreeNode.objects.get(name="project-0").get_absolute_url()
    return [
        Visit("owner", "/budgets/"),
        Visit("owner", "/reports/delivery/", has_chart=False),
        Visit("lead", lead_home),
        Visit("member", "/jobs/", has_chart=False),
        Visit("admin", "/operations/"),
        Visit("admin", "/operations/fragmentation/"),
    ]


def session_cookies(role: str, site_url: str) -> list[Any]:
    from people.models import User

    client = Client()
    client.force_login(User.objects.get(username=role))
    return [{"name": cookie.key, "value": cookie.value, "url": site_url} for cookie in client.cookies.values()]


def new_page(browser: Browser, cookies: list[Any]) -> Page:
    """With an empty cache."""
    page = browser.new_page()
    page.context.add_cookies(cookies)
    page.add_init_script(WATCH)
    return page


def load(page: Page, url: str, has_chart: bool) -> dict[str, float]:
    page.goto("about:blank")
    page.goto(url)
    page.wait_for_function("hasChart => seen.figure && (seen.chart || !hasChart)", arg=has_chart)
    return page.evaluate("seen")


def measure(scale: float, repeats: int) -> None:
    # These need Django to be set up first.
    from django.core.wsgi import get_wsgi_application
    from waitress.server import create_server

    from benchmarks.lab_telemetry import add_telemetry
    from benchmarks.large_lab import large_lab
    from dashboards.summaries.keeping import summarize
    from portal.warm_up import warm_up

    add_telemetry(large_lab(scale))
    summarize()
    warm_up()
    server: Any = create_server(get_wsgi_application(), host="127.0.0.1", port=0)
    threading.Thread(target=server.run, daemon=True).start()
    site_url = f"http://127.0.0.1:{server.effective_port}"
    planned = {visit: session_cookies(visit.role, site_url) for visit in visits()}
    print("| Address | Role | First figure, ms | First chart, ms | Both with an empty cache, ms |")
    print("|---|---|--:|--:|--:|")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for (role, url, has_chart), cookies in planned.items():
            with new_page(browser, cookies) as page:
                load(page, site_url + url, has_chart)  # The server compiles its templates.
            with new_page(browser, cookies) as page:
                cold, *warm = (load(page, site_url + url, has_chart) for _ in range(repeats + 1))
            names = ("figure", "chart")
            medians = [f"{median(seen[name] for seen in warm):,.0f}" if name in cold else "" for name in names]
            first = " and ".join(f"{cold[name]:,.0f}" for name in names if name in cold)
            print(f"| {url} | {role} | {' | '.join(medians)} | {first} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="1 is 5,000,000 runs, 2,000 projects and 10,000 GPUs.")
    parser.add_argument("--repeats", type=int, default=5)
    add_site_options(parser)
    options = parser.parse_args()
    with new_site(options.database, options.keep) as variables:
        enter(variables)
        measure(options.scale, options.repeats)


if __name__ == "__main__":
    main()
