"""Generated output of sacct: a year of jobs from 600 users in 200 accounts, on 400 nodes."""

import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count, islice
from pathlib import Path

SHAPES = ("plain", "varied", "steps")
_YEAR_S = 365 * 86_400
_FIRST = datetime.fromisoformat("2025-01-01")
_STEPS = ("batch", "extern")


def write_export(path: Path, rows: int, shape: str = "plain") -> None:
    lines = _plain(rows) if shape == "plain" else _varied(rows, _STEPS if shape == "steps" else ())
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in islice(lines, rows + 1))


def _time(at_s: int) -> str:
    return (_FIRST + timedelta(seconds=at_s)).isoformat()


def _plain(rows: int) -> Iterator[str]:
    """Few columns, and each row a GPU job that ran: the least for pandas to do, and the most to store."""
    draw = random.Random(0)
    yield "JobID|User|Account|Partition|State|Submit|Start|End|AllocTRES|NodeList|JobName"
    for number in range(rows):
        user, gpus = int(600 * draw.random() ** 2), draw.choice((1, 1, 2, 4, 8))
        submit_s = number * _YEAR_S // rows
        start_s = submit_s + draw.randrange(3_600)
        end_s = start_s + int(draw.lognormvariate(8, 1.5)) % 500_000
        times = "|".join(map(_time, (submit_s, start_s, end_s)))
        tres = f"cpu={8 * gpus},gres/gpu={gpus},gres/gpu:{'h100' if user % 3 else 'a100'}={gpus},node=1"
        node = f"n{draw.randrange(400):03}"
        yield f"{number + 1}|u{user}|a{user % 200}|gpu|COMPLETED|{times}|{tres}|{node}|train-{number}"


def _varied(rows: int, steps: tuple[str, ...]) -> Iterator[str]:
    """The manual's columns, with arrays, requeues, jobs that never ran, node ranges and many kinds of TRES."""
    draw, jobs = random.Random(0), rows // (1 + len(steps))
    yield "JobID|Account|User|State|Submit|Start|End|ElapsedRaw|Suspended|Partition|NodeList|ReqTRES|AllocTRES|JobName"
    for number in count():
        user, submit_s = int(600 * draw.random() ** 2), number * _YEAR_S // jobs
        job_id = f"{number - number % 10}_{number % 10}" if number % 50 < 10 else str(number)
        nodes, first = draw.choice((2, 4, 8, 16)) if draw.random() < 0.1 else 1, draw.randrange(384)
        hosts = f"n[{first:03}-{first + nodes - 1:03}]" if nodes > 1 else f"n{first:03}"
        gpus, cpus = 8 * nodes if nodes > 1 else draw.choice((1, 1, 2, 4, 8)), draw.randint(1, 32) * nodes
        typed = f"gres/gpu:{'h100' if user % 3 else 'a100'}={gpus}," if user % 2 else ""
        tres = f"billing={cpus},cpu={cpus},{typed}gres/gpu={gpus},mem={4 * draw.randint(1, 64)}G,node={nodes}"
        owner, name, fate = f"a{user % 200}|u{user}", f"train-{number}", draw.random()
        if fate < 0.08:
            times = f"{_time(submit_s)}|None|{_time(submit_s + 60)}|0|00:00:00"
            yield f"{job_id}|{owner}|CANCELLED by {1000 + user}|{times}|gpu|None assigned|{tres}||{name}"
            continue
        last_state = draw.choice(("COMPLETED", "COMPLETED", "COMPLETED", "FAILED", "TIMEOUT"))
        for state in ("REQUEUED", last_state) if fate < 0.1 else (last_state,):
            start_s, length_s = submit_s + draw.randrange(3_600), int(draw.lognormvariate(8, 1.5)) % 500_000
            times = f"{_time(submit_s)}|{_time(start_s)}|{_time(start_s + length_s)}|{length_s}|00:00:00"
            yield f"{job_id}|{owner}|{state}|{times}|gpu|{hosts}|{tres}|{tres}|{name}"
            for step in steps:
                yield f"{job_id}.{step}|a{user % 200}||{state}|{times}||{hosts}||{tres}|{step}"
            submit_s = start_s + length_s
