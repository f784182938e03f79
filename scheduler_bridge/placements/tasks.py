from celery import shared_task

from scheduler_bridge.placements.shelf import Shelf


@shared_task
def run_trial(shelf: str, number: int) -> None:
    Shelf.named(shelf).run(number)
