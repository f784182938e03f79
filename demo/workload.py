"""What the lab's teams submit, from a seed. The history and the live clusters draw on one stream."""

import math
import random
from collections.abc import Iterator
from typing import Any

from demo import lab
from demo.lab import Team
from engine.units import CARD, DAY_S, HOUR_S, MINUTE_S
from scheduler_bridge.backends.simulated.world import SimulatedJob

SPREAD = 0.7  # The standard deviation of the logarithm of a job's length.
PEAK = 2.4  # No team's pace is ever above this multiple of its mean.
DEBUG_JOBS_A_DAY = 0.6  # For each team.
SESSIONS_A_DAY = 0.2
# A service's replicas of one card each: the hour at which each comes up, and for how many hours.
REPLICAS = ((0, 24), (0, 24), (0, 24), (6, 16), (7, 14), (8, 12), (9, 9), (10, 6), (11, 4))


class Workload:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def between(self, from_s: int, to_s: int, stretch: float = 1) -> list[tuple[str, dict[str, Any]]]:
        """Each job's cluster, and the fields of its `SimulatedJob` but for the id. In order of submission.

        `stretch` gives the same demand in fewer, longer jobs, which makes old history quick to live through.
        """
        jobs = [
            (team.cluster, {"account": team.account, "models": list(team.models)} | job)
            for team in (*lab.TEAMS, lab.SIDE_WORK, lab.STRAYS)
            for job in (
                self._replicas(team, from_s, to_s) if team.serves else self._research(team, from_s, to_s, stretch)
            )
        ]
        return sorted(jobs, key=lambda item: item[1]["submit_s"])

    def _research(self, team: Team, from_s: int, to_s: int, stretch: float) -> Iterator[dict[str, Any]]:
        draw, members = self._random, lab.members_of(team)
        weight = sum(lab.MODELS[model].weight for model in team.models) / len(team.models)
        median_s = team.hours * HOUR_S * stretch
        mean_cost = weight * sum(team.sizes) / len(team.sizes) * median_s * math.exp(SPREAD**2 / 2)
        for at_s in self._arrivals(team, team.appetite * lab.funded_rate(team) / mean_cost, from_s, to_s):
            cards = draw.choice(team.sizes)
            length_s = round(median_s * min(6, draw.lognormvariate(0, SPREAD)))
            yield {
                "submit_s": at_s,
                "user": members[int(len(members) * draw.random() ** 2)],  # A few do most of the work.
                "name": f"{team.work}-{draw.choice(('base', 'sweep', 'ablation', 'final'))}-{draw.randrange(100)}",
                "job_class": "training",
                "parts": cards * CARD,
                "remaining_s": length_s,
                "min_runtime_s": draw.choice((None, None, 4 * HOUR_S, 2 * HOUR_S)),
                "priority": draw.choice((0, 0, 0, 1)),
                "needs": {"checkpoints": draw.random() < 0.7, "same_domain": cards == 16},
                "gives_up_at_s": at_s + round(draw.uniform(0.5, 2.5) * DAY_S * stretch),
            }
        for job_class, a_day, parts, limit_s in (
            ("debug", DEBUG_JOBS_A_DAY, CARD, 15 * MINUTE_S),
            ("interactive", SESSIONS_A_DAY, CARD // 2, 4 * HOUR_S),
        ):
            for at_s in self._arrivals(team, a_day / DAY_S / stretch, from_s, to_s):
                yield {
                    "submit_s": at_s,
                    "user": draw.choice(members),
                    "name": f"{team.work}-{'debug' if job_class == 'debug' else 'notebook'}",
                    "job_class": job_class,
                    "parts": parts,
                    "remaining_s": round(limit_s * draw.uniform(0.2, 0.95)),
                    "time_limit_s": limit_s,
                    "idle_after_s": HOUR_S if job_class == "interactive" and draw.random() < 0.3 else None,
                    "gives_up_at_s": at_s + 4 * HOUR_S,
                }

    def _replicas(self, team: Team, from_s: int, to_s: int) -> Iterator[dict[str, Any]]:
        for day in range(from_s // DAY_S, to_s // DAY_S + 1):
            is_weekend = (day + 3) % 7 >= 5
            for number, (hour, hours) in enumerate(REPLICAS[:6] if is_weekend else REPLICAS):
                if from_s <= (at_s := day * DAY_S + hour * HOUR_S) < to_s:
                    yield {
                        "submit_s": at_s,
                        "user": lab.members_of(team)[0],
                        "name": f"{team.work}-replica-{number}",
                        "job_class": "serving",
                        "parts": CARD,
                        "remaining_s": hours * HOUR_S,
                        "gives_up_at_s": at_s + hours * HOUR_S,
                    }

    def _arrivals(self, team: Team, per_second: float, from_s: int, to_s: int) -> Iterator[int]:
        """A Poisson stream that follows the working day and the team's own seasons."""
        phase = sum(team.account.encode())
        at_s = from_s + self._random.expovariate(per_second * PEAK)
        while at_s < to_s:
            day = 1 - 0.5 * math.cos(math.tau * (at_s / DAY_S - 2 / 24))
            season = 1 + 0.6 * math.sin(phase + math.tau * at_s / ((25 + phase % 20) * DAY_S))
            if self._random.random() * PEAK < day * season:
                yield int(at_s)
            at_s += self._random.expovariate(per_second * PEAK)


def numbered(jobs: list[tuple[str, dict[str, Any]]]) -> dict[str, tuple[str, SimulatedJob]]:
    """By a key that is unique across clusters. Each cluster counts its own ids, as schedulers do."""
    last_ids = dict.fromkeys(lab.CLUSTERS, 1000)
    found = {}
    for cluster, values in jobs:
        last_ids[cluster] += 1
        found[f"{cluster}/{last_ids[cluster]}"] = cluster, SimulatedJob(id=str(last_ids[cluster]), **values)
    return found
