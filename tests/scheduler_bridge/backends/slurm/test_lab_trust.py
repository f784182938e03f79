"""What an admin relies on, on a real Slurm: it changes only its own, reads back, and survives outages."""

import pytest
from lab_base.daemons import wait_for

from assistant.asker import Asker
from assistant.why import find_job
from budgets import ledger
from budgets.accounts import assign_account
from budgets.models import Membership
from budgets.quarters import Quarter
from budgets.tree import configure_node, create_node, set_role
from common import clock
from common.errors import Conflict
from engine.units import CARD
from people.models import User
from scheduler_bridge.backends.slurm.notes import Notes
from scheduler_bridge.control.cycle import run_cycle
from scheduler_bridge.control.switches import release
from scheduler_bridge.models import Cluster, Run
from tests.builders import card_hours, job_row, load_jobs, node, signed_in

pytestmark = pytest.mark.slurm


def join(bench, name, project):
    """Debian has the users daemon and bin. They only get associations here, and run nothing."""
    user = User.objects.filter(username=name).first() or User.objects.create_user(name)
    set_role(actor=None, node=project, user=user, role="member")


def stop_when_spent(bench, account):
    configure_node(actor=None, node=bench.project(account), when_spent="stop")


def adjust(bench, account, gpu_hours):
    project = bench.project(account)
    ledger.adjust(actor=None, node=project, quarter=Quarter.current(), gpu_seconds=gpu_hours * 3600, reason="Test")


def test_observe_and_advise_write_nothing_and_release_puts_all_back(bench):
    bench.remove_qoses()
    bench.admin("modify", "account", bench.alder, "set", "Fairshare=7")
    bench.admin("add", "user", "daemon", f"Account={bench.birch}")
    bench.open_partition(False)
    jobs = [bench.submit(bench.alder), bench.submit(bench.alder, "--hold"), bench.submit(bench.alder, "--array=1-3")]
    jobs += [bench.submit(bench.alder, "--begin=now+20minutes"), bench.submit(bench.birch), bench.submit(bench.birch)]

    def state():
        fields = [[bench.field(job, name) for name in ("QOS", "admin_comment")] for job in jobs]
        is_deferred = bench.field(jobs[0], "Reason") == "BeginTime"
        priorities = [int(bench.field(job, "PriorityLong")) for job in jobs]
        return (
            bench.settings(),
            fields,
            is_deferred,
            bench.field(jobs[3], "EligibleTime"),
            [min(p, 1) + p // 10**6 for p in priorities],
        )

    found = state()
    assert not bench.connect(alder=0, mode="observe").advice
    stop_when_spent(bench, bench.alder)
    configure_node(actor=None, node=bench.project(bench.birch), limits=(6, []))
    cedar = create_node(actor=None, parent=node("Lab"), name="cedar", kind="project")
    assign_account(actor=None, account="cedar", project=cedar)
    join(bench, "daemon", cedar)
    join(bench, "daemon", bench.project(bench.alder))
    bench.set_mode("advise")
    advice = bench.cycle().advice
    assert {"qos", "account", "add_account", "member", "funding", "comment"} <= {change.kind for change in advice}
    assert (bench.writes(), state()) == ([], found)

    bench.set_mode("enforce")
    tried = bench.cycle().tried
    assert [(record.text, record.status) for record in tried] == [(change.text, "done") for change in advice]
    assert all(before != after for before, after in zip(found[:4], state(), strict=False))
    bench.open_partition()
    free = bench.submit(bench.birch, "--qos=gpufolio-free")
    bench.cycle_until(lambda: all(map(bench.runs, (*jobs[4:], free))), "birch's jobs")
    assert bench.count(bench.alder, "running") == 0

    bench.open_partition(False)
    in_use = bench.field(free, "QOS")  # The backfill QOS, if it came through the gate.
    with pytest.raises(Conflict, match=f"1 of .*Remove the QOS {in_use}\\..*Wait for {free} to end"):
        release(actor=None, cluster=bench.cluster)
    bench.lab.run("scancel", free)
    wait_for(lambda: bench.field(free, "State") == "CANCELLED", "the free run to end")
    assert len(release(actor=None, cluster=bench.cluster)) == 1
    assert state() == found


def test_a_waiting_array_counts_each_task_and_waits_on_its_own_limit(bench):
    bench.connect()
    array = bench.submit(bench.alder, "--array=2-10%2", gpus=2)
    wait_for(lambda: bench.count(bench.alder, "running") == 2, "two tasks")
    bench.cycle()
    rest = bench.cluster.jobs.get(state="waiting")
    running = bench.cluster.jobs.filter(state="running")
    assert (rest.job_id, rest.needed.copies, rest.needed.copies * rest.parts) == (f"{array}_*", 7, 14 * CARD)
    assert {job.job_id: job.parts for job in running} == {f"{array}_2": 2 * CARD, f"{array}_3": 2 * CARD}
    assert find_job(Asker(None), str(array)) == rest
    assert rest.reasons[0]["text"].endswith('as it may: the scheduler says "JobArrayTaskLimit, 2 at a time".')
    comments = bench.lab.run("squeue", "-h", "--states=pending", "--Format=admin_comment:0").splitlines()
    assert comments == ["gpufolio: waits because of the Slurm rule JobArrayTaskLimit."]  # Still one record.

    adjust(bench, bench.alder, -999)
    configure_node(actor=None, node=bench.project(bench.alder), when_spent="stop")
    bench.cluster.policy = {"default_min_runtime_s": 3600}
    bench.cluster.save(update_fields=["policy"])
    assert [(r.text, r.status) for r in bench.cycle().tried if r.kind == "funding"] == [(f"Hold job {array}_*", "done")]

    bench.lab.cancel_jobs()
    bench.cycle_until(lambda: not bench.cluster.jobs.active(), "the array to go")
    assert not bench.cluster.jobs.filter(job_id__startswith=f"{array}_", state="lost")


def test_a_sync_changes_only_the_budget_and_an_empty_lookup_removes_nothing(bench):
    bench.admin("add", "qos", "extra")
    bench.add_accounts("legacy")
    bench.admin("add", "user", "bin", "Account=legacy")
    bench.admin("modify", "user", bench.user, "where", f"Account={bench.alder}", "set", "MaxJobs=5", "QOS+=extra")
    kept = [line for line in bench.settings() if line.startswith(("legacy|", f"{bench.alder}|{bench.user}|"))]
    bench.connect()
    join(bench, "bin", bench.project(bench.alder))
    assert [record.text for record in bench.cycle().tried] == [f"Add bin to the account {bench.alder}"]
    before = bench.settings()
    assert set(kept) <= set(before) and any("+extra||5" in line for line in kept)

    adjust(bench, bench.alder, 500)
    bench.cycle()
    (old,), (new,) = set(before) - set(bench.settings()), set(bench.settings()) - set(before)
    assert old.startswith(f"{bench.alder}||root|1000|") and new == old.replace("|1000|", "|1500|")
    bench.calls()
    assert not bench.cycle().tried
    assert len(bench.calls()) == 10  # The bulk reads, and nothing else.

    bench.ignore("show associations")
    assert "came back empty or partial, so nothing was changed or removed" in run_cycle(bench.cluster).problem
    bench.ignore("")
    Membership.objects.all().delete()
    bench.cycle()
    assert bench.writes() == []
    assert "found nobody. That may be a fault, so nobody was removed" in bench.rule("Members")["detail"]

    join(bench, bench.user, bench.project(bench.alder))
    assert [(r.text, r.status) for r in bench.cycle().tried] == [(f"Remove bin from the account {bench.alder}", "done")]


def test_a_block_shows_as_enforced_only_when_read_back_and_is_repaired_when_lost(bench):
    bench.connect(alder=100)
    stop_when_spent(bench, bench.alder)
    start = clock.moment(Quarter.current().start_s)
    load_jobs(job_row(1, bench.alder, 6060, start.isoformat(), start.replace(minute=1).isoformat()), cluster="old")
    assert card_hours()[bench.alder] == 101
    blocker = bench.block_nodes()
    job = bench.submit(bench.alder)

    bench.ignore("StartTime=")
    bench.lab.run("scontrol", "update", "PartitionName=gpu", "AllowQos=normal")
    (hold,) = (record for record in bench.cycle().tried if record.kind == "funding")
    assert "QOS" not in hold.change["data"] and "AllowQos" in bench.rule("Spent budgets")["detail"]
    bench.lab.run("scontrol", "update", "PartitionName=gpu", "AllowQos=ALL")
    bench.cycle()
    rule = bench.rule("Spent budgets")
    assert rule["status"] == "not enforced" and "reading back shows the old value" in rule["detail"]
    page = signed_in(User.objects.create_superuser("admin")).get(bench.cluster.get_absolute_url())
    assert "reading back shows the old value" in page.text

    bench.ignore("")
    bench.cycle()
    assert bench.rule("Spent budgets")["status"] == "enforced"

    bench.lab.run("scontrol", "update", f"JobId={job}", "StartTime=now", "QOS=normal")
    bench.admin("modify", "account", bench.alder, "set", "Fairshare=999")
    bench.lab.stop("slurmctld")
    bench.lab.start("slurmctld")
    repairs = {record.text for record in bench.cycle().tried if record.status == "done"}
    assert {f"Hold job {job}", f"Set the share of the account {bench.alder} to 1"} <= repairs

    # On idle cards, a new job starts before the loop can hold it.
    bench.lab.run("scancel", blocker)
    wait_for(lambda: clock.now_s() > Notes.of(bench.cluster).spent[bench.alder], "a later second")
    slipped = bench.submit(bench.alder)
    wait_for(lambda: bench.runs(slipped), "the new job")
    bench.cycle_until(lambda: bench.field(slipped, "QOS") == "gpufolio-borrowed", "its requeue and hold")
    assert [bench.field(each, "State") for each in (job, slipped)] == ["PENDING", "PENDING"]


def test_with_the_portal_down_jobs_start_and_holds_lift(bench):
    bench.open_partition(False)
    held = bench.submit(bench.alder)
    bench.connect(alder=0, mode="observe", hold_s=10)
    stop_when_spent(bench, bench.alder)
    bench.set_mode("enforce")
    (hold,) = (record for record in bench.cycle().tried if record.kind == "funding")
    bench.open_partition()
    bench.calls()

    plain = bench.submit(bench.birch)
    wait_for(lambda: bench.runs(plain) and bench.runs(held), "both jobs")
    assert bench.calls() == []
    bench.set_mode("observe")
    bench.cycle()
    assert Run.objects.get(job__job_id=held).start_s >= hold.change["data"]["StartTime"]


def test_with_slurm_down_the_portal_says_how_old_its_data_is_and_acts_on_none(bench):
    bench.connect()
    bench.cluster.connection["timeout_s"] = 2
    Cluster.objects.update(connection=bench.cluster.connection, max_age_s=1)
    seen_s = bench.cluster.seen_s
    bench.lab.stop("slurmctld")
    adjust(bench, bench.alder, 500)
    bench.calls()
    report = run_cycle(bench.cluster)
    assert "scontrol" in report.problem and not report.tried and bench.writes() == []
    assert Cluster.objects.get().seen_s == seen_s
    client = signed_in(User.objects.create_superuser("admin"))
    page = wait_for(
        lambda: "This data is from" in (text := client.get(bench.cluster.get_absolute_url()).text) and text, "age"
    )
    assert "gpufolio acts on none of it" in page and ">enforced<" not in page


def test_usage_catches_up_after_accounting_was_down(bench):
    bench.connect()
    first = bench.submit(bench.alder, gpus=2)
    bench.cycle_until(lambda: Run.objects.filter(job__job_id=first), "the first run")
    bench.lab.stop("slurmdbd")
    unseen = bench.submit(bench.birch, gpus=3, seconds=2)
    wait_for(lambda: bench.field(unseen, "State") == "COMPLETED", "a whole job")
    bench.lab.run("scontrol", "requeue", first)
    assert "sacct" in run_cycle(bench.cluster).problem
    bench.lab.cancel_jobs()
    bench.lab.start("slurmdbd")

    def agrees():
        run_cycle(bench.cluster)
        charged = {name: round(card_hours().get(name, 0) * 3600) for name in (bench.alder, bench.birch)}
        return charged == bench.accounted_card_seconds()

    wait_for(agrees, "the portal to agree with sacct")
    assert agrees()


def test_no_name_or_comment_reaches_a_command(bench):
    odd = ["--canary", "canary,legacy", "canary set maxjobs=0", "canary'$(id)`id`", "canary|x\ny"]
    bench.admin("add", "account", "Name=-canary")
    bench.admin("add", "user", bench.user, "Account=-canary")
    bench.connect()
    join(bench, bench.user, node("Lab"))
    for number, name in enumerate([*odd, "-canary"]):
        project = create_node(actor=None, parent=node("Lab"), name=f"p{number}", kind="project")
        assign_account(actor=None, account=name, project=project)
    comments = [f"gpufolio min-runtime=1s checkpoint={name}" for name in odd]
    jobs = [bench.submit(bench.birch, f"-J{n}", f"--comment={c}", gpus=2) for n, c in zip(odd, comments, strict=True)]
    # Slurm may start nothing for a second, and would then give the cards to the later jobs.
    wait_for(lambda: all(map(bench.runs, jobs[:4])), "a full cluster")
    stray = bench.submit("-canary", "--job-name=canary")
    bench.lab.run("scontrol", "update", f"JobId={jobs[-1]}", "AdminComment=canary of the site")
    claimant = bench.submit(bench.alder, gpus=4)
    bench.cycle_until(lambda: bench.runs(claimant), "preemption")

    assert [bench.cluster.jobs.get(job_id=job).name for job in jobs] == odd
    assert bench.field(stray, "QOS") == "gpufolio-borrowed"
    assert "its name is not safe" in bench.rule("Budgets as Slurm's shares")["detail"]
    assert bench.field(jobs[-1], "admin_comment") == "canary of the site"
    calls = bench.calls()
    assert {"scancel", "scontrol", "sacctmgr"} <= {call[0] for call in calls}
    assert [call for call in calls if "canary" in " ".join(call).lower()] == []
