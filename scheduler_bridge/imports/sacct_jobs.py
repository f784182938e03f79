"""Jobs in the parsable output of Slurm's sacct."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from engine.units import MINUTE_S
from scheduler_bridge import gres, hostlist
from scheduler_bridge.imports import job_values
from scheduler_bridge.imports.sacct_runs import reconcile
from scheduler_bridge.records import Holding, JobRecord, JobState
from tabular import limits
from tabular.cells import free_text, is_unset, label, remembered, required_label
from tabular.faults import quoted
from tabular.layout import Layout
from tabular.table import Parser, Row, Table, Values

MAX_ARRAY_TASKS = 100_000  # From folded rows, in one file.

_UNFINISHED = (JobState.RUNNING, JobState.WAITING)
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
    advice="Export the jobs with `sacct -a -X -D -P -S START -E END -o "
    "JobID,Account,User,State,Submit,Start,End,ElapsedRaw,Suspended,Partition,NodeList,ReqTRES,AllocTRES,JobName`.",
    times=("Submit", "Start", "End"),
    free_text=("JobName", "Comment", "Constraints", "SubmitLine", "WorkDir", "AdminComment", "SystemComment", "Extra"),
    shapes={
        "JobID": r"\d+([_+.].*)?",
        "State": r"[A-Z_]+( by \d+)?\+?",
        "ElapsedRaw": r"[-\d:]+|INVALID",
        **dict.fromkeys(("Submit", "Start", "End"), _TIME),
    },
)


def records(table: Table, *, replay: bool) -> Iterator[JobRecord]:
    parsers = _parsers(table)
    jobs = gpu_jobs = tasks = 0
    clusters = set()
    for block in table.blocks():
        block = [row for row in block if "." not in row[1][0] or "[" in row[1][0]]  # A step repeats its job's GPUs.
        jobs += len(block)
        block = _with_gpus(block, parsers["AllocTRES"])
        gpu_jobs += len(block)
        for rows, values in table.parse_columns(parsers, block):
            clusters.update(values.pop("Cluster"))
            for row, record in _row_records(table, rows, values):
                if replay and record.start_s and (until_s := record.end_s or record.seen_until_s):
                    record.duration_s = until_s - record.start_s - record.suspended_s
                if "[" in record.job_id:
                    for task_id in _task_ids(table, row, record.job_id, MAX_ARRAY_TASKS - tasks):
                        tasks += 1
                        yield replace(record, job_id=task_id)
                else:
                    yield record
    _warn_of_gaps(table, jobs, gpu_jobs, clusters)


def _with_gpus(block: list[Row], held_by: Parser) -> list[Row]:
    kept = []
    for row in block:
        try:
            if held_by(row[1][1].strip() or row[1][2]):
                kept.append(row)
        except ValueError:
            kept.append(row)  # Parsing the row reports it.
    return kept


def _row_records(table: Table, rows: list[Row], values: Values) -> Iterator[tuple[int, JobRecord]]:
    for (
        (row, cells), job_id, held, asked, account, submit_s, start_s, end_s, state, elapsed_s, suspended_s, user, name,
        nodes, partition, time_limit_s,
    ) in zip(rows, *values.values(), strict=True):  # fmt: skip
        if not (submit_s or start_s):
            table.note(row, "job", "skipped for having neither a Submit nor a Start.")
            continue
        if len(name) > limits.NAME_CHARS:  # Any user can choose such a name, so it must not stop the accounting.
            table.note(row, "job", f"the name was cut to {limits.NAME_CHARS} characters.")
            name = name[: limits.NAME_CHARS]
        # By position, which takes half the time of keywords.
        record = JobRecord(
            job_id,
            account,
            held or asked,
            int(submit_s or start_s),
            state or job_values.state_by_times(start_s, end_s if table.has("End") else start_s),
            start_s,
            end_s,
        )
        record.suspended_s, record.user, record.name = suspended_s or 0, user, name
        record.nodes, record.partition, record.time_limit_s = nodes, partition, time_limit_s
        # Nearly every row is a finished run whose figures agree.
        ended = held and state not in _UNFINISHED and type(start_s) is int and type(end_s) is int
        if not ended or suspended_s or end_s < start_s or elapsed_s not in (end_s - start_s, None):
            try:
                reconcile(table, row, record, elapsed_s, allocated=bool(held) or not table.has("AllocTRES"))
            except ValueError as error:
                table.fault(row, "End", f"{quoted(cells[6])} {error}")
                continue
        yield row, record


def _task_ids(table: Table, row: int, job_id: str, limit: int) -> list[str]:
    """The tasks that a row such as `900_[4-10%2]` folds together."""
    try:
        return hostlist.expand(re.sub(r"%\d+", "", job_id), limit)
    except ValueError:
        table.note(row, "job array", "too long to unfold, and counted as one job. Export with sacct --array.")
        return [job_id[: limits.ID_CHARS]]


def _warn_of_gaps(table: Table, jobs: int, gpu_jobs: int, clusters: set[str]) -> None:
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
    if "jobidraw" in table.header.keys and "jobid" not in table.header.keys:
        warn(
            "names jobs by JobIDRaw, which for array tasks is not their JobID. A task that is also read by its JobID, "
            "from another export or a connected cluster, is charged twice."
        )
    if len(clusters) > 1:
        warn(f"holds jobs of {len(clusters)} clusters, which all go to one. Export each with sacct -M NAME.")


def _parsers(table: Table) -> dict[str, Parser]:
    def holdings(text: str) -> tuple[Holding, ...]:
        if is_unset(text):
            return ()
        old_style = "=" not in text and not {"allocgres", "reqgres"}.isdisjoint(table.header.keys)
        resources = gres.parse_gres(text) if old_style else gres.parse_tres(text)
        return holdings_of(tuple(resources))

    @lru_cache(maxsize=10_000)  # Texts differ mostly in CPUs and memory.
    def holdings_of(resources: tuple[gres.Resource, ...]) -> tuple[Holding, ...]:
        if any(resource.kind == "mps" for resource in resources):
            table.source.warn(f"gres/mps was counted at {gres.MPS_PER_CARD} to a card.")
        return gres.holdings(resources)

    def time_limit_s(text: str) -> int | None:
        try:
            return job_values.slurm_duration_s(text, MINUTE_S)
        except ValueError:
            return None  # It changes no charge, and users can set it to centuries.

    def length_s(text: str) -> int | None:
        # sacct prints whole seconds, so a point groups thousands.
        if "." in text and re.fullmatch(r"\s*\d+\.\d{3}\s*", text):
            raise ValueError(f"{quoted(text)} is not a length of time. Write seconds as plain digits.")
        return job_values.slurm_duration_s(text)

    repeating: dict[str, Parser] = {
        **dict.fromkeys(("AllocTRES", "ReqTRES"), holdings),
        **dict.fromkeys(("Account", "User", "Partition", "Cluster"), label),
        **dict.fromkeys(("ElapsedRaw", "Suspended"), length_s),
        "State": job_values.state,
        "NodeList": job_values.nodes,
        "TimelimitRaw": time_limit_s,
    }
    parsers: dict[str, Parser] = {column: remembered(parser) for column, parser in repeating.items()}
    return parsers | dict.fromkeys(LAYOUT.times, table.times.read) | {"JobID": _job_id, "JobName": free_text}


def _job_id(text: str) -> str:
    if text.isdecimal() and len(text) <= limits.ID_CHARS:
        return text
    return required_label(text, limits.LINE_CHARS if "_[" in text else limits.ID_CHARS)
