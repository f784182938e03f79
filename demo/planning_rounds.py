"""The generated lab's rounds. Proposals, marks and results are all drawn at random."""

import random
from datetime import timedelta

from budgets.models import TreeNode
from budgets.planning.models import Outcome, Proposal, Review
from budgets.planning.rounds import Weighted, open_round, save_round
from budgets.quarters import Quarter
from common import clock
from demo import lab
from engine.units import HOUR_S
from people.models import User

CRITERIA = [
    Weighted("Impact", 50, "What changes for our users or the field if this works"),
    Weighted("Readiness", 30, "The code, data and people are there to use the time"),
    Weighted("Efficiency", 20, "The amount fits the result, and past time was used well"),
]
PROMISES = {  # With what came of each, if it was met, partly met or missed.
    "Beat our best {} model on the held-out set": (
        "Ahead on every split.",
        "Ahead on two splits of three.",
        "No gain.",
    ),
    "Hand our {} checkpoint over for the product": ("It is in use.", "Handed over, and not yet in use.", "It slipped."),
    "Halve the cost of one {} experiment": ("It costs under half.", "It costs a third less.", "It costs the same."),
}
COMMENTS = ("The plan is clear, and so is the test of success.", "The full amount looks generous.", "", "")
LEFT_FOR_THE_VISITOR = 3


def hold_round(quarter: Quarter, draw: random.Random, *, is_decided: bool, has_results: bool) -> None:
    """In the round under way, the visitor's team has yet to propose, and leadership has some left to score."""
    users = User.objects.in_bulk(field_name="username")
    projects = {node.name: node for node in TreeNode.objects.projects()}
    panel = {lab.members_of(team)[1]: team for team in (lab.TEAMS[0], lab.TEAMS[9])}
    call = save_round(
        actor=users["leadership"],
        portfolio=TreeNode.objects.get(path=lab.ROOT),
        quarter=quarter,
        deadline=clock.today() if is_decided else quarter.first_day - timedelta(days=14),
        reviewers=["leadership", *panel],
        brief="We fund work that reaches users or settles an open question. Say what you would show at the end.",
        criteria=CRITERIA,
    )
    open_round(actor=users["leadership"], call=call)
    teams = [team for team in lab.TEAMS if not team.serves and (is_decided or team is not lab.VISITORS_TEAM)]
    proposals = Proposal.objects.bulk_create(
        Proposal(
            round=call,
            project=projects[team.account],
            summary=f"Scale up our {team.account} work on {team.cluster}, in runs of up to {max(team.sizes)} cards.",
            minimum_gpu_seconds=_hours(team, quarter, draw.uniform(0.5, 0.8)) * HOUR_S,
            full_gpu_seconds=_hours(team, quarter, draw.uniform(1.1, 1.7)) * HOUR_S,
            gpu_models=list(team.models),
            first_day=quarter.first_day,
            last_day=quarter.last_day,
        )
        for team in teams
    )
    authors, outcomes, reviews = [], [], []
    for number, (team, proposal) in enumerate(zip(teams, proposals, strict=True)):
        lead = "team-lead" if team is lab.VISITORS_TEAM else lab.members_of(team)[0]
        authors.append(Proposal.authors.through(proposal=proposal, user=users[lead]))
        for promise in draw.sample(list(PROMISES), 2):
            outcomes.append(outcome := Outcome(proposal=proposal, promise=promise.format(team.account)))
            if has_results:
                [index] = draw.choices(range(3), (6, 3, 1))
                outcome.verdict, outcome.result = Outcome.Verdict.values[index], PROMISES[promise][index]
        merit = draw.uniform(2.3, 4.7)
        reviewers = [name for name, own in panel.items() if own is not team]
        if is_decided or number >= LEFT_FOR_THE_VISITOR:
            reviewers.append("leadership")
        for name in reviewers:
            marks = [min(5, max(1, round(draw.gauss(merit, 0.7)))) for _ in CRITERIA]
            comment = draw.choice(COMMENTS)
            reviews.append(Review(proposal=proposal, reviewer=users[name], marks=marks, comment=comment, version=1))
    Proposal.authors.through.objects.bulk_create(authors)
    Outcome.objects.bulk_create(outcomes)
    Review.objects.bulk_create(reviews)
    if is_decided:
        call.decided_s = clock.now_s()
        call.save()


def _hours(team: lab.Team, quarter: Quarter, of_its_budget: float) -> int:
    return int(round(lab.funded_rate(team) * quarter.days * 24 * of_its_budget, -2))
