"""axe-core's verdict on the demo's pages, light and dark. It follows links, and checks one page of each route.

npm install axe-core && python -m benchmarks.accessibility node_modules/axe-core/axe.min.js
"""

import argparse
import re
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from playwright.sync_api import Page, sync_playwright

from tests.demo.running import enter_as, running

ROOT = Path(__file__).parent.parent
NOT_PAGES = re.compile(r"^/(api|static|demo/$)|download|\.csv$|\.xlsx$")
SERIOUS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter((fault) => ["serious", "critical"].includes(fault.impact))
    .map((fault) => [fault.id, fault.nodes[0].html.slice(0, 160)])"""


def check(page: Page, url: str, axe: str) -> list[tuple[str, str, str]]:
    """Each serious fault: the scheme, the rule, and the first element that breaks it."""
    page.goto(url)
    page.wait_for_function("() => !document.querySelector('[aria-busy=true], .chart:not([data-drawn])')")
    page.evaluate(axe)
    faults = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        faults += [(scheme, rule, element) for rule, element in page.evaluate(SERIOUS)]
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("axe", type=Path, help="axe.min.js")
    axe, found, seen = parser.parse_args().axe.read_text(), defaultdict(list), set()
    with (
        TemporaryDirectory() as folder,
        running(sys.executable, ROOT / "manage.py", "demo", log=Path(folder) / "log") as demo,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(120_000)
        for persona in ("admin", "team-lead"):
            enter_as(page, demo.url, persona)
            queue = [f"{demo.url}/budgets/"]
            while queue:
                url = queue.pop(0)
                route = re.sub(r"\d+", "ID", urlsplit(url).path)
                if route in seen and route != "/budgets/":
                    continue
                seen.add(route)
                for scheme, rule, element in check(page, url, axe):
                    found[rule, element].append(f"{route} ({scheme})")
                links = page.locator("a[href]").evaluate_all("links => links.map(link => link.href)")
                paths = {
                    urlsplit(link).path: link for link in links if link.startswith(demo.url) and "csv=" not in link
                }
                queue += [link for path, link in paths.items() if path != "/budgets/" and not NOT_PAGES.search(path)]
    for (rule, element), places in sorted(found.items()):
        print(f"{rule}: {element}\n    {', '.join(places)}")
    print(f"{len(seen)} pages, {len(found)} serious faults.")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
