from celery import shared_task

from scheduler_bridge.replays.running import run_replay


@shared_task
def run(key: int) -> None:
    run_replay(key)
