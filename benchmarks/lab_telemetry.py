"""Generated telemetry and outages for the large lab, written in bulk."""

from collections import Counter, defaultdict
from datetime import date
from random import Random
from types import SimpleNamespace
from typing import Any

from django.db import connection, transaction

from budgets.models import Capacity, GpuModel, Rate
from common import clock
from common.database import insert_rows
from engine.units import CARD, DAY_S, HOUR_S
from scheduler_bridge.changed_time import note_change
from scheduler_bridge.models import Card, Cluster, NodeHealth, Run
from scheduler_bridge.telemetry.collecting import collect
from scheduler_bridge.telemetry.models import CardEvent, Mismatch, Monitor, PoolHour, RunDay, TokenDay
from scheduler_bridge.telemetry.source import Activity, Device, HealthSample

DAYS = 400
RUNS_TO_ONE_WITH_TOKENS = 50
NODES_TO_AN_OUTAGE_A_DAY = 125
SIGNALS = ("xid", "temperature", "power", "remapped_rows", "remap_failed", "memory_mib")
TOKEN_KEYS = ("cluster_id", "day", "served_model", "kind", "reported", "run_id", "model_id")


def add_telemetry(cluster: Cluster) -> None:
    """Unless the lab has it. Every run of the last 400 days is measured, and every card reports."""
    if CardEvent.objects.exists():
        return
    draw, today_s = Random(2), clock.midnight_s(clock.today())
    with transaction.atomic():
        for model in GpuModel.objects.all():
            Rate.objects.get_or_create(model=model, since=date(2020, 1, 1), defaults={"price_milli": 2_000})
        for start_s in range(today_s - DAYS * DAY_S, today_s + 1, DAY_S):
            _measure_day(cluster, start_s, draw)
        collect_once(cluster)
        _add_outages(cluster, today_s, draw)
        note_change(cluster.pk)
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")


def collect_once(cluster: Cluster) -> None:
    """One step of activity and memory, and six signals, for each card. A tenth of the nodes are idle."""
    draw, names = Random(3), cluster.nodes.values_list("name", flat=True)
    levels = {Device(name, card): 0.8 * bool(n % 10) for n, name in enumerate(names) for card in range(8)}
    source: Any = SimpleNamespace(
        activity=lambda start_s, end_s: [Activity(device, "", [(end_s, level)]) for device, level in levels.items()],
        memory=lambda start_s, end_s: [Activity(device, "", [(end_s, 40_000)]) for device in levels],
        counters=lambda start_s, end_s: [],
        vitals=lambda at_s: [
            HealthSample(device, "", signal, draw.randrange(40, 80) * (signal in ("temperature", "power")))
            for device in levels
            for signal in SIGNALS
        ],
    )
    Monitor.objects.update_or_create(cluster=cluster, defaults={"read_until_s": clock.now_s() - 600})
    collect(cluster, source)


def _measure_day(cluster: Cluster, start_s: int, draw: Random) -> None:
    end_s, day = start_s + DAY_S, clock.moment(start_s).date().isoformat()
    model_ids = dict(GpuModel.objects.values_list("name", "pk"))
    runs = Run.objects.filter(start_s__range=(start_s - DAY_S, end_s - 1), end_s__gt=start_s)
    days, tokens = [], []
    totals: dict[int, Counter[str]] = defaultdict(Counter)
    for key, began_s, ended_s, parts, model in runs.values_list("pk", "start_s", "end_s", "parts", "model_names"):
        held = parts * (min(end_s, ended_s or end_s) - max(start_s, began_s))
        idle = round(held * draw.random() ** 4)
        amounts = {"busy": held - idle, "idle": idle, "load": (held - idle) * 4 // 5}
        days.append((key, model_ids[model], day, *amounts.values()))
        totals[model_ids[model]].update(amounts)
        if key % RUNS_TO_ONE_WITH_TOKENS == 0:
            counts = held / CARD * 900, held / CARD * 200
            tokens.append((cluster.pk, day, f"model-{key % 3}", "serving", False, key, model_ids[model], *counts, held))
    insert_rows(RunDay, ("run_id", "model_id", "day", "busy", "idle", "load"), days)
    insert_rows(TokenDay, (*TOKEN_KEYS, "input", "output", "held"), tokens)
    hours_s = range(start_s, min(end_s, clock.now_s()), HOUR_S)
    PoolHour.objects.bulk_create(
        PoolHour(cluster=cluster, model_id=key, hour_s=at_s, **{k: v // len(hours_s) for k, v in total.items()})
        for key, total in totals.items()
        for at_s in hours_s
    )


def _add_outages(cluster: Cluster, today_s: int, draw: Random) -> None:
    """Each takes a card out for a while, and leaves a disagreement that was resolved."""
    cards = list(Card.objects.filter(node__degraded_cards=[]).select_related("node"))
    pools = {pool.model_id: pool for pool in Capacity.objects.filter(cluster=cluster.name)}
    every_s = DAY_S * NODES_TO_AN_OUTAGE_A_DAY // cluster.nodes.count()
    rows: list[Any] = []
    for since_s in range(today_s - DAYS * DAY_S, today_s - every_s, every_s):
        card, until_s = draw.choice(cards), since_s + every_s // 2
        node, pool = card.node, pools[card.node.model_id]
        rows.append(Mismatch(cluster=cluster, kind="leftover", node=node, parts=CARD, since_s=since_s, until_s=until_s))
        for at_s, lost in ((since_s, CARD), (until_s, 0)):
            same = {"model_id": node.model_id, "since_s": at_s}
            of_node = {"installed_parts": 8 * CARD, "healthy_parts": 8 * CARD - lost}
            of_pool = {"installed_parts": pool.installed_parts, "healthy_parts": pool.healthy_parts - lost}
            rows += (
                NodeHealth(node=node, state="up", **same, **of_node),
                Capacity(cluster=cluster.name, **same, **of_pool),
            )
            rows.append(CardEvent(card=card, at_s=at_s, degraded=bool(lost), text="Generated"))
    for model in {row._meta.model for row in rows}:
        model.objects.bulk_create([row for row in rows if type(row) is model], batch_size=1_000)
