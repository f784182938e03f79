from scheduler_bridge.backends import backend_for
from scheduler_bridge.control.cycle import run_cycle
from tests.scheduler_bridge.control.simulated import simulated_cluster


def test_no_fault_in_posting_prices_fails_a_cycle(lab, monkeypatch, caplog):
    cluster = simulated_cluster()
    backend = type(backend_for(cluster))
    monkeypatch.setattr(backend, "wants_prices", True, raising=False)
    monkeypatch.setattr(backend, "post_prices", lambda self, prices, reading: prices.rates["absent"], raising=False)
    assert not run_cycle(cluster).problem
    assert "get no new balances" in caplog.text
