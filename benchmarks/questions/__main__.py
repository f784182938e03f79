"""Asks a frozen demo each question of a file, and prints the totals and every answer that is not right."""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.questions.expected import REFUSAL, Expected
from benchmarks.questions.frozen_demo import enter_demo


def read_questions(file: Path) -> Iterator[tuple[str, str, str]]:
    asker = ""
    for line in file.read_text().splitlines():
        if line.startswith("["):
            asker = line.strip("[]")
        elif line and not line.startswith("#"):
            question, spec = line.split(" | ")
            yield asker, question, spec


def judge(reply: dict[str, Any], expected: Expected) -> str:
    if not reply["answered"]:
        return "right" if expected is REFUSAL else "declined"
    answer = reply["answer"].partition("\nRead as:")[0]  # Repeating the question earns nothing.
    return "right" if expected.is_in(answer) else "wrong"


def score(options: argparse.Namespace) -> None:
    from benchmarks.questions.oracle import Oracle
    from benchmarks.questions.records import client_of

    oracle, verdicts = Oracle(), Counter[str]()
    for asker, text, spec in read_questions(options.file):
        question, expected = text.format_map(oracle.placeholders), oracle.expect(asker, spec)
        if options.oracle_only:
            print(f"{spec}: {expected}")
            continue
        response = client_of(asker).get("/api/v1/ask/", {"question": question})
        if response.status_code != 200:
            raise SystemExit(f"{question!r} got the status {response.status_code}.")
        verdict = judge(response.json(), expected)
        verdicts[verdict] += 1
        if verdict != "right" or options.all:
            print(f"{verdict.upper()} [{asker}] {question}\n  expected: {spec}: {expected}")
            print("  answer: " + response.json()["answer"].replace("\n", "\n    "))
    if total := verdicts.total():
        counts = (f"{verdicts[name]} {name} ({verdicts[name] / total:.1%})" for name in ("right", "declined", "wrong"))
        print(f"Of {total} model-written and model-labelled questions: {', '.join(counts)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).with_name("questions.txt"))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Keep the demo there, and use it again next time.")
    parser.add_argument("--all", action="store_true", help="Print the right answers too.")
    parser.add_argument("--oracle-only", action="store_true", help="Print what is expected, and ask nothing.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        enter_demo(options.keep or Path(home))
        score(options)


if __name__ == "__main__":
    main()
