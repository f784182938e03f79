import json
import re

import pytest
from django.core.management import CommandError

from budgets.closing import close_period
from budgets.cost_centres import CostCentres
from budgets.imports.rates import import_rates
from budgets.models import Capacity, Rate
from budgets.planning.continuing import start_quarter
from budgets.quarters import Quarter
from common import clock
from common.errors import Conflict
from importing.history.undoing import undo_import
from importing.jobs import storing
from importing.models import Import
from importing.snapshots import import_snapshot
from scheduler_bridge.models import Cluster, Job, Node
from tests.background.support import run_queued
from tests.builders import card_hours, job_row, load_budgets, load_jobs, load_nodes, signed_in, source
from tests.importing.histories import load, overlapping_exports, stored
from tests.importing.test_staging import once_written_ahead
from upkeep.audit import find_faults

pytestmark = pytest.mark.usefixtures("small_batches")
EARLY, LATE, CORRECTED = overlapping_exports(1)
RUNNING = job_row(1, "alder", 1, "2026-11-10T08:00Z")


def undo(summary, **options):
    return undo_import(actor=None, entry=Import.objects.get(pk=summary.import_id), **options)


def hour(job, account="alder", day="2026-10-01"):
    return job_row(job, account, 1, f"{day}T00:00Z", f"{day}T01:00Z")


def snapshot_of(job, time):
    since = {"submit": "2026-11-10T08:00Z", "start": "2026-11-10T08:00Z"}
    jobs = [{"job": job, "account": "alder", "gpus": 1, "nodes": {"n1": 1}} | since]
    state = {"time": f"2026-11-10T{time}Z", "nodes": [{"node": "n1", "gpus": 8, "model": "H100"}], "jobs": jobs}
    return import_snapshot(actor=None, source=source(json.dumps(state)), cluster="main")


def job_ids():
    return sorted(Job.objects.values_list("job_id", flat=True))


@pytest.mark.parametrize("most_in_place", [0, 10_000])
def test_each_import_is_undone_to_what_was_before_it(lab, monkeypatch, most_in_place):
    monkeypatch.setattr(storing, "MOST_IN_PLACE", most_in_place)
    load_nodes("h1,8,H100", "h2,8,H100", "a1,4,A100")
    steps = []
    for lines, replace in [(EARLY, False), (LATE, False), (CORRECTED, False), (EARLY, True)]:
        steps.append((stored(), load(lines, replace=replace)))
    for before, summary in reversed(steps):
        now = stored()
        foreseen = undo(summary, dry_run=True)
        assert stored() == now
        done = undo(summary, confirm=foreseen.preview.confirm)
        assert (done.notes, done.preview.changes) == (foreseen.notes, foreseen.preview.changes)
        assert stored() == before
    assert not any(find_faults().values())


def test_jobs_that_a_later_import_shows_stay_until_it_is_undone_too(lab, commands):
    first, second = load_jobs(hour(1), hour(2)), load_jobs(hour(2), hour(3))
    assert "1 job that a later import" in undo(first).notes[1]
    assert sorted(Job.objects.values_list("job_id", flat=True)) == ["2", "3"]
    undo(second)
    assert commands.usage() == {}


def test_a_file_that_changed_nothing_keeps_its_jobs(lab):
    first, second = load_jobs(hour(1), hour(2, "birch")), load_jobs(hour(1))
    assert undo(first).notes[2].endswith(f"showed them: {second.import_id} (jobs.csv).")
    assert card_hours("account") == {"alder": 1}
    undo(second)
    assert job_ids() == []


@pytest.mark.parametrize("order", [1, -1])
def test_a_wrong_file_that_came_three_times_is_undone_in_either_order(lab, order):
    load_jobs(hour(1))
    before = stored()
    *others, last = [load_jobs(hour(1).replace("T01", "T09"), hour(2)) for _ in range(3)][::order]
    for summary in others:
        undo(summary)
        assert card_hours("account") == {"alder": 10}
    undo(last)
    assert stored() == before
    assert not any(find_faults().values())


@pytest.mark.parametrize("order", [1, -1])
def test_a_job_of_a_file_and_a_snapshot_stays_until_both_are_undone(lab, order):
    first, second = (load() for load in [lambda: load_jobs(RUNNING), lambda: snapshot_of("1", "10:00")][::order])
    undo(first)
    assert job_ids() == ["1"]
    undo(second)
    assert (job_ids(), card_hours("account")) == ([], {})
    assert not any(find_faults().values())


def test_undoing_a_snapshot_drops_no_job_that_a_quarter_was_closed_with(lab, site_clock):
    first, snapshot = load_jobs(RUNNING), snapshot_of("1", "10:00")
    undo(first)
    site_clock.set("2027-01-10T00:00Z")
    close_period(actor=None, quarter=Quarter.parse("2026Q4"))
    with pytest.raises(Conflict, match="2026Q4, which is closed"):
        undo(snapshot)
    assert job_ids() == ["1"]


def test_a_replacement_stands_once_the_cluster_is_connected(lab):
    load_jobs(RUNNING)
    replacement = load_jobs(RUNNING, replace=True)
    Cluster.objects.update(backend="slurm")
    with pytest.raises(Conflict, match="connected since"):
        undo(replacement)
    assert job_ids() == ["1"]


def test_a_replacement_and_snapshots_are_undone_in_order(lab):
    first, replacement, last = snapshot_of("1", "09:00"), load_jobs(hour(7), replace=True), snapshot_of("1", "10:00")
    with pytest.raises(Conflict, match=f"Undo import {last.import_id}, "):
        undo(replacement)
    undo(last)
    with pytest.raises(Conflict, match=f"Undo import {replacement.import_id}, "):
        undo(first)
    undo(replacement)
    assert (job_ids(), card_hours("account")) == (["1"], {"alder": 1})


def test_a_replacement_starts_over_if_the_past_is_corrected_meanwhile(lab, monkeypatch, site_clock):
    load_nodes("n1,8,H100")
    load_jobs(hour(1))
    site_clock.advance(60)
    load_nodes("n1,8,A100")
    once_written_ahead(monkeypatch, lambda: load_nodes("n1,8,A100", correct_past=True))
    load_jobs(hour(1), replace=True)
    assert card_hours("model") == {"A100": 1}
    assert not any(find_faults().values())


def test_a_replacement_starts_over_if_a_snapshot_comes_meanwhile(lab, monkeypatch):
    snapshot_of("1", "09:00")
    once_written_ahead(monkeypatch, lambda: snapshot_of("1", "11:00"))
    load_jobs(hour(7), replace=True)
    assert (job_ids(), card_hours("account")) == (["7"], {"alder": 1})
    assert not any(find_faults().values())


def test_a_correction_can_be_undone_after_later_exports(lab, commands):
    load_jobs(hour(1))
    correction = load_jobs(hour(1, "birch"))
    load_jobs(hour(1), hour(2))
    undo(correction)
    assert commands.usage() == {"alder": 2}


def test_a_replacement_and_what_follows_it_are_undone_in_order(lab):
    first, replacement, last = load_jobs(hour(1)), load_jobs(hour(2), replace=True), load_jobs(hour(1))
    for summary, blocking in ((first, replacement), (replacement, last)):
        with pytest.raises(Conflict, match=f"Undo import {blocking.import_id}, of jobs.csv, first"):
            undo(summary)


def test_jobs_that_a_quarter_was_closed_with_stay_and_late_ones_go(lab, commands):
    closed_with = load_jobs(hour(1, day="2026-09-01"))
    close_period(actor=None, quarter=Quarter.parse("2026Q3"))
    before = commands.balances("2026Q4")
    foreseen = load_jobs(hour(2, day="2026-09-02"), dry_run=True).preview.changes
    late = load_jobs(hour(2, day="2026-09-02"))
    assert {c.path: c.budget_after / 3600 for c in foreseen} == {
        path: figures[0] for path, figures in commands.balances("2026Q4").items() if figures != before[path]
    }
    undo(late)
    with pytest.raises(Conflict, match="2026Q3, which is closed"):
        undo(closed_with)
    assert commands.balances("2026Q4") == before


def test_the_command_takes_a_misspelt_cluster_away(lab, commands):
    key = re.search(r"undo_import (\d+)", commands.load("jobs", "job,account,gpus,submit,start,end", hour(1)))[1]
    assert "alder" in commands.run("undo_import", key, "--dry-run")
    with pytest.raises(CommandError, match="Preview it again"):
        commands.run("undo_import", key, "--confirm", "0-0-0")
    assert commands.usage() == {"alder": 1}
    assert "Removed: 1 job." in commands.run("undo_import", key)
    assert not Cluster.objects.exists()
    assert json.loads(commands.run("undo_import", "--format", "json"))[0]["undone"]
    with pytest.raises(CommandError, match="undone already"):
        commands.run("undo_import", key)


def test_the_page_previews_and_then_undoes(lab, commands):
    url, client = f"/import/{load_jobs(hour(1)).import_id}/", signed_in(lab.admin)
    assert url in client.get("/import/").text
    client.post(f"{url}undo/")
    run_queued()
    page = client.get(url)
    assert "Removed: 1 job." in page.text
    assert commands.usage() == {"alder": 1}
    client.post(f"{url}undo/", {"confirm": page.context["outcome"].preview.confirm})
    run_queued()
    assert "It was undone" in client.get(url).text
    assert commands.usage() == {}


def test_the_api_undoes(lab, commands):
    url, client = f"/api/v1/past-imports/{load_jobs(hour(1)).import_id}/", signed_in(lab.admin)
    foreseen = client.post(f"{url}undo/", {"dry_run": True}, "application/json").json()
    assert client.get(url).json()["undone"] is None
    done = client.post(f"{url}undo/", {"confirm": foreseen["confirm"]}, "application/json").json()
    assert done["changes"] == foreseen["changes"] != []
    assert client.get(url).json()["undone"]
    assert commands.usage() == {}


def test_budgets_get_their_grants_and_accounts_back(lab, commands):
    load_jobs(hour(1), hour(2, "stray"))
    before = commands.balances("2026Q4")
    rows = "Lab/Vision/alder,2026Q4,7,alder", "Lab/Vision/new,2026Q4,9,stray"
    summary = load_budgets(*rows, header="path,period,gpu_hours,account")
    assert undo(summary, dry_run=True).preview.changes
    assert commands.balances("2026Q4")["Lab/Vision/new"] == (9, 1, 8)
    undo(summary)
    after = commands.balances("2026Q4")
    assert after.pop("Lab/Vision/new", (0, 0, 0)) == (0, 0, 0)
    assert after == before
    assert not any(find_faults().values())


def test_a_budget_that_was_set_again_since_is_left(lab, commands):
    summary = load_budgets("Lab/Vision/alder,2026Q4,7")
    load_budgets("Lab/Vision/alder,2026Q4,8")
    assert "having changed since: 1" in undo(summary).notes[1]
    assert commands.balances("2026Q4")["Lab/Vision/alder"][0] == 8


def test_a_budget_that_was_set_again_keeps_its_accounts(lab, commands):
    load_jobs(hour(1, "ocr"))
    first, _ = (load_budgets(f"Lab/Vision/new,2026Q4,{n},ocr", header="path,period,gpu_hours,account") for n in (9, 90))
    undo(first)
    assert commands.balances("2026Q4")["Lab/Vision/new"] == (90, 1, 89)


def test_budgets_get_their_cost_centres_back(lab):
    def load(name):
        return load_budgets(f"Lab/Vision/alder,2026Q4,7,{name}", header="path,period,gpu_hours,cost_centre")

    first, second = load("CC-1"), load("CC-2")
    undo(second)
    assert CostCentres().on(clock.today(), lab.alder.pk) == "CC-1"
    undo(first)
    assert CostCentres().on(clock.today(), lab.alder.pk) == ""


def test_shares_that_went_on_by_default_come_back(lab, commands, site_clock):
    site_clock.advance(60 * 86_400)
    start_quarter()
    before = commands.balances("2027Q1")
    summary = load_budgets("Lab/Vision/alder,2027Q1,7")
    assert commands.balances("2027Q1").get("Lab/Speech/birch", (0,))[0] == 0 < before["Lab/Speech/birch"][0]
    undo(summary)
    assert commands.balances("2027Q1") == before


def test_rates_are_undone_with_their_charges(lab, commands):
    load_jobs(hour(1))
    first, second = (
        import_rates(actor=None, source=source("model,from,weight", f"unknown,2026-10-01,{w}")) for w in (2, 3)
    )
    undo(second)
    assert commands.balances("2026Q4")["Lab/Vision/alder"][1] == 2
    undo(first)
    assert (commands.balances("2026Q4")["Lab/Vision/alder"][1], Rate.objects.count()) == (1, 0)


def test_nodes_are_undone_in_order_with_the_charges_that_they_gave(lab, commands, site_clock):
    load_jobs(hour(1))
    first = load_nodes("n1,8,H100")
    site_clock.advance(60)
    second = load_nodes("n1,8,A100", "n2,4,A100", correct_past=True)
    assert list(commands.usage("model")) == ["A100"]
    with pytest.raises(Conflict, match="changed since"):
        undo(first)
    undo(second)
    assert list(commands.usage("model")) == list(Node.objects.values_list("model__name", flat=True)) == ["H100"]
    undo(first)
    assert list(commands.usage("model")) == ["unknown"]
    assert not (Node.objects.exists() or Capacity.objects.exists() or any(find_faults().values()))


def test_a_snapshot_gives_way_to_the_one_before(lab):
    def snapshot(time, job):
        since = {"submit": "2026-11-10T08:00Z", "start": "2026-11-10T08:00Z"}
        jobs = [{"job": job, "account": "alder", "gpus": 3, "nodes": {job: 3}} | since]
        state = {"time": f"2026-11-10T{time}Z", "nodes": [{"node": job, "gpus": 8, "model": "H100"}], "jobs": jobs}
        state["nodes"] += [{"node": name, "gpus": 8, "model": "H100"} for name in ("x", "y")]
        return import_snapshot(actor=None, source=source(json.dumps(state)), cluster="main")

    first = snapshot("09:00", "a")
    before = stored()[1:], list(Node.objects.values()), list(Cluster.objects.values())
    undo(snapshot("10:00", "b"))
    assert (stored()[1:], list(Node.objects.values()), list(Cluster.objects.values())) == before
    undo(first)
    assert not Cluster.objects.exists()
    assert not any(find_faults().values())
