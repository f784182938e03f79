"""Tries each piece of advice in the simulator, with the true run times and arrivals that the advice never saw.

python -m benchmarks.remedies [--states N] [--with-chances N]
"""

import argparse
from collections import Counter

from engine.advice.lifting import Lift, without
from engine.advice.reasons import checked_reasons
from engine.advice.trial import Trial
from tests.engine.advice.moments import chances_for, random_moment, remedies_for


def main(states: int, with_chances: int) -> None:
    offered: Counter[str] = Counter()
    held: Counter[str] = Counter()
    deciding: Counter[str] = Counter()
    unexplained = 0
    for seed in range(states):
        moment = random_moment(seed)
        case = moment.case
        codes = [checked.reason.code for checked in checked_reasons(Trial(case))]
        deciding.update(codes[:1])
        unexplained += bool(codes) and "no_matching_spec" not in codes and not Trial(without(case, set(Lift))).placed
        for remedy in remedies_for(case):
            offered[remedy.change.kind] += 1
            held[remedy.change.kind] += moment.real_start_s(remedy.change.applied(case)) <= remedy.start_s
        for chance in chances_for(case, moment.statistics) if seed < with_chances else ():
            offered["chances"] += 1
            held["chances"] += moment.real_start_s(chance.change.applied(case)) < moment.real_start_s(case)
    print("| Advice | Offered | Held |\n|---|---|---|")
    for kind, times in offered.most_common():
        print(f"| {kind} | {times} | {held[kind]} |")
    print("\nDeciding reasons:", ", ".join(f"{code} {times}" for code, times in deciding.most_common()))
    print(f"Jobs that still waited with every lift applied: {unexplained}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, default=1000)
    parser.add_argument("--with-chances", type=int, default=200, help="In how many of them chances are tried too.")
    options = parser.parse_args()
    main(options.states, options.with_chances)
