"""What the assistant says of itself."""

import re

from django.urls import reverse

from assistant.answer import ITEM, Answer, Link, cannot
from assistant.asked import Asked

EXAMPLES = ["How much did we use last month?", "Why is my job waiting?", "When will our budget run out?"]
TOPICS = [
    "a job: why it waits, when it starts or ends, what stopped it, what it cost and how well it used its cards",
    "budgets: what is left, when it runs out, and what was owed and delivered",
    "usage and cost, by project, user, model, cluster or day, and what new jobs would cost",
    "cards: what is free, held, idle or sick, now or at a past time",
    "the queue, waits, losses and fragmentation",
    "what a word means, how to do something, and a cluster's settings",
]


def abilities(asked: Asked) -> Answer:
    lines = ["I answer from the portal's own figures, and change nothing. Ask me about:", *(ITEM + t for t in TOPICS)]
    return Answer(lines=lines, suggestions=EXAMPLES)


def thanks(asked: Asked) -> Answer:
    return Answer(lines=["You are welcome."])


def buy(asked: Asked) -> Answer:
    answer = cannot("That takes a replay of your history on other hardware, which Buy or rent, under Reports, runs.")
    answer.links = [Link("Reports", reverse("report-index"))]
    return answer


def no_changes(asked: Asked) -> Answer:
    text = asked.query.text
    answer = cannot("I cannot do that: I only explain, and change nothing.")
    if re.search(r"repack|defrag|approve|reject", text):
        answer.lines.append(
            "A repack is proposed from the waiting job's page, and an admin decides on it in the inbox."
        )
        answer.links = [Link("Inbox", reverse("inbox"))]
    elif re.search(r"budget|hours|transfer|grant|quota|allocation|credit|refund", text):
        answer.lines.append("GPU time is granted and transferred on a budget's page, by an owner of its portfolio.")
        answer.links = [Link("Budgets", reverse("portfolio"))]
    else:
        answer.lines.append("Jobs are changed with the scheduler's own commands, and nodes by an operator.")
    return answer
