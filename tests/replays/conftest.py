from datetime import date

import pytest

from engine.policy import PolicyName
from replays.buy_or_rent.question import Question, step_from
from replays.changes import start_replay
from replays.sides import Recorded, Side
from scheduler_bridge.models import Cluster
from tests.background.support import run_now
from tests.builders import load_jobs, load_nodes

FIFO, FAIRSHARE = Side(policy=PolicyName.FIFO), Side(policy=PolicyName.FAIRSHARE)
ACTUAL = Side(policy=Recorded.ACTUAL)
FORM = {
    "first_day": "2026-10-01",
    "last_day": "2026-10-04",
    "a_policy": "fifo",
    "a_budgets": "ledger",
    "b_policy": "fairshare",
    "b_budgets": "ledger",
}


@pytest.fixture
def history(lab):
    """One node of 8 cards. Alder's job takes it for ten days, and birch's comes an hour later."""
    load_nodes("n1,8,H100")
    load_jobs(
        "1,alder,8,2026-10-01T00:00Z,2026-10-01T00:00Z,2026-10-11T00:00Z",
        "2,birch,8,2026-10-01T01:00Z,2026-10-11T00:00Z,2026-10-21T00:00Z",
    )
    lab.cluster = Cluster.objects.get()
    return lab


def queued(
    actor=None, a=FIFO, b=FAIRSHARE, first_day="2026-10-01", last_day="2026-10-04", clusters=("main",), **options
):
    """A test's transaction never commits, so nothing takes it up."""
    days = {"first_day": date.fromisoformat(first_day), "last_day": date.fromisoformat(last_day)}
    return start_replay(
        actor=actor, clusters=list(Cluster.objects.filter(name__in=clusters)), a=a, b=b, **days, **options
    )


def step(action, cards, model, **terms):
    return step_from({"action": action, "cards": cards, "model": model, **terms})


def asking(*options, **values):
    """A comparison of hardware. An option is one step, or a tuple of them."""
    options = tuple(each if isinstance(each, tuple) else (each,) for each in options or [step("buy", 8, "H100")])
    days = {"first_day": date(2026, 10, 1), "last_day": date(2026, 10, 4)}
    return Question(**{"cluster": "main", "options": options, **days, **values})


def finished(replay=None, **options):
    replay = replay or queued(**options)
    run_now(replay.task)
    replay.refresh_from_db()
    return replay
