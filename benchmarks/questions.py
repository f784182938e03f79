"""Scores the assistant on questions.json, which another model wrote without sight of the rules. Needs ../shared.

python -m benchmarks.questions [--all]

An answer is right if it has the right topic and subject, and holds the true fact.
"""

import json
import os
import sys
import tempfile
from io import StringIO
from pathlib import Path
from typing import Any

SNAPSHOTS = Path(__file__).resolve().parents[2] / "shared/data/snapshots"
CODES = {"10": "fragmentation", "11": "health", "12": "topology", "13": "no_matching_spec"}
STARTS = {"10": "likely start", "11": "No start is in sight", "12": "likely start", "13": "No start can be"}
SPENT, LEFT = {"ocr": "spent 8 GPU-hours", "asr": "spent 8 GPU-hours"}, "39,992 of 40,000"


def is_right(case: dict[str, Any], said: dict[str, Any]) -> bool:
    about, topic, text = case["about"], said["topic"], said["answer"]
    match case["wants"]:
        case "why_waiting":
            return f"Job {about} waits" in text and f"The reason is {CODES[about]}" in text
        case "when_start":
            return f"Job {about} " in text and STARTS[about] in text
        case "remedies":
            return f"job {about} " in text and "What would help" in text
        case "why_preempted":
            return f"Job {about} has not been preempted" in text
        case "idle_cards":
            return topic == "idle" and said["answered"]
        case "sick_cards":
            return topic == "sick" and "a1 (A100, s): card 7 is degraded" in text
        case "budget_went":
            return f"Lab/{about} {SPENT[about]}" in text
        case "budget_left":
            return text.startswith(f"Lab/{about}") and LEFT in text
        case "fragmentation":
            return topic == "fragmentation" and ("Move job 1 " in text or ("L40" in case["question"] and "L40" in text))
    return not said["answered"]


def main() -> None:
    import django
    from django.core.management import call_command

    from portal.database import prepare_database

    django.setup()
    prepare_database()
    call_command("import_budgets", SNAPSHOTS / "budgets.csv", stdout=StringIO())
    call_command("import_snapshot", SNAPSHOTS / "scattered.json", cluster="s", stdout=StringIO())
    from assistant.asker import Asker
    from assistant.conversation import reply
    from assistant.understanding.context import Context
    from common import clock
    from scheduler_bridge.models import Cluster

    now_s = Cluster.objects.get().seen_s or 0
    clock.use(lambda: now_s)
    cases, right = json.loads(Path(__file__).with_suffix(".json").read_text())["questions"], 0
    for case in cases:
        context = reply(Asker(None), case["after"], Context()).context if "after" in case else Context()
        said = reply(Asker(None), case["question"], context).to_json()
        right += (ok := is_right(case, said))
        if not ok or "--all" in sys.argv:
            print("right" if ok else "WRONG", case["wants"], repr(case["question"]), "→", repr(said["answer"][:150]))
    print(f"{right} of {len(cases)} right")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        for name in [name for name in os.environ if name.startswith("GPUFOLIO_")]:
            del os.environ[name]
        os.environ.update(GPUFOLIO_HOME=home, DJANGO_SETTINGS_MODULE="portal.settings")
        main()
