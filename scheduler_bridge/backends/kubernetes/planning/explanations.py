"""Says on each gated pod, and on its Job, why it waits."""

import re
import textwrap
from collections.abc import Iterator

from common import clock
from engine.decision import Decision
from engine.units import MINUTE_S
from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.kubernetes import names
from scheduler_bridge.backends.kubernetes.kinds import Kind
from scheduler_bridge.backends.kubernetes.reading.whole import Details
from scheduler_bridge.state.reason_wording import reason_text

PODS_TOLD = 16  # Of one job.
WIDTH = 100  # `kubectl describe` cuts a longer line short.
REFRESH_S = 15 * MINUTE_S  # Figures change all the time, so new ones alone are written no oftener than this.


def explanations(details: Details, decision: Decision) -> Iterator[Change]:
    """First in line first."""
    now_s = details.site.at_s
    recent = tuple(_stamp(at_s) for at_s in range(now_s, now_s - REFRESH_S, -MINUTE_S))
    for waiting in decision.queue:
        waiter = details.waiters.get(waiting.job_id)
        pods = [pod for pod in waiter.pods if pod.is_gated][:PODS_TOLD] if waiter else []
        if not waiter or not pods:
            continue
        words = [f"{waiter.obstacle}." if waiter.obstacle else reason_text(waiting.reasons[0])]
        if waiting.expected_start_s and "expected_start_s" not in waiting.reasons[0].facts:
            words.append(f"It should start by {_time(waiting.expected_start_s)}.")
        text = " ".join([*words, *dict.fromkeys(waiter.pods[0].notes)])
        if all(_will_do(pod.annotations.get(names.WAITING, ""), text, recent) for pod in pods):
            continue
        job = waiter.workload.annotated
        yield Change(
            kind=Kind.EXPLAIN,
            text=f"Say why job {waiting.job_id} waits",
            reason=text,
            job_id=waiting.job_id,
            data={
                "annotations": {
                    names.WAITING: textwrap.fill(
                        text + _stamp(now_s), WIDTH, break_on_hyphens=False, break_long_words=False
                    )
                },
                "objects": [[each.path, each.uid] for each in (*pods, *([job] if job else ()))],
            },
        )


def _will_do(shown: str, text: str, recent: tuple[str, ...]) -> bool:
    shown, text = " ".join(shown.split()), " ".join(text.split())
    said = shown.rpartition(" (As of ")[0]
    return said == text or (shown.endswith(recent) and _without_figures(said) == _without_figures(text))


def _without_figures(text: str) -> str:
    return re.sub(r"[\d,.]+", "", text)


def _stamp(at_s: int) -> str:
    return f" (As of {_time(at_s)}.)"


def _time(at_s: int) -> str:
    return f"{clock.moment(at_s):%Y-%m-%d %H:%M %Z}"
