"""How long the assistant takes to answer on the demo, in one process, as in a server that has been asked before."""

import argparse
import os
import statistics
import tempfile
import time

import django

TARGET_S = 0.3
REPEATS = 3
QUESTIONS = {
    "researcher": """How much did we use in October?|How much do we have left?|When do we run out?|What am I running?
        |Who killed my job?|What did job RUNNING cost?|When will job RUNNING finish?|Is job RUNNING efficient?
        |Why is job WAITING waiting?|When will job WAITING start?|What would help job WAITING?
        |Can we afford 200 jobs of 8 GPUs for 6 hours?|How much is an H100 hour?|How do I make a token?
        |How much does pretraining have left?""",
    "leadership": """Which project used the most last month?|Cost by model last quarter|Which projects will run out?
        |Who got the least of what they were owed?|How much was wasted this month?|Suggested moves|The brief
        |Last month's statement by cost centre|The 5 most expensive jobs this quarter|Did enforcing help?""",
    "operator": """How many H100s are free?|Why are cards idle?|Why were cards idle yesterday at 14:00?|What is broken?
        |Is atlas fragmented?|Occupancy by cluster|Idle rate by project|p90 wait by cluster|What is waiting?
        |How many jobs failed last week?""",
}


def measure() -> None:
    from assistant.asker import Asker
    from assistant.conversation import reply
    from people.models import User
    from scheduler_bridge.models import Job

    jobs, rows = Job.objects.filter(project__name="ocr").order_by("pk"), []
    for username, questions in QUESTIONS.items():
        asker = Asker(User.objects.get(username=username))
        for question in map(str.strip, questions.split("|")):
            for state in ("running", "waiting"):
                question = question.replace(state.upper(), jobs.filter(state=state)[0].job_id)
            times = []
            for _ in range(1 + REPEATS):
                cpu_s, wall_s = time.process_time(), time.perf_counter()
                said = reply(asker, question)
                times.append((time.process_time() - cpu_s, time.perf_counter() - wall_s))
            cpu_s, wall_s = map(statistics.median, zip(*times[1:], strict=True))
            rows.append((cpu_s, wall_s, times[0][0], said.topic, question))
    print("CPU ms  wall ms  first, CPU ms  measure")
    for cpu_s, wall_s, first_s, topic, question in sorted(rows):
        print(f"{cpu_s * 1000:6.0f} {wall_s * 1000:8.0f} {first_s * 1000:14.0f}  {topic:14} {question}")
    for name, seconds in (("CPU", [row[0] for row in rows]), ("Wall", [row[1] for row in rows])):
        quick = sum(each < TARGET_S for each in seconds)
        print(
            f"{name} time: median {statistics.median(seconds) * 1000:.0f} ms, {quick} of {len(rows)} within the target."
        )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as home:
        for name in [name for name in os.environ if name.startswith("GPUFOLIO_")]:
            del os.environ[name]
        os.environ.update(GPUFOLIO_HOME=home, DJANGO_SETTINGS_MODULE="portal.demo_settings")
        django.setup()
        from dashboards.summaries.keeping import summarize
        from demo.build import build
        from portal.database import prepare_database

        prepare_database()
        build()
        while summarize():  # The demo does this in the background, in its first minutes.
            pass
        measure()


if __name__ == "__main__":
    main()
