import re
from collections import Counter

import pytest

from budgets.imports.rows import read_budgets
from importing.job_rows import read_jobs
from importing.node_rows import read_nodes
from tabular import Source
from tests.tabular.support import SHARED_DATA, card_hours, needs_shared

pytestmark = needs_shared

SONAR_COLUMNS = (
    "JobID,JobIDRaw,User,Account,State,Start,End,AveCPU,AveDiskRead,AveDiskWrite,AveRSS,AveVMSize,ElapsedRaw,"
    "ExitCode,Layout,MaxRSS,MaxVMSize,MinCPU,ReqCPUS,ReqMem,ReqNodes,Reservation,Submit,Suspended,SystemCPU,"
    "TimelimitRaw,UserCPU,NodeList,Partition,AllocTRES,Priority,JobName"
)
XDMOD_COLUMNS = (
    "JobID,JobIDRaw,Cluster,Partition,QOS,Account,Group,GID,User,UID,Submit,Eligible,Start,End,Elapsed,ExitCode,"
    "State,NNodes,NCPUS,ReqCPUS,ReqMem,ReqTRES,AllocTRES,Timelimit,NodeList,JobName"
)


def shared(name, **options):
    return Source(SHARED_DATA / name, name, **options)


@pytest.mark.parametrize(("name", "gpu_jobs"), [("sacct-2025-09.txt", 65), ("sacct-2024-11.txt", 16)])
def test_sonar_gives_the_totals_of_a_simple_count(name, gpu_jobs):
    columns = SONAR_COLUMNS.split(",")
    source = shared(f"captures/sonar/{name}", columns=columns)
    counted = Counter()
    for line in source.path.read_text().splitlines():
        row = dict(zip(columns, line.split("|"), strict=True))
        if "." not in row["JobID"] and (gpus := re.search(r"gres/gpu=(\d+)", row["AllocTRES"])):
            counted[row["Account"]] += int(gpus[1]) * int(row["ElapsedRaw"]) / 3_600

    jobs = list(read_jobs(source))
    assert len(jobs) == gpu_jobs
    assert {a: card_hours(job for job in jobs if job.account == a) for a in counted} == pytest.approx(dict(counted))
    _forgeable, without_gpu, unused = source.warnings
    assert "show no GPU" in without_gpu and '"AveCPU", "AveDiskRead"' in unused


def test_xdmod_has_two_gpu_jobs():
    assert len(list(read_jobs(shared("captures/xdmod/phillips.txt", columns=XDMOD_COLUMNS.split(","))))) == 2


def test_serving_reads_whole():
    jobs = list(read_jobs(shared("serving/jobs.csv")))
    assert len(jobs) == 7_386
    assert card_hours(jobs) == pytest.approx(1_199_837 + 1_176_039, abs=1)
    assert len({budget.path for budget in read_budgets(shared("serving/budgets.csv"))}) == 60


def test_philly_reads_whole():
    jobs = list(read_jobs(shared("philly/jobs.csv"), replay=True))
    assert len(jobs) == 14_843
    assert all(job.duration_s for job in jobs)
    budgets = read_budgets(shared("philly/budgets.csv"))
    assert {budget.accounts[0] for budget in budgets} == {job.account for job in jobs}
    assert sum(node.gpus for node in read_nodes(shared("philly/nodes.csv"))) == 384
