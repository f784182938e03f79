"""Jobs in the parsable output of Slurm's sacct."""

import re
from functools import cache

import pandas as pd

from importing.run_times import states_by_times
from importing.sacct_runs import reconcile
from scheduler_bridge import gres, hostlist, job_values
from scheduler_bridge.job_values import slurm_duration_s
from scheduler_bridge.records import Holding
from tabular import limits
from tabular.cells import is_unset, label, required_label
from tabular.columns import NAME, Block, Column, blocks
from tabular.faults import quoted
from tabular.layout import Layout, key
from tabular.table import Table

MAX_ARRAY_TASKS = 100_000  # From folded rows, in one file.

_FIELDS = {
    "JobID": "job_id", "Account": "account", "User": "user", "JobName": "name", "Partition": "partition",
    "Submit": "submit_s", "Start": "start_s", "End": "end_s", "Suspended": "suspended_s", "State": "state",
    "TimelimitRaw": "time_limit_s", "NodeList": "nodes",
}  # fmt: skip
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[.,'\s]\d{3})+")
_HOST_TRES = re.compile(r"(?:^|,)(?:billing|cpu|energy|mem|node)=[^,]*")
_TIME = r"\d[-\d:T/. +Z]{7,}|Unknown|None|0|"
LAYOUT = Layout(
    columns={
        "JobID": ("JobIDRaw", "job"),
        "AllocTRES": ("AllocGRES",),
        "ReqTRES": ("ReqGRES",),
        "Account": (),
        "Submit": (),
        "Start": (),
        "End": (),
        "State": (),
        "ElapsedRaw": ("Elapsed",),
        "Suspended": (),
        "User": ("UID",),
        "JobName": (),
        "NodeList": (),
        "Partition": (),
        "TimelimitRaw": ("Timelimit",),
        "Cluster": (),
    },
    required=(("JobID",), ("Account",), ("AllocTRES", "ReqTRES"), ("Start",), ("End", "ElapsedRaw")),
    advice="Export the jobs with `sacct -a -X -D --json -S START -E END`, or with the manual's sacct -P command.",
    times=("Submit", "Start", "End"),
    free_text=("JobName", "Comment", "Constraints", "SubmitLine", "WorkDir", "AdminComment", "SystemComment", "Extra"),
    shapes={
        "JobID": r"\d+([_+.].*)?",
        "State": r"[A-Z_]+( by \d+)?\+?",
        "ElapsedRaw": r"[-\d:]+|INVALID",
        **dict.fromkeys(("Submit", "Start", "End"), _TIME),
    },
)


def read(table: Table) -> pd.DataFrame:
    tres, columns = _tres_column(table), _columns(table)
    found, listed = [], 0
    for block in blocks(table):
        # A step repeats its job's GPUs.
        texts = block.texts = block.texts[~block.texts["JobID"].str.fullmatch(r"[^[]*\.[^[]*")]
        listed += len(texts)
        allocated = texts["AllocTRES"].str.strip() != ""
        texts["ReqTRES"] = texts["ReqTRES"].mask(allocated, "")
        gpus = block.read({"AllocTRES": tres, "ReqTRES": tres})
        gpus = block.keep(gpus, gpus["AllocTRES"].astype(bool) | gpus["ReqTRES"].astype(bool))
        found.append(_jobs(block, block.read(columns).join(gpus)))
    jobs = pd.concat(found)
    _refuse_several_clusters(table, jobs.pop("Cluster"))
    if table.delimiter == "|" and not set(table.header.keys).isdisjoint(map(key, LAYOUT.free_text)):
        _refuse_contradictions(table, jobs)
        table.source.warn(
            "has users' own text between plain bars, so a user could have forged a row. Use the manual's export."
        )
    _warn_of_gaps(table, listed, len(jobs))
    return _unfold_arrays(table, jobs).reset_index(drop=True)


def _jobs(block: Block, values: pd.DataFrame) -> pd.DataFrame:
    jobs = values.rename(columns=_FIELDS)
    elapsed_s, held, asked = jobs.pop("ElapsedRaw"), jobs.pop("AllocTRES"), jobs.pop("ReqTRES")
    allocated = held.astype(bool)
    jobs["holdings"] = held.where(allocated, asked)
    jobs["submit_s"] = jobs.submit_s.fillna(jobs.start_s)
    jobs["suspended_s"] = jobs.suspended_s.fillna(0)
    by_times = states_by_times(jobs.start_s, jobs.end_s if block.table.has("End") else jobs.start_s)
    jobs["state"] = jobs.state.fillna(by_times)
    # Any user can choose such a name, so it must not stop the accounting.
    block.note(jobs.name.str.len() > limits.NAME_CHARS, "job", f"the name was cut to {limits.NAME_CHARS} characters.")
    jobs["name"] = jobs.name.str[: limits.NAME_CHARS]
    reconcile(block, jobs, elapsed_s, allocated | (not block.table.has("AllocTRES")))
    block.note(jobs.submit_s.isna(), "job", "skipped for having neither a Submit nor a Start.")
    # A job that is resized as it starts leaves a row of no length, with the same Start as its next.
    void = block.texts["State"].isin(["RESIZING", "RS"]) & (jobs.start_s == jobs.end_s)
    return block.without_refused(block.keep(jobs, jobs.submit_s.notna() & ~void))


def _unfold_arrays(table: Table, jobs: pd.DataFrame) -> pd.DataFrame:
    """Give a row to each task that one such as `900_[4-10%2]` folds together."""
    folded = jobs.job_id[jobs.job_id.str.contains("[", regex=False)]
    if folded.empty:
        return jobs
    copies, task_ids = pd.Series(1, jobs.index), list[str]()
    for row, job_id in zip(folded.index, folded, strict=True):
        try:
            tasks = hostlist.expand(re.sub(r"%\d+", "", job_id), MAX_ARRAY_TASKS - len(task_ids))
        except ValueError:
            table.note(row, "job array", "too long to unfold, and counted as one job. Export with sacct --array.")
            tasks = [job_id[: limits.ID_CHARS]]
        copies[row] = len(tasks)
        task_ids += tasks
    jobs = jobs.loc[jobs.index.repeat(copies)]
    jobs.loc[jobs.index.isin(folded.index), "job_id"] = task_ids
    return jobs


def _refuse_several_clusters(table: Table, clusters: pd.Series) -> None:
    """Their jobs' ids would clash, and all would count against one cluster's nodes."""
    if len(names := sorted(set(clusters.dropna()) - {""})) > 1:
        listed = ", ".join(map(quoted, names[:10]))
        table.fault(None, None, f"holds jobs of several clusters: {listed}. Export each with sacct -M NAME.")


def _refuse_contradictions(table: Table, jobs: pd.DataFrame) -> None:
    """A name with a line break can pose as a row. Slurm records a run once, so one that differs from it is not real."""
    run = ["job_id", "start_s"]
    repeated = jobs[jobs.start_s.notna() & jobs.duplicated(run, keep=False)]
    first = repeated.groupby(run)[["account", "user", "holdings", "end_s"]].transform("first")
    stated = repeated[first.columns]
    for row in repeated.index[((stated != first) & stated.notna()).any(axis="columns")]:
        message = (
            f"an earlier row gives this run of job {quoted(jobs.job_id[row])} another account, user, end or cards. "
            "A job's name may have forged one of the two. Export again with the manual's command, or with no JobName."
        )
        table.fault(row, None, message)


def _warn_of_gaps(table: Table, jobs: int, gpu_jobs: int) -> None:
    warn = table.source.warn
    if jobs and not gpu_jobs:
        warn(
            f"no job has a GPU ({jobs:,} read). If some did, Slurm is not tracking GPUs: "
            "add gres/gpu to AccountingStorageTRES in slurm.conf."
        )
    elif jobs > gpu_jobs:
        warn(f"{jobs - gpu_jobs:,} of {jobs:,} jobs show no GPU, and were skipped.")
    if not table.has("AllocTRES"):
        warn("has no column AllocTRES, so jobs are charged for what they asked for.")
    if not table.has("Submit"):
        warn("has no column Submit, so each job's Start stands in for it.")


def _tres_column(table: Table) -> Column:
    @cache
    def holdings(text: str) -> tuple[Holding, ...]:
        if is_unset(text):
            return ()
        old_style = "=" not in text and not {"allocgres", "reqgres"}.isdisjoint(table.header.keys)
        resources = gres.parse_gres(text) if old_style else gres.parse_tres(text)
        if any(resource.kind == "mps" for resource in resources):
            table.source.warn(f"gres/mps was counted at {gres.MPS_PER_CARD} to a card.")
        return gres.holdings(resources)

    @cache
    def holdings_in(text: str) -> tuple[Holding, ...]:
        """Rows differ mostly in CPUs and memory, so dropping those first leaves few to parse."""
        rest = _HOST_TRES.sub("", text)
        return holdings(rest if "=" in rest or not rest else text)

    return Column(holdings_in)


def _columns(table: Table) -> dict[str, Column]:
    return {
        "JobID": Column(_job_id, "str", as_is=r"[\d_+]{1,40}"),
        "JobName": NAME,
        **dict.fromkeys(("Account", "User", "Partition", "Cluster"), Column(label, "str")),
        **dict.fromkeys(LAYOUT.times, Column(table.times.read, "float64")),
        **dict.fromkeys(
            ("ElapsedRaw", "Suspended"), Column(lambda text: slurm_duration_s(_ungrouped(text)), "float64")
        ),
        "TimelimitRaw": Column(lambda text: job_values.time_limit_s(_ungrouped(text)), "float64"),
        "State": Column(job_values.state),
        "NodeList": Column(cache(job_values.nodes)),
    }


def _job_id(text: str) -> str:
    return required_label(_ungrouped(text), limits.LINE_CHARS if "_[" in text else limits.ID_CHARS)


def _ungrouped(text: str) -> str:
    """sacct prints whole numbers, so a mark before three digits is a spreadsheet's grouping of thousands."""
    return re.sub(r"\D", "", text) if not text.isdecimal() and _GROUPED.fullmatch(text.strip()) else text
