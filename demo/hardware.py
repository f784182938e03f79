"""Gives the demo a finished comparison of hardware."""

from datetime import timedelta

from common import clock
from engine.capacity.changes import Action
from replays.buy_or_rent.in_command import compare_now
from replays.buy_or_rent.question import Question, Step

DAYS = 14  # Few, as the demo starts only once they have been replayed for every option.


def compare_hardware() -> None:
    steps = [
        *(Step(action=Action.BUY, cards=cards, model=model) for model in ("A100", "H100") for cards in (16, 32, 64)),
        Step(action=Action.RENT, cards=64, model="H100", price=4.2),
    ]
    last_day = clock.today() - timedelta(days=1)
    question = Question(
        cluster="borealis",
        first_day=last_day - timedelta(days=DAYS - 1),
        last_day=last_day,
        options=tuple((step,) for step in steps),
        growth_percent=20,
        target_hours=8,
    )
    compare_now(question, lambda share: None)
