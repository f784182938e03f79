"""Runs on an upgraded site, and checks that what `leave_unfinished.py` left there can be finished."""

from datetime import datetime
from io import StringIO

from django.core.management import call_command
from django.urls import reverse

from background import worker
from background.models import Task
from budgets.models import TreeNode
from common import clock
from importing.models import Upload
from people.models import User
from replays.models import WhatIf
from tests.background.support import join_workers
from tests.builders import signed_in
from tuning.models import Evolution

clock.use(datetime.fromisoformat("2026-11-10T09:40Z").timestamp)
admin = signed_in(User.objects.get(username="admin"))
admin.defaults["HTTP_HOST"] = "localhost"


def shows(address, text):
    page = admin.get(address).text
    assert text in page, (address, text, page)


worker.wake()
join_workers()
assert not Task.objects.active().exists()
shows("/replays/1/", "Worst-served project")
shows(reverse("what-if", args=[WhatIf.objects.get().draft_id]), "Lab/Vision/alder")

uploads = {upload.name: upload.get_absolute_url() for upload in Upload.objects.all()}
for name, text in {
    "previewed.csv": "1,500 GPU-hours for 1 project",
    "faulty.csv": "-1 is below zero",
    "imported.csv": "Imported.",
    "checking.csv": "30 GPU-hours for 1 project",
    "importing.csv": "This is a preview",
}.items():
    shows(uploads[name], text)
admin.post(f"{uploads['previewed.csv']}confirm/")
join_workers()
shows(uploads["previewed.csv"], "Imported.")
assert TreeNode.objects.filter(path="Lab/previewed").exists()
assert not TreeNode.objects.filter(path="Lab/importing").exists()

# Trials are looked up by the repr of the site and the trial. If this fails, give their new field `repr=False`.
small = "--population=3 --generations=2 --seeds=2 --trial-jobs=20 --workers=1 --cluster=main --seed=2"
call_command("evolve", *small.split(), stdout=StringIO(), stderr=(log := StringIO()))
assert "Resuming, with 5 trials done" in log.getvalue(), log.getvalue()
assert Evolution.objects.count() == 2
