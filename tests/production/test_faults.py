"""Faults on a whole production site. After each, the audit must find the books sound."""

import json
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
import redis
import requests

from tests.builders import job_row
from tests.production.servers import eventually
from tests.production.site import running_site
from tests.tuning.test_commands import SMALL

pytestmark = [pytest.mark.production, pytest.mark.postgresql, pytest.mark.redis]
SUBMIT = """
from scheduler_bridge.models import Cluster
from tests.scheduler_bridge.control.simulated import submit
for _ in range(3):
    submit(Cluster.objects.get(name="sim"), "birch", gpus=1, min_runtime_s=60, name="{name}")
"""
RUNNING_SUBTASKS = "background_task WHERE parent_id IS NOT NULL AND state = 'running'"
RUNS = "scheduler_bridge_run WHERE end_s IS NOT NULL"


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    with running_site(tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture
def site(shared_site):
    shared_site.revive()  # So that one failure stays one.
    yield shared_site
    shared_site.run("manage.py", "audit")


@contextmanager
def three_jobs_start_once(site):
    """Yields the code that submits them. They have a name of their own, so no other test's jobs are counted."""
    name = secrets.token_hex(4)
    yield SUBMIT.format(name=name)
    ours = f"job_id IN (SELECT id FROM scheduler_bridge_job WHERE name = '{name}')"
    runs = f"scheduler_bridge_run WHERE {ours}"
    starts = f"scheduler_bridge_changerecord WHERE {ours} AND kind = 'start' AND status = 'done'"
    eventually(lambda: min(site.count(runs), site.count(starts)) >= 3, "the jobs to start")
    site.wait_for_a_cycle()
    assert (site.count(runs), site.count(starts)) == (3, 3)


@contextmanager
def stalled_at(site, table):
    """Holds back writes to a table. Yields a wait for someone to be stuck there, in mid-transaction."""
    with site.connect() as database:
        database.execute(f"LOCK TABLE {table} IN EXCLUSIVE MODE")
        stuck = f"pg_locks WHERE NOT granted AND relation = '{table}'::regclass"
        yield lambda: eventually(lambda: site.count(stuck), f"a write to {table}")


def wait_for_text(site, path, text):
    eventually(lambda: text in site.page("GET", path, web=1).text, f"the page to say {text!r}")


def assert_not_shown(site, cluster):
    """What a killed import wrote stays in its tables until it is swept, but out of sight."""
    assert cluster not in [each["name"] for each in site.api("GET", "clusters").json()["results"]]
    assert not [job for job in site.api("GET", "jobs").json()["results"] if job["cluster"] == cluster]


def previewed_upload(site, cluster):
    rows = [job_row(f"{cluster}{n}", "alder", 1, "2026-01-05T00:00Z", "2026-01-05T01:00Z") for n in range(50)]
    file = ("jobs.csv", "\n".join(["job,account,gpus,submit,start,end", *rows]))
    path = urlsplit(
        site.page("POST", "/import/", data={"kind": "jobs", "cluster": cluster}, files={"file": file}).url
    ).path
    wait_for_text(site, path, "This is a preview")
    return path


def test_fifty_racing_transfers_cannot_overdraw(site):
    body = {
        "source": "Lab/Vision/alder",
        "target": "Lab/Speech/birch",
        "period": "2030Q1",
        "gpu_hours": 7,
        "reason": "x",
    }
    with ThreadPoolExecutor(50) as pool:
        statuses = list(pool.map(lambda n: site.api("POST", "transfers", web=n % 2, json=body).status_code, range(50)))
    assert sorted(statuses) == [201] * 14 + [409] * 36


def test_two_controllers_act_once(site):
    loop = """
from scheduler_bridge.control.loop import cycle_unattended, due_clusters
for _ in range(15):
    cycle_unattended(due_clusters()[0])
"""
    with three_jobs_start_once(site) as submit, ThreadPoolExecutor() as pool:
        list(pool.map(site.python, [loop, submit + loop]))


def test_a_worker_killed_in_mid_cycle_acts_once(site):
    with three_jobs_start_once(site) as submit:
        with stalled_at(site, "scheduler_bridge_changerecord") as wait_until_stuck:
            site.python(submit)
            wait_until_stuck()
            site.kill_worker()
        site.start_worker()


def test_an_import_whose_worker_is_killed_leaves_nothing_and_then_is_made_once(site):
    before, path = site.count(RUNS), previewed_upload(site, "history")
    with stalled_at(site, "people_auditevent") as wait_until_stuck:  # An import's last write.
        site.page("POST", f"{path}confirm/")
        wait_until_stuck()
        wait_for_text(site, path, "Importing: 100%")
        site.kill_worker()
        time.sleep(1)  # For its child to follow it.
    assert_not_shown(site, "history")

    site.start_worker()
    site.python("""
from portal.celery import app
for _ in range(3):
    app.send_task("scheduler_bridge.tasks.work_on_upload", (1, "a message from before an upgrade"))
""")
    wait_for_text(site, path, "Imported.")
    assert site.count("background_task WHERE kind = 'import' AND attempts = 2") == 1
    assert site.count(RUNS) == before + 50
    assert site.count("people_auditevent WHERE action = 'import jobs'") == 1


def test_an_import_on_a_worker_is_cancelled_from_a_web_process_and_leaves_nothing(site):
    path = previewed_upload(site, "unwanted")
    with stalled_at(site, "budgets_dailyusage"):
        site.page("POST", f"{path}confirm/")
        wait_for_text(site, path, "Importing: ")
        [task] = site.api("GET", "tasks", params={"state": "running"}).json()["results"]
        assert site.api("POST", f"tasks/{task['id']}/cancel", web=1).json()["state"] == "cancelled"
        eventually(lambda: not site.count("background_leaserecord WHERE name LIKE 'task %'"), "the worker to let go")
    wait_for_text(site, path, "It was cancelled")
    assert_not_shown(site, "unwanted")
    eventually(lambda: not site.count("scheduler_bridge_cluster WHERE name = 'unwanted'"), "its rows to be swept")


def test_a_replay_and_a_comparison_of_hardware_run_on_a_worker(site):
    site.python("""
from tests.builders import job_row, load_jobs, load_nodes
load_nodes("n1,8,H100")
load_jobs(job_row("1", "alder", 8, "2026-01-05T00:00Z", "2026-01-05T01:00Z"))
""")
    asked = {"clusters": ["main"], "first_day": "2026-01-05", "last_day": "2026-01-06", "a_policy": "fifo"}
    started = site.api("POST", "replays", json=asked | {"a_budgets": "equal", "b_budgets": "equal"})
    assert started.ok, started.text
    wait_for_text(site, f"/replays/{started.json()['id']}/", "Worst-served project")
    asked = {"cluster": "main", "first_day": "2026-01-05", "last_day": "2026-01-06", "target_hours": 0.5}
    options = [[{"action": "buy", "cards": 8, "model": "H100"}]]
    started = site.api("POST", "hardware-comparisons", json=asked | {"options": options})
    assert started.ok, started.text
    wait_for_text(site, f"/replays/hardware/{started.json()['id']}/", "No more cards are needed")


def test_the_site_outlives_a_restart_of_redis(site):
    with three_jobs_start_once(site) as submit:
        with site.worker_holding_a_task():
            site.redis.kill()
            site.redis.wait()
            checks = requests.get(f"{site.urls[0]}/readyz", timeout=60).json()["checks"]
            assert checks == {"database": True, "broker": False}
            assert site.api("GET", "balances").status_code == 200
            site.python(submit)
        site.start_redis()
    assert requests.get(f"{site.urls[0]}/readyz", timeout=60).status_code == 200


def test_work_that_is_queued_while_redis_is_down_is_done_once_it_is_back(site):
    before, path = site.count(RUNS), previewed_upload(site, "queued")
    site.redis.kill()
    site.redis.wait()
    site.page("POST", f"{path}confirm/")
    assert site.count("background_task WHERE kind = 'import' AND state = 'queued'") == 1
    site.start_redis()  # Empty, as it keeps nothing on disk.
    wait_for_text(site, path, "Imported.")
    assert site.count(RUNS) == before + 50


def test_the_site_outlives_a_crash_of_postgresql(site):
    with three_jobs_start_once(site) as submit:
        site.python(submit)
        site.postgresql.crash_and_restart()
        assert [site.api("GET", "balances", web=n % 2).status_code for n in range(8)] == [200] * 8


def test_a_search_on_the_workers_outlives_their_death_and_finds_what_a_local_one_does(site):
    """Its tasks are sent twice, and some are lost with the broker's queue."""
    twice = """
from django.core.management import call_command
from common.workers import app
from tuning import local_trials
local_trials.run_trial = local_trials.on_cores = None  # So that no trial can run here.
send = app.send_task
app.send_task = lambda *task, **options: [send(*task, **options), send(*task, **options)]
"""
    with ThreadPoolExecutor() as pool:
        spread = pool.submit(site.python, f"{twice}call_command('evolve', *{SMALL})")
        local = pool.submit(site.run, "manage.py", "evolve", *SMALL, "--local", "--workers=1")
        eventually(lambda: spread.done() or site.count(RUNNING_SUBTASKS), "a worker's first trials")
        site.kill_worker()
        with redis.Redis("127.0.0.1", site.redis_port) as broker:
            broker.delete("celery")
        site.start_worker()
    assert json.loads(spread.result()) == json.loads(local.result())
