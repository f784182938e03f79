from django.conf import settings

from common.workers import app
from scheduler_bridge.control import loop
from scheduler_bridge.uploads.work import work_as_queued


@app.task
def cycle(cluster_key: int) -> None:
    loop.cycle_unattended(cluster_key)


@app.task
def start_cycles() -> None:
    for cluster_key in loop.due_clusters():
        cycle.apply_async((cluster_key,), expires=settings.CYCLE_S)  # A backlog of cycles is worth no more than one.


@app.task
def work_on_upload(user_key: int, upload_key: str) -> None:
    work_as_queued(user_key, upload_key)
