import os
import shutil
import time
from datetime import timedelta

import pytest
from django.db.models import F

from background.attempts import perform
from background.changes import cancel_task
from background.models import Task
from background.queue import claim_next
from budgets.models import Rate
from engine.units import DAY_S
from importing.models import Upload
from importing.uploads.changes import discard_expired
from people.models import AuditEvent
from people.users import set_rights
from scheduler_bridge.models import Node
from tests.api.support import file
from tests.background.support import run_queued
from tests.builders import card_hours, job_row, sign_in_browser, signed_in

JOBS = ("job,account,gpus,submit,start,end", job_row("j41", "alder", 2, "2026-10-01T00:00", "2026-10-01T03:00"))


@pytest.fixture(autouse=True)
def folder(settings):
    yield settings.HOME / "uploads"
    shutil.rmtree(settings.HOME / "uploads", ignore_errors=True)


def upload(client, *lines, kind="jobs", **options):
    page = client.post("/import/", {"file": file(*lines), "kind": kind, "cluster": "main", **options}).url
    run_queued()
    return page


def after_posting(client, address, values=None):
    page = client.post(address, values).url
    run_queued()
    return client.get(page).text


def test_a_preview_changes_nothing_and_confirming_imports_once(lab, folder):
    operator = signed_in(lab.operator)
    page = upload(operator, *JOBS, timezone="Asia/Tokyo")
    preview = operator.get(page).text
    assert "6 card-hours more" in preview
    assert "30 Sep 2026 15:00 UTC" in preview
    assert card_hours() == {}
    for _ in range(2):
        assert "Imported." in after_posting(operator, f"{page}confirm/")
    assert card_hours("day") == {"2026-09-30": 6}
    assert AuditEvent.objects.get(action="import jobs").actor == lab.operator
    assert not list(folder.iterdir())


def test_every_fault_is_listed_and_options_can_mend_the_same_file(lab):
    admin = signed_in(lab.admin)
    page = upload(admin, "path;period;gpu_hours", "Lab/a;2026Q4;1.500", "Lab/b;2026Q4;2.500", kind="budgets")
    assert [fault["row"] for fault in admin.get(page).context["upload"].faults] == [2, 3]
    assert "Nothing was imported" in after_posting(admin, f"{page}confirm/")
    assert "4,000 GPU-hours" in after_posting(admin, page, {"kind": "budgets", "decimal": "comma"})


def test_an_upload_is_its_owners_alone_and_expires(lab, folder):
    operator, admin = signed_in(lab.operator), signed_in(lab.admin)
    page = upload(operator, *JOBS)
    assert {admin.post(page + action).status_code for action in ("", "confirm/", "discard/")} == {404}
    assert page in operator.get("/import/").text
    assert page not in admin.get("/import/").text
    [kept], stray = folder.iterdir(), folder / "7" / "left-over"
    stray.mkdir(parents=True)
    for path in (kept, stray.parent):
        os.utime(path, (0, time.time() - DAY_S - 1))
    discard_expired()
    assert list(folder.iterdir()) == [kept]
    Upload.objects.update(touched_at=F("touched_at") - timedelta(seconds=DAY_S + 1))
    assert operator.post(f"{page}confirm/").status_code == 404
    discard_expired()
    assert not (kept.exists() or Upload.objects.exists() or Task.objects.exists())


def test_rights_are_checked_at_upload_and_again_at_confirmation(lab):
    operator = signed_in(lab.operator)
    assert signed_in(lab.owner).get("/import/").status_code == 403
    assert "kind" in operator.post("/import/", {"file": file(*JOBS), "kind": "budgets"}).context["form"].errors
    page = upload(operator, "node,gpus,model", "n1,8,H100", kind="nodes")
    set_rights(actor=None, user=lab.operator, operator=False)
    assert operator.post(f"{page}confirm/").status_code == 403
    assert not Node.objects.exists()


def test_a_file_over_the_limit_is_not_kept(lab, settings, folder):
    settings.MAX_UPLOAD_BYTES = 20
    page = signed_in(lab.admin).post("/import/", {"file": file(*JOBS), "kind": "jobs", "cluster": "main"})
    [error] = page.context["form"].errors["file"]
    assert "over the limit" in error
    assert not folder.exists()


def test_a_file_over_the_users_limit_of_tasks_is_not_kept(lab, settings, folder):
    settings.TASKS_PER_USER = 1
    admin = signed_in(lab.admin)
    first, second = (admin.post("/import/", {"file": file(*JOBS), "kind": "jobs", "cluster": "main"}) for _ in "12")
    assert "which is the limit" in second.text
    assert len(list(folder.iterdir())) == 1
    assert admin.post(f"{first.url}discard/").status_code == 409
    run_queued()
    admin.post(f"{first.url}discard/")
    assert not list(folder.iterdir())


def test_an_import_that_is_cancelled_at_its_last_moment_leaves_nothing(lab):
    operator = signed_in(lab.operator)
    page = upload(operator, *JOBS)
    operator.post(f"{page}confirm/")
    task, _ = claim_next()
    cancel_task(actor=lab.admin, task=Task.objects.get())
    perform(task, lambda share: None)
    assert card_hours() == {}
    assert "cancelled, and nothing was imported" in operator.get(page).text
    assert "6 card-hours more" in after_posting(operator, page, {"kind": "jobs", "cluster": "main"})


def test_an_imported_file_is_listed_once(lab):
    operator = signed_in(lab.operator)
    page = upload(operator, *JOBS)
    after_posting(operator, f"{page}confirm/")
    listing = operator.get("/import/")
    assert page not in listing.text
    assert listing.context["past"][0].kind == "jobs"


def test_a_file_that_the_worker_lacks_is_named(lab, folder):
    operator = signed_in(lab.operator)
    page = upload(operator, *JOBS)
    shutil.rmtree(folder)
    assert "cannot find the file" in after_posting(operator, f"{page}confirm/")


@pytest.mark.browser
def test_an_upload_in_the_browser(lab, live_server, page, local_worker, tmp_path):
    (tmp_path / "jobs.csv").write_text("\n".join(JOBS))
    sign_in_browser(page, live_server, lab.operator)
    page.goto(f"{live_server.url}/import/?kind=jobs&cluster=main")
    page.locator("input[type=file]").set_input_files(tmp_path / "jobs.csv")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Import", exact=True).click()
    page.get_by_text("Imported.").wait_for()
    assert card_hours() == {"alder": 6}


def test_rates_and_a_whole_truth_of_budgets_are_previewed_and_then_imported(lab):
    admin = signed_in(lab.admin)
    after_posting(admin, f"{upload(admin, *JOBS)}confirm/")
    page = upload(admin, "model,from,weight", "unknown,,2", kind="rates")
    assert {change.used_after for change in admin.get(page).context["upload"].preview.changes} == {12 * 3_600}
    assert "Imported." in after_posting(admin, f"{page}confirm/")
    assert Rate.objects.get().weight_milli == 2_000

    page = upload(admin, "project,gpu_hours", "Lab/Vision/alder,1000", kind="budgets", period="2026Q4", replace="on")
    assert admin.get(page).context["upload"].preview.losing_projects == 1
    after_posting(admin, f"{page}confirm/")
    assert "birch" not in admin.get("/budgets/export/budgets.csv").text
