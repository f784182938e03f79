from scheduler_bridge.models import Cluster
from scheduler_bridge.state.snapshots import build_snapshot
from tests.builders import load_jobs, load_nodes


def test_a_snapshot_is_built_when_over_a_thousand_users_wait(lab):
    """SQLite refuses a query with that many alternatives."""
    load_nodes("n1,8,H100")
    rows = (f"{number},alder,user{number},1,2026-11-10T09:00Z,," for number in range(1_100))
    load_jobs(*rows, header="job,account,user,gpus,submit,start,end")
    assert len({job.user for job in build_snapshot(Cluster.objects.get()).waiting}) == 1_100
