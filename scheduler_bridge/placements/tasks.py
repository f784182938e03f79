from common.workers import app
from scheduler_bridge.placements.shelf import Shelf


@app.task
def run_trial(shelf: str, number: int) -> None:
    Shelf.named(shelf).run(number)
