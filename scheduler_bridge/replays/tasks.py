from common.workers import app
from scheduler_bridge.replays.running import run_replay


@app.task
def run(key: int) -> None:
    run_replay(key)
