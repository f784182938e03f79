"""What real releases of sacct print. lab_exports holds the same jobs of the Slurm lab, as a table and as JSON."""

import json
from operator import attrgetter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.units import CARD, DAY_S
from importing.job_rows import read_jobs
from scheduler_bridge.records import JobState
from tabular import Source
from tests.tabular.support import SHARED_DATA, needs_shared, refusal, seeded

EXPORTS = Path(__file__).with_name("lab_exports")
RELEASES = ["22.05", "24.11"]
HEADER = "JobID|Account|Submit|Start|End|AllocTRES|JobName"
FORGED = "999|birch|1790000000|1790000000|1790360000|gres/gpu=4|x"


def jobs_in(path):
    return sorted(read_jobs(Source(path, path.name)), key=attrgetter("job_id", "submit_s"))


def lab_document():
    return json.loads((EXPORTS / "24.11.json").read_text())


@pytest.mark.parametrize("release", RELEASES)
def test_json_reads_as_the_table_does(release):
    jobs = jobs_in(EXPORTS / f"{release}.json")
    assert jobs == jobs_in(EXPORTS / f"{release}.txt")
    assert [job.job_id for job in jobs] == ["1", "2", "3_1", "3_2", "7", "7", "8", "8", "9"]
    assert [job.state for job in jobs[-3:]] == [JobState.REQUEUED, JobState.WAITING, JobState.RUNNING]
    assert jobs[1].name.startswith("x\n999|birch|")


@pytest.mark.parametrize("release", RELEASES)
def test_a_resized_job_is_charged_for_each_size_in_its_time(release):
    runs = [job for job in jobs_in(EXPORTS / f"{release}.txt") if job.job_id == "7"]
    assert [(run.holdings[0].parts / CARD, run.end_s - run.start_s) for run in runs] == [(2, 7), (1, 4)]


def test_a_resize_at_the_start_leaves_one_run(saved):
    rows = ["7|alder|RESIZING|1790000000|1790000000|gres/gpu=2", "7|alder|COMPLETED|1790000000|1790000060|gres/gpu=1"]
    [job] = read_jobs(saved("\n".join(["JobID|Account|State|Start|End|AllocTRES", *rows])))
    assert job.holdings[0].parts == CARD


@needs_shared
@pytest.mark.parametrize("release", ["23.02.6", "23.11.5"])
def test_json_of_another_site_holds_a_runaway(release):
    path = SHARED_DATA / f"captures/sarc/sacct-{release}.json"
    [job], [stated] = jobs_in(path), json.loads(path.read_text())["jobs"]
    assert sum(holding.parts for holding in job.holdings) == 2 * CARD
    assert (job.account, job.end_s - job.start_s) == ("mila", 5 * DAY_S)
    assert stated["time"]["elapsed"] > 900 * DAY_S


@needs_shared
def test_json_of_every_later_release(saved):
    paths = sorted(SHARED_DATA.glob("captures/slurm-web/*/slurmdb-job-gpus-completed.json"))
    assert len(paths) >= 5
    for path in paths:  # These clusters do not track GPUs.
        document = json.loads(path.read_text())
        [stated] = document["jobs"]
        stated["tres"]["allocated"].append({"type": "gres", "name": "gpu", "count": 3})
        [job] = read_jobs(saved(json.dumps(document)))
        assert (job.holdings[0].parts, job.state) == (3 * CARD, JobState.COMPLETED)
        assert (job.start_s, job.end_s) == (stated["time"]["start"], stated["time"]["end"])


@pytest.mark.parametrize("tasks", ["0x34", "2,4-5%2"])
def test_json_unfolds_a_waiting_array(saved, tasks):
    waiting = lab_document()["jobs"][-1]
    waiting["array"] |= {"job_id": 8, "task": tasks}
    assert [job.job_id for job in read_jobs(saved(json.dumps({"jobs": [waiting]})))] == ["8_2", "8_4", "8_5"]


def test_json_with_quoted_numbers_reads_the_same(saved):
    document = json.loads((EXPORTS / "24.11.json").read_text(), parse_int=str)
    assert list(read_jobs(saved(json.dumps(document)))) == list(read_jobs(saved(json.dumps(lab_document()))))
    document["jobs"][0]["time"]["start"] = "2026-10-01T00:00:00"
    assert "start is not in Unix seconds" in str(refusal(read_jobs, saved(json.dumps(document))))


def test_json_saved_by_powershell_names_what_it_leaves_out(saved):
    source = saved(json.dumps(lab_document() | {"errors": [{"error": "timed out"}]}).encode("utf-16"))
    assert len(list(read_jobs(source))) == 9
    assert all(words in " ".join(source.warnings) for words in ("UTF-16", '"wckey"', "timed out"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"jobs": [{"job_id": 1, "job_state": "RUNNING"}]}', "not the output of sacct --json"),
        ('{"nodes": []}', "import_snapshot"),
        ('{"jobs": [{"job_id": 1, "time": 5, "tres": []}]}', 'job "1" is not as sacct prints it'),
        ('{"jobs": [', "is not JSON"),
    ],
)
def test_other_json_is_refused(saved, text, words):
    assert words in str(refusal(read_jobs, saved(text)))


@settings(seeded, max_examples=40)
@given(st.lists(st.sampled_from([FORGED, HEADER + "|User|State", "\n", "\r", "\n\n", "|", "~", "```", '"', "sep=|"])))
def test_no_name_forges_or_stops_the_manuals_export(saved, pieces):
    name = "".join(pieces)
    rows = [HEADER.split("|"), *([n, "alder", *["1790000000"] * 3, "gres/gpu=1", name] for n in "12")]
    source = saved("".join("~Ab3dEf6hIj9l~".join(cells) + "\n" for cells in rows))
    assert [(job.job_id, job.account) for job in read_jobs(source)] == [("1", "alder"), ("2", "alder")]
    assert "forged" not in str(source.warnings)


def test_an_export_that_can_be_forged_says_so(saved):
    source = saved(f"{HEADER}\n{FORGED}\n")
    list(read_jobs(source))
    assert "could have forged a row" in source.warnings[0]


@pytest.mark.parametrize(("real", "forged"), [("birch", "alder"), ("gpu=4", "gpu=1"), ("1790360000", "1790990000")])
def test_a_name_that_restates_a_run_is_refused(saved, real, forged):
    name = "x\n" + FORGED.replace(real, forged)
    source = saved(f"{HEADER}\n{FORGED}\n1000|alder|1790000000|1790000000|1790000060|gres/gpu=1|{name}\n")
    [fault] = refusal(read_jobs, source).faults
    assert (fault.row, "may have forged" in fault.message) == (4, True)


def test_joined_exports_may_show_a_run_before_and_after_its_end(saved):
    source = saved(f"{HEADER}\n{FORGED.replace('1790360000', 'Unknown')}\n{FORGED}\n{FORGED}\n")
    assert [job.end_s for job in read_jobs(source)] == [None, 1790360000, 1790360000]


def test_an_export_of_several_clusters_is_refused(saved):
    source = saved(f"Cluster|{HEADER}\neast|{FORGED}\nwest|{FORGED}\n")
    assert 'several clusters: "east", "west"' in str(refusal(read_jobs, source))
