import random

import pytest
from django.db import connection

from budgets.models import DailyUsage, Segment
from engine.units import CARD
from scheduler_bridge.models import Cluster, Job, Run
from scheduler_bridge.records import Holding, JobRecord, JobState
from scheduler_bridge.store import jobs as store
from tests.builders import load_nodes, seconds


def random_record(draw, number):
    start_s = seconds("2026-09-28T00:00Z") + draw.randrange(500_000)
    holdings = [Holding(draw.choice(["", "H100", "v100"]), CARD * draw.randint(1, 8)), Holding("", 0, 2)]
    return JobRecord(
        job_id=str(number),
        account=draw.choice(["alder", "birch", "stray"]),
        holdings=tuple(holdings[: draw.randint(1, 2)]),
        submit_s=start_s - 60,
        state=draw.choice([JobState.COMPLETED, JobState.FAILED]),
        start_s=start_s,
        end_s=start_s + draw.choice([0, 600, 200_000]),
        suspended_s=draw.choice([0, 0, 900]),
        user=draw.choice(["", "member"]),
        name=f"tab\t{number}\\n",
        models=draw.choice([(), ("H100", "A100")]),
        nodes=tuple(draw.sample(["h1", "a1", "gone"], draw.randint(0, 2))),
        time_limit_s=draw.choice([None, 60]),
    )


def contents(model, *links):
    names = [field.name for field in model._meta.fields if not field.is_relation and field.name not in ("id", "run_id")]
    return sorted(map(repr, model.objects.values_list(*names, *links)))


@pytest.mark.parametrize("seed", range(2))
def test_the_quick_way_stores_what_the_general_way_does(lab, monkeypatch, seed):
    load_nodes("h1,8,H100", "a1,4,A100")
    draw = random.Random(seed)
    records = [random_record(draw, number) for number in range(150)]
    results = []
    for _ in ("quick", "general"):
        point = connection.savepoint()
        counts = store.store_jobs(Cluster.objects.get(), records)
        charged = [contents(model, "project", "account__name", "model__key") for model in (Segment, DailyUsage)]
        results.append([counts, contents(Job, "project", "user__name"), contents(Run, "job__job_id"), *charged])
        connection.savepoint_rollback(point)
        monkeypatch.setattr(store, "is_plain", lambda record: False)
    assert results[0] == results[1]
