import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db.models import Sum

from assistant.asker import Asker
from assistant.quoting.asking import quote_asked
from assistant.quoting.quote import quote
from assistant.quoting.wording import quote_json
from assistant.quoting.work import Work
from budgets.member_caps import set_member_cap
from budgets.models import DailyUsage
from budgets.statements.unfunded import set_unfunded_billing
from common import clock
from common.errors import Refused
from scheduler_bridge.backends.simulated.world import open_world
from scheduler_bridge.control.cycle import run_cycle
from scheduler_bridge.control.futures import refresh_futures
from scheduler_bridge.models import Cluster, SchedulerUser
from scheduler_bridge.records import NodeRecord
from scheduler_bridge.state.committed import Committed, committed
from scheduler_bridge.state.price_list import price_list
from scheduler_bridge.store.nodes import store_nodes
from tests.api.test_bad_input import ODD_JSON
from tests.assistant.quoting.conftest import rate
from tests.builders import HOUR, Q4, job_row, load_budgets, load_jobs, signed_in
from tests.scheduler_bridge.control.simulated import run_for, simulated_cluster, submit

SACCT = "JobID|Account|AllocTRES|Submit|Start|End|State|NodeList"


def quoted(user=None, **values):
    return quote_json(quote_asked(Asker(user), **{"project": "alder"} | values))


def charged():
    gpu_ms, cost_milli = DailyUsage.objects.aggregate(Sum("charged_ms"), Sum("cost_milli")).values()
    return pytest.approx(gpu_ms / 1000 / HOUR, abs=1e-4), pytest.approx(cost_milli / 1000, abs=0.003)


def iso(at_s):
    return clock.moment(at_s).isoformat()


CHARGES = {  # now; the cluster, its node, the type and the number of GPUs; hours; the GPU-hours
    "the site's rate": ("2026-11-10T12:00Z", "main", "n1", "h100", 8, 6, 96),
    "a cluster's own rate": ("2026-11-10T12:00Z", "annex", "x1", "h100", 8, 6, 72),
    "MIG slices": ("2026-11-10T12:00Z", "main", "m1", "a100_3g.20gb", 2, 14, 12),
    "a rate that changes": ("2026-11-19T20:00Z", "main", "n1", "h100", 4, 10.5, 4 * (4 * 2 + 6.5 * 3)),
    "which another cluster ignores": ("2026-11-19T20:00Z", "annex", "x1", "h100", 4, 10, 60),
    "a quarter that ends": ("2026-12-31T18:00Z", "main", "n3", "a100", 8, 30, 8 * (6 + 24 * 0.5)),
}


@pytest.mark.parametrize("case", CHARGES.values(), ids=list(CHARGES))
def test_a_quote_equals_the_later_charge(priced, site_clock, case):
    now, cluster, node, gpu_type, gpus, hours, gpu_hours = case
    sliced = NodeRecord(name="m1", gpus=0, model="A100", slices={"3g.20gb": 4})
    store_nodes(Cluster.objects.get(name="main"), [sliced], clock.now_s(), remove_others=False)
    rate("H100", "3", "4.10", since="2026-11-20")
    rate("A100", "0.5", "0.99", since="2027-01-01")
    site_clock.set(now)
    script = f"#!/bin/sh\n#SBATCH -A alder --gres=gpu:{gpu_type}:{gpus} -t {round(hours * 60)} -M {cluster}\n"
    quote = quoted(project="", script=script)

    start = iso(clock.now_s())
    site_clock.advance(round(hours * HOUR))
    tres = f"gres/gpu={gpus},gres/gpu:{gpu_type}={gpus}"
    load_jobs(f"1|alder|{tres}|{start}|{start}|{iso(clock.now_s())}|COMPLETED|{node}", header=SACCT, cluster=cluster)
    assert (quote["gpu_hours"], quote["cost"]) == charged()
    assert quote["gpu_hours"] == gpu_hours


def test_a_sweep_that_runs_in_waves_equals_what_the_loop_charges(lab, site_clock):
    cluster = simulated_cluster(nodes=1)
    rate("H100", "2", "3")
    rate("H100", "4", "5", since="2026-11-11")
    run_cycle(cluster)
    quote = quoted(gpus=4, hours=8, count=5)
    for _ in range(5):
        submit(cluster, "alder", 4, hours=8)
    for _ in range(4):
        run_cycle(cluster)
        site_clock.advance(8 * HOUR)
    assert quote["options"][0]["at_once"] == 2
    assert (quote["gpu_hours"], quote["cost"]) == charged() == (8 * 12 * 2 + (8 * 4 + 4 * 8) * 4, 608)


def test_without_a_model_it_gives_every_option_and_totals_the_dearest(priced):
    quote = quoted(gpus=8, hours=10, count=8)
    assert [(o["cluster"], o["model"], o["gpu_hours"], o["cost"], o["affordable"]) for o in quote["options"]] == [
        ("annex", "H100", 960, 1280, True),
        ("main", "A100", 640, 800, True),
        ("main", "H100", 1280, 2240, False),
    ]
    assert (quote["gpu_hours"], quote["cost"], quote["affordable"]) == (1280, 2240, False)
    assert "only the cheaper options. For the dearest, it is 280 GPU-hours short in 2026Q4" in quote["answer"]


def test_an_option_that_cannot_hold_the_job_says_so_and_does_not_set_the_total(priced):
    rate("H100", "9", "9", since="2026-02-01", cluster="annex")
    quote = quoted(gpus=16, hours=1, model="h100")
    assert [option["obstacle"] for option in quote["options"]] == ["There are only 8 such GPUs.", None]
    assert quote["gpu_hours"] == 32


def test_an_exclusive_job_pays_for_its_whole_nodes(priced):
    assert quoted(script="#SBATCH --exclusive -N2 --gres=gpu:h100:1 -t 60 -M main")["gpu_hours"] == 16 * 2


def test_a_site_with_no_nodes_and_no_prices_still_gets_a_quote(lab):
    quote = quoted(gpus=8, hours=6, count=200)
    assert (quote["gpu_hours"], quote["cost"], quote["affordable"]) == (9600, None, False)


@pytest.fixture
def busy(lab, site_clock):
    """At a weight of 2, alder's run has 8 × 9 card-hours to go, 4 × 20 wait, and one job has no limit."""
    cluster = simulated_cluster(nodes=1)
    rate("H100", "2", "3")
    submit(cluster, "alder", 8, hours=10, time_limit_s=10 * HOUR)
    run_cycle(cluster)
    site_clock.advance(HOUR)
    submit(cluster, "alder", 4, time_limit_s=20 * HOUR, user="member")
    submit(cluster, "alder", 4)
    submit(cluster, "birch", 4, time_limit_s=HOUR)
    run_cycle(cluster)
    return cluster


def test_what_runs_and_waits_is_committed_on_every_balance(busy, lab, api):
    assert committed(Q4)[lab.alder.pk] == Committed(
        running=144 * HOUR, waiting=160 * HOUR, unlimited=1, running_rate=16
    )
    assert committed(Q4.plus(-1)) == {}
    own = api(lab.member, "read").get("balance")
    assert [(row["remaining"], row["committed"]) for row in own["balances"]] == [(984, 304)]
    assert "304 GPU-hours are committed: 144 to jobs that run and 160 to jobs that wait. 1 job has" in own["answer"]
    assert {row["path"]: row["committed"] for row in api(lab.owner).rows("balances")}["Lab"] == 312
    assert ">304</a><small>GPU-hours, and 1 job has no" in signed_in(lab.member).get(lab.alder.get_absolute_url()).text


def test_unfunded_work_commits_nothing(lab):
    cluster = simulated_cluster(nodes=1)
    with open_world(cluster) as world:
        for _ in range(2):
            world.add(
                account="alder", parts=8 * 42_000, remaining_s=HOUR, time_limit_s=HOUR, needs={"wants_unfunded": True}
            )
    run_cycle(cluster)
    assert cluster.jobs.active().count() == 2 and committed(Q4)[lab.alder.pk].total == 0


def test_unfunded_work_costs_money_only_where_the_site_bills_it(lab):
    run_cycle(simulated_cluster(nodes=1))
    rate("H100", "2", "3.50")
    work = Work(gpus=2, hours=1, unfunded=True)
    assert quote(Asker(None), lab.alder, work).cost == 0
    set_unfunded_billing(actor=None, is_billed=True)
    billed = quote(Asker(None), lab.alder, work)
    assert (billed.gpu_hours, billed.cost) == (0, 7)


def test_it_is_affordable_only_beside_what_runs_and_waits(busy):
    assert [quoted(gpus=1, hours=hours)["affordable"] for hours in (340, 341)] == [True, False]
    assert quoted(gpus=1, hours=341)["warnings"] == [
        "With the budget spent, jobs run unfunded, and can be preempted at once."
    ]


def test_a_job_that_must_wait_is_priced_from_its_likely_start(lab, site_clock):
    cluster = simulated_cluster(nodes=1)
    rate("H100", "1", "1")
    rate("H100", "3", "2", since="2026-11-11")
    site_clock.set("2026-11-10T20:00Z")
    submit(cluster, "birch", 8, hours=8, time_limit_s=8 * HOUR)
    run_cycle(cluster)
    assert quoted(gpus=8, hours=2)["options"][0]["start"] is None
    refresh_futures(cluster)
    quote = quoted(gpus=8, hours=2)
    assert quote["options"][0]["start"]["likely"].startswith("2026-11-11T0") and "likely start in" in quote["answer"]
    submit(cluster, "alder", 8, hours=2)
    run_for(cluster, site_clock, 12 * HOUR, step=2 * HOUR)
    DailyUsage.objects.filter(project=lab.birch).delete()
    assert (quote["gpu_hours"], quote["cost"]) == charged() == (48, 32)


def test_a_members_cap_counts_with_their_own_waiting_jobs(busy, lab):
    SchedulerUser.objects.filter(name="member").update(login=lab.member)
    set_member_cap(actor=None, project=lab.alder, user=lab.member, percent=20)
    assert [quoted(lab.member, gpus=1, hours=hours)["affordable"] for hours in (20, 21)] == [True, False]
    assert quoted(lab.lead, gpus=1, hours=21)["affordable"]


def test_time_for_one_model_or_from_an_award_pays_only_there_and_then(priced):
    header = "path,period,gpu_hours,model"
    load_budgets("Lab/Vision/alder,2026Q4,500,A100", header=header)
    quote = quoted(gpus=8, hours=150, cluster="main")
    assert [(o["model"], o["gpu_hours"], o["affordable"]) for o in quote["options"]] == [
        ("A100", 1200, True),
        ("H100", 2400, False),
    ]
    assert "1,400 GPU-hours short of what it may spend on H100" in quote["answer"]
    award = "Lab/Vision/alder,2026Q4,5000,NSF-1,2026-10-01,2026-11-12"
    load_budgets(award, header="path,period,gpu_hours,award,first_day,last_day")
    # The award's last 60 hours pay for 960 GPU-hours, and the ordinary 1,000 for 62.5 hours more.
    on_h100 = {"gpus": 8, "cluster": "main", "model": "H100"}
    assert [quoted(hours=hours, **on_h100)["affordable"] for hours in (122.5, 123)] == [True, False]


def test_time_after_the_quarter_is_held_against_the_next_budget_once_there_is_one(lab, site_clock):
    site_clock.set("2026-12-31T14:00Z")
    assert not quoted(gpus=50, hours=30)["affordable"]
    load_budgets("Lab/Vision/alder,2027Q1,1000")
    assert quoted(gpus=50, hours=30)["affordable"]
    assert "it is 50 GPU-hours short in 2027Q1" in quoted(gpus=50, hours=31)["answer"]


def test_what_waits_counts_past_the_quarter_as_the_quoted_job_does(lab, site_clock):
    site_clock.set("2026-12-31T14:00Z")
    cluster = simulated_cluster(nodes=1)
    submit(cluster, "alder", 8, hours=100, time_limit_s=100 * HOUR)
    run_cycle(cluster)
    assert [quoted(gpus=8, hours=hours)["affordable"] for hours in (25, 26)] == [True, False]
    assert "720 more after the quarter" in quoted(gpus=8, hours=26)["answer"]
    assert price_list(cluster, is_enforced=True).payers["alder"].committed == 800 * HOUR
    load_budgets("Lab/Vision/alder,2027Q1,1000")
    assert [quoted(gpus=8, hours=hours)["affordable"] for hours in (45, 46)] == [True, False]
    assert price_list(cluster, is_enforced=True).payers["alder"].committed == 80 * HOUR


def test_a_start_from_an_old_reading_says_so_and_work_that_fits_nowhere_is_warned_of(lab, site_clock):
    run_cycle(cluster := simulated_cluster(nodes=1))
    refresh_futures(cluster)
    assert quoted(gpus=8, hours=1)["warnings"] == []
    assert quoted(gpus=9, hours=1)["warnings"] == ["It could start on none of its options."]
    site_clock.advance(72 * HOUR)
    (warning,) = quoted(gpus=8, hours=1)["warnings"]
    assert "as it was at 10 Nov 2026" in warning


def test_the_new_run_out_date_is_the_forecasts_with_the_work_on_top(lab, api):
    load_jobs(job_row(1, "alder", 0.5, "2026-10-01T00:00Z", "2026-11-10T12:00Z"))  # 12 a day, with 514 left.
    quote = quoted(gpus=10, hours=24)
    assert (quote["runs_out"], quote["runs_out_without"]) == ("2026-12-03", "2026-12-23")
    assert api(lab.member).get(f"balances/{lab.alder.pk}")["outlook"]["runs_out"] == "2026-12-23"
    assert quoted(gpus=2, hours=1000)["runs_out"] == "2026-11-19"  # At 60 a day.
    assert quoted(project="birch", gpus=10, hours=200)["runs_out"] == "2026-11-14"  # It has no use to forecast from.


REFUSALS = {
    "no project": ({"project": "birch"}, 'no project "birch" that you can see'),
    "account of another": ({"project": "", "script": "#SBATCH -A birch"}, "belongs to no project that you can see"),
    "model": ({"model": "B200"}, "Choose from A100, H100"),
    "cluster": ({"cluster": "moon"}, "The site has annex, main"),
    "partition": ({"script": "#SBATCH -p debug"}, 'partition "debug"'),
    "no hours": ({"hours": None}, "say how many hours"),
    "not a number": ({"hours": float("nan")}, "Hours must be"),
    "too many": ({"gpus": float("inf")}, "GPUs must be"),
    "no jobs": ({"count": 0}, "count of jobs"),
    "not a script": ({"script": "hello"}, "neither"),
}


def test_bad_input_is_refused_with_its_cause(priced):
    for values, said in REFUSALS.values():
        with pytest.raises(Refused, match=said):
            quoted(priced.member, **{"gpus": 1, "hours": 1} | values)


def test_the_command_the_route_and_the_page_agree(priced, api, tmp_path):
    def command(*words):
        call_command("quote", *words, "--format", "json", stdout=(out := StringIO()))
        return json.loads(out.getvalue())

    values = {"project": "Lab/Vision/alder", "gpus": 8, "hours": 6, "model": "A100", "count": 3}
    quote = command(*(f"--{name}={value}" for name, value in values.items()))
    assert (quote["gpu_hours"], quote["cost"], quote["affordable"]) == (144, 180, True)
    reader = api(priced.member, "read")
    assert reader.get("quote", **values) == quote

    script = "#!/bin/bash\n#SBATCH --gpus=a100:8 --array=1-3 --time=12:00:00\n"
    (tmp_path / "job.sh").write_text(script, encoding="utf-8-sig")
    assert command(str(tmp_path / "job.sh"), "--project=alder", "--hours=6") == quote
    assert reader.post("quote", 200, script=script, hours=6) == quote
    page = signed_in(priced.member).post("/quote/", {"script": script.replace("\n", "\r\n"), "hours": 6}).text
    assert "144 GPU-hours and 180.00 USD" in page and "Windows" not in page
    with pytest.raises(CommandError, match="Cannot read"):
        command(str(tmp_path / "absent"))


def test_odd_values_give_no_server_error(priced, api):
    client, sound = api(priced.admin).client, {"project": "alder", "gpus": 1, "hours": 1, "count": 1}
    for name in (*sound, "model", "cluster", "script"):
        for value in [*ODD_JSON, "7g.80gb", "shard", "|", 1_000_000]:
            reply = client.post("/api/v1/quote/", json.dumps(sound | {name: value}), content_type="application/json")
            assert reply.status_code in (200, 400), (name, value)
