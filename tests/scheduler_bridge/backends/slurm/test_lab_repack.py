"""A repack on a real Slurm, proposed and approved in Chromium."""

import pytest
from lab_base.daemons import wait_for
from playwright.sync_api import expect

from people.models import User
from scheduler_bridge.repacks.deciding import approve, propose_for_job
from scheduler_bridge.repacks.models import Repack
from tests.builders import sign_in_browser

pytestmark = pytest.mark.slurm


def scatter(bench, *options):
    """One card of n1 and three of n2 are held, and a job for a whole node waits."""
    bench.connect()
    large = bench.submit(bench.birch, "--nodelist=n2", gpus=3)
    wait_for(lambda: bench.runs(large), "the large job")
    filler = bench.submit(bench.birch, "--nodelist=n2")
    wait_for(lambda: bench.runs(filler), "n2 to be full")
    small = bench.submit(bench.birch, "--comment=gpufolio checkpoint", *options, script="checkpoint.sh")
    bench.wait_for_output(small, "starting at step 0")
    bench.lab.run("scancel", filler)
    wait_for(lambda: bench.field(filler, "State") == "CANCELLED", "the filler to leave")
    wanted = bench.submit(bench.alder, "--nodes=1", gpus=4)
    bench.cycle()
    return small, bench.cluster.jobs.get(job_id=wanted)


def assert_nothing_is_held(bench):
    bench.cycle_until(lambda: "-repack" not in bench.lab.run("scontrol", "show", "reservation"), "the hold to go")
    assert "drain" not in bench.lab.run("sinfo", "-h", "-o", "%T")


@pytest.mark.browser
def test_propose_approve_and_start(live_server, transactional_db, bench, page):
    small, wanted = scatter(bench)
    sign_in_browser(page, live_server, User.objects.create_superuser("admin"))
    page.goto(live_server.url + wanted.get_absolute_url())
    page.get_by_role("link", name="Why, and what would help?").click()
    expect(page.locator(".reason").first).to_contain_text("no node has more than 3")
    page.get_by_role("link", name="See the repack, and propose it").click()
    page.get_by_role("button", name="Propose this repack").click()
    page.get_by_role("link", name="Inbox").click()
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("h1 .tag")).to_have_text("approved")

    bench.cycle()
    late = bench.submit(bench.alder)  # It would take the one card that the small job is to get.
    bench.cycle_until(lambda: not Repack.objects.get().is_open, "the repack to end")
    page.reload()
    expect(page.locator(".lead")).to_contain_text("1 move made 4 cards deployable, against 4 predicted")
    assert_nothing_is_held(bench)
    assert [bench.field(job, "NodeList") for job in (small, wanted.job_id, late)] == ["n2", "n1", ""]
    assert "saved at step" in bench.output(small) and Repack.objects.get().refunded_gpu_s > 0


def test_a_job_that_names_its_own_nodes_is_not_touched(transactional_db, bench):
    small, wanted = scatter(bench, "--nodelist=n1")
    approve(actor=None, repack=propose_for_job(actor=None, job=wanted))
    bench.cycle_until(lambda: not Repack.objects.get().is_open, "the repack to end")
    assert Repack.objects.get().status == "stopped"
    assert "names its own nodes" in bench.cluster.changes.get(kind="hold_nodes").detail
    assert bench.runs(small) and "saved" not in bench.output(small)
    assert_nothing_is_held(bench)
