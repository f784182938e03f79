import pytest
from django.core.management import CommandError, call_command

from demo.lab import CLUSTERS, nodes_of
from demo.workload import Workload
from engine.units import CARD, DAY_S


@pytest.mark.parametrize("stretch", [1, 3])
def test_demand_is_two_to_three_times_supply(stretch):
    span_s = 180 * DAY_S
    jobs = Workload(seed=7).between(0, span_s, stretch)
    asked = sum(job["parts"] * job["remaining_s"] for _, job in jobs) / CARD
    supply = sum(node.gpus for cluster in CLUSTERS for node in nodes_of(cluster)) * span_s
    assert 2 <= asked / supply <= 3


def test_the_login_shortcut_exists_nowhere_else(lab, client):
    assert client.post("/demo/", {"persona": "admin"}).status_code == 404
    assert "_auth_user_id" not in client.session


def test_the_demo_refuses_to_run_on_real_settings(db):
    with pytest.raises(CommandError, match="real data"):
        call_command("demo")
