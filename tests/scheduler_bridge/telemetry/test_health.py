from importlib import import_module

import pytest
from django.apps import apps

from scheduler_bridge.backends.simulated.world import open_world
from scheduler_bridge.control.cycle import run_cycle
from scheduler_bridge.models import Card, Cluster, Node, Run
from scheduler_bridge.telemetry.collecting import collect
from scheduler_bridge.telemetry.health.rules import observe, restore
from scheduler_bridge.telemetry.options import Options
from tests.builders import load_jobs, load_nodes, signed_in
from tests.dashboards.operations.support import JOB_COLUMNS, Exporters, View, configure, ran
from tests.scheduler_bridge.control.simulated import simulated_cluster, states, submit

OPTIONS = Options(clean_spell_s=1800)
# A signal's readings ten minutes apart, with None for none; and after each, whether the card is degraded (x).
CASES = {
    "an application's XID is no fault": ("xid", [0, 13, 43], "..."),
    "a gauge that keeps its XID keeps the card out": ("xid", [79] * 5, "xxxxx"),
    "the code that follows is no reset": ("xid", [79, *[45] * 5], "xxxxxx"),
    "with no energy counter, a cleared gauge is a reset": ("xid", [79, 0, 0, 0, 0, 79], "xxxx.x"),
    "the exporter's count shows what the gauge hides": ("recent_xids", [0, 1, 0, 0, 0, 0], ".xxxxx"),
    "heat that hovers at the limit does not flap": ("temperature", [91, 89, 90, 88, 88, 88, 70, 70, 70], "xxxxxxxx."),
    "a relapse doubles the spell": ("temperature", [95, 60, 60, 60, 95, *[60] * 6], "xxx.xxxxxx."),
    "a silent sensor is not a clean one": ("temperature", [95, None, None, None, None], "xxxxx"),
    "old remapped rows are repairs, and new ones faults": ("remapped_rows", [3, 3, 4], "..x"),
    "a failed remapping lasts": ("remap_failed", [1] * 6, "xxxxxx"),
    "each new uncorrected error restarts the spell": ("ecc_uncorrected", [0, 1, 1, 2, 2, 2, 2], ".xxxxx."),
    "corrected errors count by their rate": ("ecc_corrected_per_hour", [40, 5000], ".x"),
    "power counts against the card's own limit": ("power", [720, 800], ".x"),
}


@pytest.mark.parametrize(("signal", "values", "expected"), CASES.values(), ids=list(CASES))
def test_a_card_over_time(signal, values, expected):
    card, found = Card(), ""
    for step, value in enumerate(values, 1):
        observe(card, {"power_limit": 700} | ({} if value is None else {signal: value}), 600 * step, OPTIONS)
        found += "x" if card.is_degraded else "."
    assert found == expected


def test_an_operators_word_holds_until_the_fault_clears_and_comes_again():
    card, found = Card(), []
    observe(card, {"temperature": 95}, 1, OPTIONS)
    restore(card, 2)
    for at_s, degrees in enumerate((95, 60, 95), 3):
        observe(card, {"temperature": degrees}, at_s, OPTIONS)
        found.append(card.is_degraded)
    assert found == [False, False, True]


def test_an_upgrade_keeps_cards_out_for_their_xid_and_judges_again_those_that_time_returned(lab):
    load_nodes("n1,8,H100")
    for index, text in enumerate(("XID 79", "It passed its clean spell", "Reseated")):
        out = {"degraded_since_s": 1, "reason": text} if index == 0 else {}
        card = Card.objects.create(node=Node.objects.get(), index=index, vitals={"xid": 79}, **out)
        card.events.create(at_s=1, degraded=card.is_degraded, text=text)
    import_module("scheduler_bridge.telemetry.migrations.0005_resets_and_dropped_samples").judge_xids_again(apps, None)
    cards = list(Card.objects.order_by("index"))
    for card in cards:
        for at_s in range(600, 6000, 600):
            observe(card, {"xid": 79}, at_s, OPTIONS)
    assert [card.is_degraded for card in cards] == [True, True, False]


def test_a_degraded_card_takes_no_job_survives_readings_and_returns(lab, site_clock):
    cluster = simulated_cluster(policy={"cordon_cap": 0.5})
    configure(cluster, clean_spell_s=1800)
    exporters = Exporters(cluster, site_clock)
    exporters.readings = {("n1", 3): {"xid": 79}}
    exporters.run(10, step=10)
    submit(cluster, "alder", 8)
    exporters.run(20, step=10)
    assert cluster.jobs.get().reasons[0]["code"] == "health"
    health = View(lab.operator, "health")
    assert (health.figures["Degraded"], health.figures["Unknown"]) == (1, 7)
    assert health.column("degraded", "reason", "kept") == {"XID 79": "cordoned"}
    assert "Card 3 of n1: XID 79" in lab.operator.notices.get().text
    exporters.readings = {("n1", 3): {"xid": 0}}
    exporters.run(50, step=10)
    assert states(cluster) == {"1": "running"}
    assert [row["change"] for row in View(lab.operator, "health").rows("events")] == ["returned", "degraded"]


def test_operators_degrade_and_return_cards_and_an_import_does_not_undo_it(lab):
    load_nodes("n1,8,H100")
    node, operator = Node.objects.get(), signed_in(lab.operator)
    form = {"cluster": node.cluster_id, "node": "n1", "index": 2, "reason": "Fan"}
    assert signed_in(lab.outsider).post("/cards/degrade/", form).status_code == 403
    assert b"numbered 0 to 7" in operator.post("/cards/degrade/", form | {"index": 8}).content
    operator.post("/cards/degrade/", form)
    load_nodes("n1,8,H100")
    assert Node.objects.get().degraded_cards == [2]
    assert operator.get("/api/v1/cards/?degraded=true").json()["count"] == 1
    assert signed_in(lab.lead).get("/api/v1/cards/").json()["count"] == 0
    change = {"node": node.pk, "index": 2, "degraded": False, "reason": "Mended"}
    assert signed_in(lab.lead).post("/api/v1/cards/", change, "application/json").status_code == 403
    operator.post(f"/nodes/{node.pk}/cards/2/return/", {"reason": "Mended"})
    assert "Card 2 of n1 is back in service." in operator.get("/inbox/").text
    assert Node.objects.get().degraded_cards == []
    assert operator.post("/api/v1/cards/", change, "application/json").status_code == 409


def test_memory_and_a_label_that_outlive_their_job_are_listed_until_mended(lab, site_clock):
    cluster = simulated_cluster()
    submit(cluster, "alder", 1, hours=0.5)
    run_cycle(cluster)
    exporters = Exporters(cluster, site_clock)
    exporters.readings, exporters.jobs = {("n1", 0): {"memory_mib": 40_000}}, {("n1", 0): "1"}
    exporters.run(30, step=10)
    assert View(lab.operator, "reclamation").rows("open") == []
    exporters.run(30, step=10)
    expected = {"In use with no job": 1800, "Still mapped to an ended job": 1800}
    assert View(lab.operator, "reclamation").column("open", "what", "for") == expected
    exporters.readings, exporters.jobs = {("n1", 0): {"memory_mib": 0}}, {}
    exporters.run(10, step=10)
    reclamation = View(lab.operator, "reclamation")
    assert (reclamation.rows("open"), reclamation.figures["Resolved"]) == ([], 2)


def test_the_records_alone_show_runs_that_should_be_gone(lab, site_clock):
    cluster = simulated_cluster(nodes=2)
    for _ in range(2):
        submit(cluster, "alder", 8)
    run_cycle(cluster)
    with open_world(cluster) as world:
        world.nodes["n1"].state = "down"
    Run.objects.filter(nodes="n2").update(stop_deadline_s=site_clock.now_s)
    load_jobs(ran(7, "birch", 2, "2026-10-01T00:00Z", ""), header=JOB_COLUMNS)
    Exporters(cluster, site_clock).run(30, step=10)
    collect(Cluster.objects.get(name="main"))
    assert View(lab.operator, "reclamation").column("open", "what", "cards") == {
        "Running on a node that is gone": 8,
        "Held past its deadline": 8,
        "Charged on an old file's word": 2,
    }
