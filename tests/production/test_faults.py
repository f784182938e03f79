"""Faults on a whole production site. After each, the audit must find the books sound."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
import requests

from tests.builders import job_row
from tests.production.servers import eventually
from tests.production.site import running_site

pytestmark = [pytest.mark.production, pytest.mark.postgresql, pytest.mark.redis]
SUBMIT = """
from scheduler_bridge.models import Cluster
from tests.control.simulated import submit
for _ in range(3):
    submit(Cluster.objects.get(name="sim"), "birch", gpus=1, min_runtime_s=60)
"""
STARTS = "scheduler_bridge_changerecord WHERE kind = 'start' AND status = 'done'"
LIVE_RUNS = "scheduler_bridge_run WHERE end_s IS NULL"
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
    before = site.count(LIVE_RUNS)
    yield
    eventually(lambda: site.count(LIVE_RUNS) == site.count(STARTS) == before + 3, "each job to start once")


@contextmanager
def stalled_at(site, table):
    """Holds back writes to a table. Yields a wait for someone to be stuck there, in mid-transaction."""
    with site.connect() as database:
        database.execute(f"LOCK TABLE {table} IN EXCLUSIVE MODE")
        stuck = f"pg_locks WHERE NOT granted AND relation = '{table}'::regclass"
        yield lambda: eventually(lambda: site.count(stuck), f"a write to {table}")


def upload_stage(site, path):
    [state] = site.folder.glob(f"uploads/*/{path.strip('/').rpartition('/')[2]}/state.json")
    return json.loads(state.read_text())["stage"]


def previewed_upload(site, cluster):
    rows = [job_row(n, "alder", 1, "2026-01-05T00:00Z", "2026-01-05T01:00Z") for n in range(50)]
    file = ("jobs.csv", "\n".join(["job,account,gpus,submit,start,end", *rows]))
    path = urlsplit(
        site.page("POST", "/import/", data={"kind": "jobs", "cluster": cluster}, files={"file": file}).url
    ).path
    eventually(lambda: upload_stage(site, path) == "previewed", "a worker's preview")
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
    with three_jobs_start_once(site), ThreadPoolExecutor() as pool:
        list(pool.map(site.python, [loop, SUBMIT + loop]))


def test_a_worker_killed_in_mid_cycle_acts_once(site):
    with three_jobs_start_once(site):
        with stalled_at(site, "scheduler_bridge_changerecord") as wait_until_stuck:
            site.python(SUBMIT)
            wait_until_stuck()
            site.kill_worker()
        site.start_worker()


def test_a_worker_killed_in_mid_import_leaves_nothing_and_a_task_delivered_twice_imports_once(site):
    before, path = site.count(RUNS), previewed_upload(site, "history")
    with stalled_at(site, "people_auditevent") as wait_until_stuck:  # An import's last write.
        site.page("POST", f"{path}confirm/")
        wait_until_stuck()
        site.kill_worker()
    # The worker's child holds the upload's lock until the system has cleared it away.
    eventually(lambda: "Check the file again" in site.page("GET", path, web=1).text, "word of the lost import")
    assert site.count(RUNS) == before

    site.start_worker()
    path = previewed_upload(site, "history")
    site.page("POST", f"{path}confirm/", web=1)
    site.python(f"""
from people.models import User
from scheduler_bridge.tasks import work_on_upload
work_on_upload.delay(User.objects.get(username="admin").pk, "{path.strip("/").rpartition("/")[2]}")
""")
    eventually(lambda: upload_stage(site, path) == "imported", "the import")
    assert site.count(RUNS) == before + 50
    assert site.count("people_auditevent WHERE action = 'import jobs'") == 1


def test_the_site_outlives_a_restart_of_redis(site):
    with three_jobs_start_once(site):
        site.redis.kill()
        site.redis.wait()
        assert requests.get(f"{site.urls[0]}/readyz", timeout=60).json()["checks"] == {
            "database": True,
            "broker": False,
        }
        assert site.api("GET", "balances").status_code == 200
        site.python(SUBMIT)
        site.start_redis()
    assert requests.get(f"{site.urls[0]}/readyz", timeout=60).status_code == 200


def test_the_site_outlives_a_crash_of_postgresql(site):
    with three_jobs_start_once(site):
        site.python(SUBMIT)
        site.postgresql.crash_and_restart()
        assert [site.api("GET", "balances", web=n % 2).status_code for n in range(8)] == [200] * 8
