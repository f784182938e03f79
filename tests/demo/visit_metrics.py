import json

from tests.conftest import ROOT
from tests.demo.running import enter_as
from tests.scheduler_bridge.telemetry.prometheus import running_prometheus, series, wait_for


def test_grafanas_queries_find_the_demos_figures(page, demo, tmp_path):
    enter_as(page, demo, "operator")
    page.goto(f"{demo}/tokens/")
    page.get_by_label("Name").fill("Prometheus")
    page.get_by_role("button", name="Make a token").click()
    scrape = {
        "job_name": "gpufolio",
        "scrape_interval": "15s",
        "scrape_timeout": "15s",
        "authorization": {"credentials": page.locator("#secret").inner_text()},
        "static_configs": [{"targets": [demo.removeprefix("http://")]}],
    }
    panels = json.loads((ROOT / "docs/examples/grafana.json").read_text())["panels"]
    queries = [target["expr"].replace("$cluster", ".*") for panel in panels for target in panel["targets"]]
    with running_prometheus(tmp_path, series("old", [(0, 1)]), more_scrapes=[scrape]) as prometheus:
        for query in queries:
            wait_for(lambda query=query: prometheus.query(query), patience_s=600)
        ratios = wait_for(lambda: prometheus.query('{__name__=~"gpufolio_.*_ratio"}'))
    assert len(queries) > 10
    assert all(0 <= float(found["value"][1]) <= 1 for found in ratios)
