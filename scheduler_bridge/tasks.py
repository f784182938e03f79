from celery import shared_task
from django.conf import settings

from scheduler_bridge.control import loop


@shared_task
def cycle(cluster_key: int) -> None:
    loop.cycle_unattended(cluster_key)


@shared_task
def start_cycles() -> None:
    for cluster_key in loop.due_clusters():
        cycle.apply_async((cluster_key,), expires=settings.CYCLE_S)  # A backlog of cycles is worth no more than one.
