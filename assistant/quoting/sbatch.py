"""Reads the work in an sbatch script's directives, as sbatch does."""

import argparse
import re
import shlex
from math import ceil
from typing import NoReturn

from assistant.quoting.work import Script, Work
from common.errors import Refused
from engine.units import MINUTE_S
from scheduler_bridge.backends.slurm.declarations import declared_by
from scheduler_bridge.backends.slurm.facts import listed, waiting_tasks
from scheduler_bridge.gres import Resource, parse_gres
from scheduler_bridge.job_values import slurm_duration_s
from scheduler_bridge.state.offers import SHARD
from tabular.faults import quoted

_USED = (
    "-A/--account", "-a/--array", "-M/--clusters/--cluster", "--comment", "-G/--gpus", "--gpus-per-node",
    "--gpus-per-socket", "--gpus-per-task", "--gres", "-J/--job-name", "-N/--nodes", "-n/--ntasks", "--ntasks-per-gpu",
    "--ntasks-per-node/--tasks-per-node", "-p/--partition", "-q/--qos", "--sockets-per-node", "-t/--time",
    "--tres-per-task",
)  # fmt: skip
# These change neither what a job is charged nor which GPUs it may get. Any option that is in neither list is named.
_HARMLESS = (
    "-c/--cpus-per-task", "--cpus-per-gpu", "-D/--chdir", "-e/--error", "--export", "--gpu-bind", "--gres-flags",
    "--hint", "-i/--input", "-m/--distribution", "--mail-type", "--mail-user", "--mem", "--mem-per-cpu",
    "--mem-per-gpu", "--ntasks-per-core", "--open-mode", "-o/--output", "--signal", "--threads-per-core", "--tmp",
    "--wait-all-nodes", "--wckey",
)  # fmt: skip
MOST_WORDS = 1_000  # In all the directives.
MOST_DISTINCT = 50_000  # A larger array is taken to name no task twice.
_TASKS = r"\d{1,9}(?:-\d{1,9}(?::[1-9]\d{0,8})?)?"
_ARRAY = re.compile(rf"{_TASKS}(?:,{_TASKS})*(?:%\d{{1,9}})?", re.ASCII)


class _Parser(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False)
        for names in (*_USED, *_HARMLESS):
            self.add_argument(*names.split("/"))
        self.add_argument("--exclusive", nargs="?", const="")
        self.add_argument("--requeue", action=argparse.BooleanOptionalAction, default=True)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message[:200]}.")


def read_sbatch(text: str) -> Script:
    script, parser = Script(), _Parser()
    components = [parser.parse_args([])]  # A heterogeneous job has several.
    has_commands, word_count = False, 0
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if not line.lstrip().startswith("#"):
            has_commands |= bool(line.strip())
        elif re.match(r"\s*#(SBATCH|PBS|BSUB)\b", line):
            if has_commands or not line.startswith("#SBATCH"):
                why = (
                    "follows the first command, so sbatch ignores it" if has_commands else "does not begin with #SBATCH"
                )
                script.notes.append(f"Line {number} is not used: it {why}.")
                continue
            try:
                words = shlex.split(line.removeprefix("#SBATCH"), comments=True)
                if (word_count := word_count + len(words) + 1) > MOST_WORDS:
                    raise ValueError(f"the directives have over {MOST_WORDS:,} words.")
                if words[:1] in (["hetjob"], ["packjob"]):
                    components.append(parser.parse_args([]))
                elif unknown := parser.parse_known_args(words, components[-1])[1]:
                    script.notes.append(f"Line {number}: the quote takes no account of {quoted(' '.join(unknown))}.")
            except ValueError as error:
                raise Refused(f"The script, line {number}: {error}", field="script") from None
    if "\r" in text:
        script.notes.append("The script has Windows line ends, which sbatch refuses. Convert it with dos2unix.")
    for options in components:
        for name in ("account", "time", "qos", "clusters", "job_name"):  # The later components inherit these.
            setattr(options, name, getattr(options, name) or getattr(components[0], name))
        try:
            script.works += _works(options, script.notes)
        except ValueError as error:
            raise Refused(f"The script: {error}", field="script") from None
    if len(script.works) > 1:
        script.works = [work for work in script.works if work.gpus]
    return script


def _works(options: argparse.Namespace, notes: list[str]) -> list[Work]:
    """One for each type of GPU that it names."""
    nodes = _nodes(options, notes)
    count, at_once = _array(options.array)
    return [
        Work(
            name=(options.job_name or "")[:100],
            gpus=gpus,
            model=gpu_type,
            hours=_hours(options.time),
            has_default_limit=options.time is None,
            count=count,
            at_once=at_once,
            nodes=nodes,
            whole_nodes=options.exclusive == "",
            account=options.account or "",
            cluster="" if options.clusters == "all" else options.clusters or "",
            scheduler="slurm",
            partitions=listed(options.partition or ""),
            qos=options.qos or "",
            job_class=declared_by(options.comment or "").job_class,
            requeueable=options.requeue,
        )
        for gpu_type, gpus in _gpus(options, nodes, notes) or [("", None)]
    ]


def _gpus(options: argparse.Namespace, nodes: int, notes: list[str]) -> list[tuple[str, int | None]]:
    """Each type, with how many the whole job gets."""
    tasks = _number(options, "ntasks") or max(1, nodes) * (_number(options, "ntasks_per_node") or 1)
    per_task = _typed(options.gpus_per_task) or parse_gres(options.tres_per_task or "")
    per_node = _typed(options.gpus_per_node) or parse_gres(options.gres or "")
    if asked := _typed(options.gpus):
        times = 1
    elif per_task:
        asked, times = per_task, tasks
    elif per_node:
        asked, times = per_node, max(1, nodes)
        if not nodes and tasks > 1:
            notes.append(
                "It sets no --nodes, so it is quoted on one. Each further node that Slurm gives it costs as much."
            )
    elif asked := _typed(options.gpus_per_socket):
        if not (sockets := _number(options, "sockets_per_node")):
            raise ValueError("--gpus-per-socket needs --sockets-per-node.")
        times = sockets * max(1, nodes)
    elif tasks_per_gpu := _number(options, "ntasks_per_gpu"):
        return [("", ceil(tasks / tasks_per_gpu))]
    if any("$" in each.type for each in asked):
        raise ValueError("sbatch expands no variable in a directive. Write the number of GPUs out.")
    if any(each.kind == "mps" for each in asked):
        raise ValueError("a share of MPS cannot be quoted. Give it as a part of a card, as in --gpus 0.5.")
    only_type = per_node[0].type if len(per_node) == 1 else ""
    return [
        (f"{each.type} {SHARD}".strip() if each.kind == SHARD else each.type or only_type, each.amount * times)
        for each in asked
        if each.amount
    ]


def _typed(text: str | None) -> list[Resource]:
    """As in `a100:2,v100:1`, or `2`."""
    return parse_gres(",".join(f"gpu:{entry}" for entry in listed(text or "")))


def _number(options: argparse.Namespace, name: str) -> int:
    text = getattr(options, name) or "0"
    if not re.fullmatch(r"\d{1,9}", text, re.ASCII):
        raise ValueError(f"--{name.replace('_', '-')} is {quoted(text)}, which is not a whole number.")
    return int(text)


def _nodes(options: argparse.Namespace, notes: list[str]) -> int:
    """Zero where the script leaves it to Slurm."""
    tasks, tasks_per_node = _number(options, "ntasks"), _number(options, "ntasks_per_node")
    needed = ceil(tasks / tasks_per_node) if tasks_per_node else 0
    if options.nodes is None:
        return needed
    match = re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", options.nodes, re.ASCII)
    if not match or not 0 < int(match[1]) <= int(match[2] or match[1]):
        raise ValueError(f"--nodes is {quoted(options.nodes)}. Write it as in 2 or 2-4.")
    least, most = int(match[1]), int(match[2] or match[1])
    most = min(most, tasks or most)  # Slurm gives no job more nodes than it has tasks.
    if least < most:
        notes.append(f"It may get from {least:,} to {most:,} nodes, and is quoted on {most:,}.")
    return most


def _hours(text: str | None) -> float | None:
    """Slurm rounds a limit up to whole minutes."""
    seconds = slurm_duration_s(text, MINUTE_S) if text and text != "-1" else None
    return ceil(seconds / MINUTE_S) / 60 if seconds else None


def _array(text: str | None) -> tuple[int, int]:
    """How many tasks, and how many at once."""
    if text is None:
        return 1, 0
    indexes = text.replace("[", "").replace("]", "")
    ranges, at_once = (
        waiting_tasks(indexes if "%" in indexes else f"{indexes}%0") if _ARRAY.fullmatch(indexes) else ((), 0)
    )
    if not (ranges and all(ranges)):
        raise ValueError(f"--array is {quoted(text)}. Write it as in 0-99, 1,3,5 or 0-99:2%10.")
    count = sum(map(len, ranges))
    return len(set().union(*ranges)) if count <= MOST_DISTINCT else count, at_once
