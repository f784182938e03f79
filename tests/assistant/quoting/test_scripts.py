"""Scripts and manifests as people write them."""

import contextlib
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from assistant.quoting.manifest import read_manifest
from assistant.quoting.sbatch import read_sbatch
from common.errors import Refused


def sbatch(*directives):
    return read_sbatch("\n".join(["#!/bin/bash", *(f"#SBATCH {each}" for each in directives), "srun train"]))


GPUS = {  # directives: the model, and the GPUs of the whole job
    "--gres=gpu": ("", 1),
    "--gres gpu:4 -N2": ("", 8),
    "--gres=gpu:a100:2,lscratch:100 --nodes=3": ("a100", 6),
    "--gres=gpu:a100_3g.20gb:1": ("a100_3g.20gb", 1),
    "--gres=shard:3": ("shard", 3),
    "-G h100:16 -N 2": ("h100", 16),
    "--gpus=6 --gpus-per-node=v100:2": ("v100", 6),
    "--gpus-per-node=8 --nodes=2-4": ("", 32),
    "--gpus-per-node=4 --ntasks=10 --ntasks-per-node=4": ("", 12),
    "--gpus-per-task=2 -n 6": ("", 12),
    "--gpus-per-task=1 --nodes 2 --ntasks-per-node 4": ("", 8),
    "--tres-per-task=cpu=4,gres/gpu=2 --ntasks=3": ("", 6),
    "--gpus-per-socket=2 --sockets-per-node=2 -N2": ("", 8),
    "--ntasks=8 --ntasks-per-gpu=2": ("", 4),
    "--gpus=2 --gpus=4  # the last one counts, not --gpus=64": ("", 4),
    '--job-name="two words" --gres="gpu:2"': ("", 2),
    "--gres=gpu:0": ("", None),
}


@pytest.mark.parametrize("directives", GPUS)
def test_gpus(directives):
    [work] = sbatch(directives).works
    assert (work.model, work.gpus) == GPUS[directives]


def test_every_form_of_time():
    minutes = {
        "90": 90,
        "10:30": 11,
        "2:30:00": 150,
        "2-12": 3600,
        "1-2:30": 1590,
        "1-00:00:01": 1441,
        "72:00:00": 4320,
    }
    assert {text: sbatch(f"-t {text}").works[0].duration_s / 60 for text in minutes} == minutes
    assert {sbatch(f"--time={text}").works[0].hours for text in ("0", "UNLIMITED", "infinite")} == {None}


def test_arrays():
    arrays = {
        "7": (1, 0),
        "0-99": (100, 0),
        "1-9:2": (5, 0),
        "0-99:2%10": (50, 10),
        "1,3,5-7,6": (5, 0),
        "[1-4]%2": (4, 2),
    }
    assert {text: ((work := sbatch(f"--array={text}").works[0]).count, work.at_once) for text in arrays} == arrays


def test_the_other_directives():
    [work] = sbatch("-A ocr", "--part=a,b", "--no-requeue", "-q high", "--exclusive", "-M hpc", "--mem=4G").works
    assert (work.account, work.partitions, work.qos, work.cluster) == ("ocr", ("a", "b"), "high", "hpc")
    assert work.whole_nodes and not work.requeueable
    assert not sbatch("--exclusive=user").works[0].whole_nodes


def test_each_component_of_a_heterogeneous_job():
    works = sbatch("-t 60 -A ocr -G a100:2", "hetjob", "-n 4", "hetjob", "-G v100:1").works
    assert [(work.model, work.gpus, work.hours, work.account) for work in works] == [
        ("a100", 2, 1, "ocr"),
        ("v100", 1, 1, "ocr"),
    ]


def test_what_is_not_used_is_named():
    lines = ["#!/bin/sh", "#SBATCH -G 2 -C a100", "##SBATCH -G 3", " #SBATCH -G 4", "", "cd work", "#SBATCH -G 5"]
    script = read_sbatch("\r\n".join(lines))
    assert script.works[0].gpus == 2
    assert script.notes == [
        'Line 2: the quote takes no account of "-C a100".',
        "Line 4 is not used: it does not begin with #SBATCH.",
        "Line 7 is not used: it follows the first command, so sbatch ignores it.",
        "The script has Windows line ends, which sbatch refuses. Convert it with dos2unix.",
    ]


@pytest.mark.parametrize(
    "directive", ["--time=2h", "--array=9-1", "--array=1-9:0", "--nodes=$N", "--gpus=${GPUS}", "--gres=mps:50", "-J 'a"]
)
def test_a_value_that_is_not_understood_is_refused(directive):
    with pytest.raises(Refused, match="The script"):
        sbatch(directive)


FLAGS = ["-t", "-a", "-N", "-n", "-G", "--gres"]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(FLAGS), st.text("0129-:,%gpu[$", max_size=8))))
def test_no_directive_gives_another_kind_of_error(pairs):
    with contextlib.suppress(Refused):
        assert sbatch(*map(" ".join, pairs)).works


def template(gpus=2, resource="nvidia.com/gpu", **spec):
    return {"spec": {"containers": [{"name": "main", "resources": {"limits": {resource: gpus}}}], **spec}}


def item(kind, version, **spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "train", "namespace": "ocr"}, "spec": spec}


def job(pod=None, **spec):
    return item("Job", "batch/v1", template=pod or template(), **spec)


def manifest(*items):
    return read_manifest(yaml.safe_dump_all(items))


REPLICAS = {"Master": {"template": template(1)}, "Worker": {"replicas": 3, "template": template(4)}}
MANIFESTS = {  # the object; GPUs and hours of each job, how many jobs, and how many at once
    "pod": (item("Pod", "v1", **template("4", activeDeadlineSeconds=7200)["spec"]), (4, 2, 1, 1)),
    "gang": (job(parallelism=4, completions=4, activeDeadlineSeconds=3600), (8, 1, 1, 1)),
    "sweep": (job(template(activeDeadlineSeconds=1800), parallelism=4, completions=100), (2, 0.5, 100, 4)),
    "sweep with no limit": (job(completions=10), (2, None, 10, 1)),
    "sweep that its deadline ends": (job(parallelism=4, completions=100, activeDeadlineSeconds=3600), (8, 1, 1, 1)),
    "pytorch": (
        item("PyTorchJob", "kubeflow.org/v1", pytorchReplicaSpecs=REPLICAS, runPolicy={"activeDeadlineSeconds": 3600}),
        (13, 1, 1, 1),
    ),
    "jobset": (
        item(
            "JobSet",
            "jobset.x-k8s.io/v1alpha2",
            replicatedJobs=[{"name": "w", "replicas": 3, "template": job(parallelism=2)}],
        ),
        (12, None, 1, 1),
    ),
    "leader and workers": (
        item(
            "LeaderWorkerSet",
            "leaderworkerset.x-k8s.io/v1",
            replicas=3,
            leaderWorkerTemplate={"size": 4, "workerTemplate": template()},
        ),
        (8, None, 3, 3),
    ),
}


@pytest.mark.parametrize(("given_item", "expected"), MANIFESTS.values(), ids=list(MANIFESTS))
def test_manifests(given_item, expected):
    [work] = manifest(given_item).works
    assert (work.gpus, work.hours, work.count, work.at_once, work.account) == (*expected, "ocr")
    assert work.requeueable == (given_item["kind"] != "Pod")
    assert read_manifest(json.dumps({"kind": "List", "items": [given_item]})).works == [work]


def test_an_escape_gives_no_text_that_a_page_or_a_query_would_refuse():
    [work] = manifest(job() | {"metadata": {"name": "a\ud800", "namespace": "b\0"}}).works
    assert (work.name, work.account) == ("Job a?", "b")


def test_like_jobs_are_one_sweep():
    [work] = manifest(*[job()] * 30).works
    assert (work.name, work.count, work.at_once) == ("Job train and 29 more", 30, 30)


def test_models_and_slices_come_from_selectors_and_resources():
    term = {"matchExpressions": [{"key": "nvidia.com/gpu.product", "operator": "In", "values": ["A100", "H100"]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    script = manifest(
        job(template(affinity=affinity)),
        job(template(1, "nvidia.com/mig-3g.20gb", nodeSelector={"gpufolio/model": "A100", "disk": "ssd"})),
    )
    assert [work.model for work in script.works] == ["A100|H100", "A100 3g.20gb"]
    assert script.notes == ["Job train also selects nodes by disk, which may rule some options out."]


def test_documents_that_are_not_understood_are_named():
    script = manifest(
        item("ConfigMap", "v1"),
        item("Job", "batch.volcano.sh/v1alpha1"),
        item("TrainJob", "trainer.kubeflow.org/v1alpha1"),
        job(template("many")),
        item("Job", "batch/v1"),
        job(),
    )
    assert len(script.works) == 1
    assert [note.partition(", as ")[2] for note in script.notes] == [
        "gpufolio does not read that kind.",
        "its pods are described elsewhere.",
        "one of its fields has a value that Kubernetes would refuse.",
        "it lacks the field 'template'.",
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("kind: Job\nspec: [1\n", "line 3"),
        ("kind: Pod\n---\n- 1", "Document 2"),
        ("kind: Pod\nspec: &a [*a]", "100,000"),
        ("kind: Pod\nspec: !!bool x", "Correct its YAML"),
    ],
)
def test_a_broken_manifest_is_refused(text, said):
    with pytest.raises(Refused, match=said):
        read_manifest(text)
