"""From a question to its query. The site's clock stands on Tuesday 10 November 2026."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from assistant.asker import Asker
from assistant.manual_index import TASKS, passage_at
from assistant.understanding.reading import Declined, read
from tests.assistant.readings import DECLINED, READINGS


def query_of(user, questions):
    query = None
    for question in questions.split(" >> "):
        query = read(Asker(user), question, query).query
    return query


def in_short(user, questions):
    try:
        slots = query_of(user, questions).given()
    except Declined as reason:
        return f"declined: {reason}"
    return " ".join([slots.pop("measure"), *(f"{name}={value}" for name, value in slots.items() if name != "text")])


def test_what_each_question_asks(scattered, lab):
    found = [(text, in_short(lab.admin, text), query) for text, query in READINGS]
    assert "\n".join(f"{text} => {got}" for text, got, query in found if set(got.split()) != set(query.split())) == ""


def test_a_word_with_no_place_is_named(scattered, lab):
    found = [(text, word, in_short(lab.admin, text)) for text, word in DECLINED]
    assert "\n".join(f"{text} => {got}" for text, word, got in found if "declined" not in got or word not in got) == ""


def test_a_slip_is_mended_aloud_and_a_name_that_only_looks_alike_is_not(scattered, lab, chat):
    assert 'I took "aldre" for "alder".' in chat(lab.member, "how much does aldre have left").to_json()["answer"]
    for name in ("elder", "alter", "alder2", "alders", "burnt-x"):
        assert not chat(lab.member, f"how much does {name} have left").answer.answered


def test_quarters_follow_the_fiscal_year(lab, settings):
    settings.FISCAL_YEAR_START_MONTH = 7
    periods = [query_of(lab.admin, f"what did we spend {when}").period for when in ("in Q1", "last fiscal year")]
    assert periods == ["2027Q1", "2025-07-01..2026-06-30"]


ADDITIONS = {
    "in September": ("period", "2026-09"),
    "in 2026-08": ("period", "2026-08"),
    "on sim": ("cluster", "sim"),
    "on H100s": ("model", "H100"),
    "for hidden-user": ("user", "hidden-user"),
    "for birch": ("project", "birch"),
}
FRESH = [text for text, query in READINGS if " >> " not in text and query.split()[0] != "change"]
UNKNOWN_WORDS = st.from_regex(r"[jqxz][aeiou][b-z]{4,7}", fullmatch=True) | st.sampled_from(
    ["pretraining", "bob", "训练"]
)


@settings(max_examples=200, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(FRESH), st.sampled_from(list(ADDITIONS)) | UNKNOWN_WORDS.map("for {}".format), st.booleans())
def test_what_is_added_to_a_question_changes_its_query_or_is_declined(scattered, lab, chat, text, addition, is_first):
    question = f"{addition}, {text}" if is_first else f"{text.rstrip('?')} {addition}?"
    if addition not in ADDITIONS:
        assert not chat(lab.admin, question).answer.answered
        return
    try:
        query = query_of(lab.admin, question)
    except Declined:
        return
    slot, value = ADDITIONS[addition]
    assert value == getattr(query, slot) or (query.compare, query.against) == (slot, value)


@pytest.mark.parametrize("text", ["how do I make a token", "how can I transfer time", "what does pace mean"])
def test_the_manual_and_the_glossary_answer(lab, chat, text):
    said = chat(lab.member, text)
    assert (said.topic, said.answer.answered) == ("define", True)
    assert max(text.split()[-2:], key=len) in said.answer.text.lower()


def test_the_index_of_the_manual_leads_somewhere():
    assert [place for task in TASKS for place in task.places if not passage_at(*place)] == []


def test_a_how_to_question_gets_the_passage_that_tells_how(lab, chat):
    wanted = {
        "How do I submit an unfunded job?": "--qos=gpufolio-free",
        "how do I mark my job as a debug job": "--qos=gpufolio-debug",
        "how do I set a minimum runtime": "min-runtime=",
        "how do I reserve GPUs": "Request time",
        "how do I request more time": "Request time",
        "How do I apply for next quarter's budget?": "Planning",
        "how can I delete a project": "archives",
        "How do I import jobs from sacct?": "sacct",
        "How do I add someone to my project?": "Members",
        "Which qos do I use for debugging?": "gpufolio-debug",
        "Explain card-hours to me": "one card",
        "Do unfunded jobs get preempted?": "at once",
        "How can I give a project more hours?": "Grant",
        "How can I stop gpufolio from changing the scheduler?": "Pause",
        "how do I protect my job from preemption": "are safe for",
        "how do I add a cluster": "Connect",
        "How do I revoke a token?": "revoke",
        "How do I return unused hours?": "Request time",
        "What is an award?": "funder",
        "what is a statement": "bill",
    }
    said = {text: chat(lab.member, text).answer.text.partition("\n")[0] for text in wanted}
    assert {text: line for text, line in said.items() if wanted[text] not in line} == {}


@pytest.mark.parametrize("text", ["how do I install pytorch", "how do I delete the weather", "what is a zebra"])
def test_a_weak_match_in_the_manual_is_declined(lab, chat, text):
    assert not chat(lab.member, text).answer.answered
