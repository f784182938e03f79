"""From a typed query to its answer. Whoever made the query, this checks it and answers it within the asker's rights."""

from django.utils.module_loading import import_string

from assistant.answer import Answer, cannot
from assistant.asked import Asked
from assistant.asker import Asker
from assistant.measures import MEASURES, misfit, sides
from assistant.query import Query
from common.errors import Refused
from common.templatetags.figures import amount


def answer_to(asker: Asker, query: Query) -> tuple[Answer, str]:
    """The answer, and how the query was read."""
    if wrong := misfit(query):
        return cannot(wrong[1]), ""
    function = import_string(f"assistant.topics.{MEASURES[query.measure].function}")
    try:
        asked = [Asked(asker, side) for side in sides(query)]
        answers = [function(side) for side in asked]
    except Refused as error:
        return cannot(str(error)), ""
    if declined := next((answer for answer in answers if not answer.answered), None):
        return declined, ""
    readings = [side.reading(answer.job) for side, answer in zip(asked, answers, strict=True)]
    if len(answers) == 1:
        return answers[0], " · ".join(readings[0])
    names = [" · ".join(part for part in own if part not in other) for own, other in (readings, readings[::-1])]
    shared = [part for part in readings[0] if part in readings[1]]
    return _compared(answers, names), " · ".join([*shared, " against ".join(names)])


def _compared(answers: list[Answer], names: list[str]) -> Answer:
    lines = []
    for name, answer in zip(names, answers, strict=True):
        first, *rest = answer.text.split("\n")
        lines += [first if name.casefold() in first.casefold() else f"{name}: {first}", *rest]
    key = next(iter(answers[0].figures), "")
    first_value, second_value = (answer.figures.get(key) for answer in answers)
    if key in _ADDITIVE and first_value is not None and second_value is not None:
        gap, unit = first_value - second_value, _ADDITIVE[key]
        verdict = (
            f"{names[gap < 0]} has {amount(abs(gap))} {unit} more than {names[gap >= 0]}" if gap else "They are equal"
        )
        lines.append(f"{verdict}. Together: {amount(first_value + second_value)}.")
    links = list(dict.fromkeys(link for answer in answers for link in answer.links))
    return Answer(lines=lines, links=links, figures={name: a.figures for name, a in zip(names, answers, strict=True)})


_ADDITIVE = {
    **dict.fromkeys(("gpu_hours", "remaining", "budget", "used"), "GPU-hours"),
    **dict.fromkeys(("free", "held", "installed"), "cards"),
    "card_hours": "card-hours",
    "cost": "in cost",
    "jobs": "jobs",
}
