import csv
import io
import json
import subprocess
import sys

import pytest
from django.core.management import CommandError, call_command

from replays import output_files
from tests.referees import CHECK_SCHEDULE

NODES = "node,gpus,model\nn1,8,H100"
BUDGETS = "path,period,gpu_hours\nLab/alder,2026Q3,1000\nLab/birch,2026Q3,1000"
HEADER = "job,account,gpus,submit,duration"
JOBS = f"{HEADER}\n1,alder,8,2026-07-01T00:00:00Z,3600"


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    """Runs the command with the database barred, and returns its figures, its runs and its warnings."""
    monkeypatch.chdir(tmp_path)

    def run(*extra, jobs=JOBS, nodes=NODES, budgets=BUDGETS, output="json"):
        arguments = ["--policy=fairshare", "--until=2026-07-10", "--runs=runs.csv", f"--format={output}"]
        for name, text in {"jobs": jobs, "nodes": nodes, "budgets": budgets}.items():
            (tmp_path / f"{name}.csv").write_text(text + "\n")
            arguments.append(f"--{name}={name}.csv")
        out, err = io.StringIO(), io.StringIO()
        call_command("simulate", *arguments, *extra, stdout=out, stderr=err)
        runs = list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))
        return json.loads(out.getvalue()) if output == "json" else out.getvalue(), runs, err.getvalue()

    return run


def delivered(figures):
    return {team["team"]: team["delivered"] for team in figures["teams"] if team["delivered"]}


def test_philly_passes_the_referee(gpufolio, shared, tmp_path):
    files = [f"--{name}={shared / 'data/philly' / name}.csv" for name in ("jobs", "nodes", "budgets")]
    files += ["--until=2026-10-01T00:00:00Z", f"--runs={tmp_path / 'runs.csv'}"]
    ours = json.loads(
        gpufolio("simulate", *files, "--policy=fairshare", "--format=json", GPUFOLIO_HOME=str(tmp_path / "new")).stdout
    )
    referee = subprocess.run([sys.executable, CHECK_SCHEDULE, *files], capture_output=True)
    verdict = json.loads(referee.stdout)
    waits = verdict["wait_seconds"]
    assert verdict["first_faults"] == []
    assert verdict["occupancy"] >= 0.99
    assert verdict["owed_delivered_worst_team"] >= 0.98
    assert verdict["worst_charged_over_budget"] <= 1.02
    assert verdict["unfunded_share"] <= 0.15
    assert verdict["lost_to_restarts"] <= 0.005
    assert verdict["cut_short"] <= 0.10
    assert verdict["in_vain"] <= 0.05
    assert waits["debug"]["p90"] <= 60
    assert waits["multi_node"]["started"] >= waits["other"]["started"] / 2
    assert ours["occupancy"] == pytest.approx(verdict["occupancy"], abs=1e-3)
    assert ours["worst_team"] == pytest.approx(verdict["owed_delivered_worst_team"], abs=1e-3)
    assert not list((tmp_path / "new").glob("*.sqlite3"))


@pytest.mark.parametrize("policy", ["fifo", "priority", "quota", "fairshare"])
def test_a_job_runs_for_its_duration(simulate, policy):
    figures, runs, warnings = simulate(f"--policy={policy}", jobs=f"{HEADER}\n1,ALDER,2,2026-07-01T00:00:00Z,3600")
    assert [(run["job"], run["node"], run["gpus"], run["end"]) for run in runs] == [
        ("1", "n1", "2", "2026-07-01T01:00:00Z")
    ]
    assert (figures["policy"], delivered(figures), warnings) == (policy, {"Lab/alder": 2}, "")


def test_the_table_gives_totals_teams_and_waits(simulate):
    lines = [line.split() for line in simulate(output="table")[0].splitlines()]
    assert ["Occupancy", "100.0%"] in lines
    assert ["Lab/alder", "1,000.00", "4.00", "8.00", "8.00", "200.0%", "0", "s"] in lines
    assert ["batch", "1", "100.0%", "0", "s", "0", "s"] in lines


def test_accounts_follow_the_budgets_from_quarter_to_quarter(simulate):
    budgets = "path,period,gpu_hours,account\nLab/a,2026Q3,99,x\nLab/b,2026Q4,99,x\nLab/c,2026Q3,99,y\nLab/c,2026Q4,99,"
    rows = ["1,x,1,2026-09-01,3600", "2,x,2,2026-10-02,3600", "3,y,3,2026-10-03,3600", "4,c,4,2026-10-04,3600"]
    figures, runs, warnings = simulate("--until=2026-10-09", budgets=budgets, jobs="\n".join([HEADER, *rows]))
    assert delivered(figures) == {"Lab/a": 1, "Lab/b": 2, "Lab/c": 3, "Unassigned": 4}
    assert [run["funded"] for run in runs] == ["true", "true", "true", "false"]
    assert "no project has the account of 1 job" in warnings


def test_jobs_that_cannot_be_replayed_are_counted(simulate):
    jobs = """job,account,gpus,model,submit,start,end
        1,alder,1,h100,2026-07-01,2026-07-02,2026-07-03
        2,alder,1,B200,2026-07-01,2026-07-02,2026-07-03
        3,alder,9,,2026-07-01,2026-07-02,2026-07-03
        4,alder,1,,2026-07-01,,
        5,alder,1,,2026-08-01,2026-08-02,2026-08-03
        6,birch,1,,2026-07-07,2026-07-08,"""
    figures, _, warnings = simulate(jobs=jobs, nodes=f"{NODES}\nn2,8,H100".replace("model", "model,state") + ",down")
    assert figures["left_out"] == {"no_such_hardware": 2, "after_the_end": 1}
    assert delivered(figures) == {"Lab/alder": 24 + 24, "Lab/birch": 48}  # Job 4 runs as long as job 1.
    assert "1 job never started" in warnings


@pytest.mark.parametrize(("percent", "lost_hours"), [(100, 0), (0, 2)])
def test_a_preempted_job_starts_over_unless_it_checkpoints(simulate, percent, lost_hours):
    jobs = f"{HEADER}\n1,nobody,8,2026-07-01T00:00Z,36000\n2,alder,8,2026-07-01T01:58Z,3600"
    figures, _, _ = simulate(f"--checkpoint-percent={percent}", jobs=jobs)
    assert (figures["preemptions"], figures["checkpoint_percent"]) == (1, percent)
    assert figures["lost_card_hours"] == pytest.approx(8 * (lost_hours + 5 / 60))
    assert delivered(figures)["Unassigned"] == pytest.approx(8 * (10 + lost_hours + 5 / 60))


def test_a_share_of_checkpoints_past_the_whole_is_refused(simulate):
    with pytest.raises(CommandError, match="from 0 to 100"):
        simulate("--checkpoint-percent=101")


def test_sacct_requeues_join_and_reused_ids_part(simulate):
    first = "7|alder|REQUEUED|2026-07-01T00:00:00|2026-07-01T01:00:00|2026-07-01T02:00:00|gres/gpu=1"
    rows = [
        first,
        first,
        "7.batch|alder|CANCELLED|2026-07-01T00:00:00|2026-07-01T01:00:00|2026-07-01T02:00:00|gres/gpu=1",
        "7|alder|COMPLETED|2026-07-01T02:00:00|2026-07-01T05:00:00|2026-07-01T07:00:00|gres/gpu=1",
        "7|alder|COMPLETED|2026-07-08T00:00:00|2026-07-08T00:00:00|2026-07-08T01:00:00|gres/gpu:h100=2",
    ]
    _, runs, warnings = simulate("--columns=JobID,Account,State,Submit,Start,End,AllocTRES", jobs="\n".join(rows))
    assert [(run["job"], run["start"], run["end"]) for run in runs] == [
        ("7", "2026-07-01T00:00:00Z", "2026-07-01T03:00:00Z"),
        ("7~2", "2026-07-08T00:00:00Z", "2026-07-08T01:00:00Z"),
    ]
    assert "had the id of another" in warnings


def test_a_job_keeps_to_its_partition(simulate):
    nodes = "node,gpus,model,partition\nn1,8,H100,short\nn2,8,H100,long"
    jobs = f"{HEADER},partition\n1,alder,1,2026-07-01,60,long\n2,alder,1,2026-07-01,60,short"
    assert {run["job"]: run["node"] for run in simulate(nodes=nodes, jobs=jobs)[1]} == {"1": "n2", "2": "n1"}


def test_a_setting_changes_the_schedule(simulate):
    jobs = f"{HEADER}\n1,nobody,8,2026-07-01T00:00:00Z,86400\n2,alder,8,2026-07-01T01:00:00Z,60"
    runs = simulate("--set", "grace_s=600", jobs=jobs)[1]
    assert (runs[0]["outcome"], runs[0]["end"]) == ("preempted", "2026-07-01T01:10:00Z")


REFUSALS = {
    "a bad value": ([], {"jobs": f"{HEADER}\n1,alder,many,2026-07-01,5"}, "(?s)row 2, column gpus.*was replayed"),
    "a missing file": (["--nodes=absent.csv"], {}, "absent.csv: there is no such file"),
    "no jobs": ([], {"jobs": HEADER}, "holds no GPU jobs"),
    "all nodes down": ([], {"nodes": "node,gpus,model,state\nn1,8,H100,down"}, "every node is down"),
    "one account twice": ([], {"budgets": f"{BUDGETS}\nOther/alder,2026Q3,5"}, "row 4, column account"),
    "an end before the jobs": (["--until=2026-01-01"], {}, "1 job came after the end"),
    "a mistyped year": (["--until=2062-01-01"], {}, "more than 10 years"),
    "not a time": (["--until=soon"], {}, '--until "soon" is not a time'),
    "an unknown policy": (["--policy=best"], {}, "invalid choice"),
    "an unknown setting": (["--set=speed=9"], {}, '"speed" is not a setting'),
    "a setting with no value": (["--set=grace_s"], {}, "as in --set grace_s=60"),
    "output over an input": (["--runs=./jobs.csv"], {}, "is one of the input files"),
    "output into no folder": (["--runs=absent/runs.csv"], {}, "cannot be written"),
    "output onto a folder": (["--runs=."], {}, "is a folder"),
}


@pytest.mark.parametrize(("extra", "files", "message"), REFUSALS.values(), ids=list(REFUSALS))
def test_bad_input_is_refused_and_writes_nothing(simulate, tmp_path, extra, files, message):
    with pytest.raises(CommandError, match=message):
        simulate(*extra, **files)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["budgets.csv", "jobs.csv", "nodes.csv"]


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    def rows():
        yield ["1"]
        raise KeyboardInterrupt

    (tmp_path / "runs.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        output_files.write_rows(str(tmp_path / "runs.csv"), ["job"], rows())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_budget_for_a_model_is_spent_there_and_its_share_is_shown(simulate):
    files = {
        "nodes": "node,gpus,model\na,8,A100\nh,8,H100",
        "budgets": "path,period,gpu_hours,model\n"
        "Lab/alder,2026Q3,1000,H100\nLab/birch,2026Q3,1000,A100\nLab/birch,2026Q3,5,B200",
        "jobs": f"{JOBS}\n2,birch,8,2026-07-01T00:00:00Z,7200",
    }
    figures, _, warnings = simulate(**files)
    assert {team["team"]: (team["charged"], team["models"]) for team in figures["teams"]} == {
        "Lab/alder": (8, [{"model": "h100", "owed": 8, "delivered": 8}]),
        "Lab/birch": (16, [{"model": "a100", "owed": 16, "delivered": 16}]),
    }
    assert "no node has the model b200" in warnings
    assert ["Lab/alder", "h100"] in [line.split()[:2] for line in simulate(**files, output="table")[0].splitlines()]
