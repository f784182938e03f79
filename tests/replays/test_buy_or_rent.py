import json
from datetime import date
from decimal import Decimal
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from background.models import Task
from budgets.pricing import set_rate
from common.errors import Refused
from dashboards.summaries.keeping import summarize
from replays.buy_or_rent import running
from replays.buy_or_rent.changes import start_comparison
from replays.buy_or_rent.results import result_of
from tests.background.support import run_now
from tests.builders import load_jobs, load_nodes, signed_in
from tests.replays.conftest import asking, step

PAGE, API = "/replays/hardware/", "/api/v1/hardware-comparisons/"
HOURS = 96


def rate(model, price=None, speed=None, **options):
    numbers = {"price": price and Decimal(price), "speed": speed and Decimal(speed)}
    set_rate(actor=None, model=model, weight=Decimal(1), since=date(2026, 10, 1), as_typed=True, **numbers, **options)


def compared(*options, **values):
    task = start_comparison(actor=None, question=asking(*options, **{"policy": "fifo", **values}))
    run_now(task)
    assert task.problem == ""
    return result_of(task)


def command(*words):
    out = StringIO()
    call_command("compare_hardware", "--cluster=main", "--to=2026-10-04", *words, stdout=out, stderr=StringIO())
    return out.getvalue()


def test_the_answer_is_the_cheapest_option_that_meets_the_target(history):
    rate("H100", price="9")
    rate("H100", price="2", cluster="main")
    result = compared(step("buy", 4, "h100"), step("buy", 16, "H100"), step("rent", 8, "H100", price=3.0))
    today, too_few, bought, rented = result["options"]
    assert (today["cost"], today["work"], today["p90_wait_s"]) == (8 * 2 * HOURS, 8 * HOURS, 95 * 3600)
    assert (too_few["extra_cost"], too_few["cost_per_extra_card_hour"]) == (4 * 2 * HOURS, None)
    assert (bought["extra_work"], bought["p90_wait_s"]) == (8 * 95, 0)
    assert bought["cost_per_extra_card_hour"] == pytest.approx(16 * 2 * HOURS / (8 * 95), abs=1e-4)
    assert (rented["rented_card_hours"], rented["cost_per_extra_card_hour"]) == (8 * 91, 3)
    assert result["cards_needed"][0] == {"curve": "Buy H100", "too_few": 4, "enough": 16}
    assert result["answer"] == (
        "Rent up to 8 H100 after 4 h: the cheapest option with a p90 wait under 1 d. "
        "It gives 4 h, against 3 d 23 h on today's hardware. It costs 2,184 USD more over these days."
    )


def test_a_missing_price_is_unknown_and_a_purchase_is_written_off(history):
    result = compared(step("buy", 16, "H100", purchase=35_064.0, price=0.5), step("buy", 8, "H100"))
    today, priced, unpriced = result["options"]
    assert (today["cost"], priced["cost"], priced["extra_cost"]) == (None, None, 16 * 1.5 * HOURS)
    assert (unpriced["extra_cost"], unpriced["cost_per_extra_card_hour"]) == (None, None)
    assert result["answer"].startswith("Buy 8 H100: the smallest option")
    assert compared(step("buy", 1, "H100"))["answer"].startswith("No option brings the p90 wait under 1 d.")


def test_work_is_measured_by_the_model_that_a_job_ran_on(lab):
    load_nodes("n1,8,V100")
    header = "job,account,gpus,submit,start,end,model"
    load_jobs("1,alder,8,2026-10-01T00:00Z,2026-10-01T00:00Z,2026-10-03T00:00Z,V100", header=header)
    load_nodes("n1,8,V100", "n2,8,H100")
    rate("V100", speed="1")
    result = compared(step("retire", 8, "H100"), speeds={"h100": 3})
    assert [row["work"] for row in result["options"]] == [8 * 48 / 2] * 2  # Today's average card has a speed of 2.
    assert result["answer"].startswith("No more cards are needed")


def test_a_site_without_budgets_gets_an_answer(db, site_clock):
    load_nodes("n1,8,H100")
    load_jobs(*(f"{n},a,8,2026-10-01T00:00Z,2026-10-0{n}T00:00Z,2026-10-0{n + 1}T00:00Z" for n in (1, 2, 3)))
    today, bought = compared(step("buy", 16, "H100"), policy="fairshare")["options"]
    assert (today["p90_wait_s"], bought["p90_wait_s"], bought["owed_delivered"]) == (48 * 3600, 0, None)


def test_free_gains_are_unknown_until_something_tells_them(lab):
    load_nodes("n1,8,H100", "n2,4,H100")
    load_jobs(
        "1,alder,8,2026-10-01T00:00Z,2026-10-01T00:00Z,2026-10-05T00:00Z",
        "2,birch,8,2026-10-01T01:00Z,2026-10-05T00:00Z,2026-10-05T01:00Z",
    )
    assert compared()["free"] == {"idle": None, "fragmented": None, "days": 0, "measured": None}
    summarize()
    free = compared()["free"]
    assert (free["idle"], free["days"], free["fragmented"]["card_hours"]) == (None, 4, 4 * 95)


def test_workers_give_the_same_result_as_one_process(history, monkeypatch):
    options = step("buy", 8, "H100"), step("rent", 8, "H100")
    alone = compared(*options, growth_percent=50)
    monkeypatch.setattr(running, "JOBS_WORTH_WORKERS", 0)
    monkeypatch.setattr(running, "MOST_WORKERS", 2)
    assert compared(*options, growth_percent=50) == alone
    assert alone["jobs"] == 3


@pytest.mark.parametrize(
    ("option", "values", "words"),
    [
        (step("buy", 8, "B200"), {}, "relative speed of H100 and B200 is unknown"),
        (step("buy", 8, "H1000"), {"speeds": {"H100": 1}}, "Did you mean"),
        (step("buy", 8, "H100"), {"speeds": {"A100": 1}}, "No card or option has the model"),
        (step("buy", 8, "H100"), {"speeds": {"H100": float("nan")}}, "must be from 0.001"),
        (step("buy", 0, "H100"), {}, "cards must be from 1"),
        (step("buy", 8, "H100", after_hours=1), {}, "only rented cards"),
        (step("retire", 9, "H100"), {}, "has 8 such cards"),
        (step("retire", 8, "H100"), {}, "leaves no cards"),
        ((step("rent", 8, "H100"),) * 2, {}, "only one model"),
        (step("buy", 8, "H100"), {"target_hours": 96}, "No job can wait 4 d"),
        (step("buy", 8, "H100"), {"growth_percent": -1}, "growth_percent must be"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(history, option, values, words):
    with pytest.raises(Refused, match=words):
        start_comparison(actor=None, question=asking(option, **values))
    assert not Task.objects.exists()


def test_the_page_asks_for_a_missing_speed_and_then_compares(history):
    client = signed_in(history.owner)
    form = client.get(PAGE).context["form"]
    sent = {field.name: field.value() for field in form if field.value() is not None} | {"last_day": "2026-10-04"}
    sent |= {"joins_2": "and", "action_2": "retire", "cards_2": 8, "model_2": "H100", "model_1": "<b>B200"}
    refused = client.post(PAGE, sent)
    assert "relative speed of H100 and &lt;b&gt;B200" in refused.text
    assert "speed_<b>b200" in refused.context["form"].fields
    url = client.post(PAGE, sent | {"speed_h100": 1, "speed_<b>b200": 2}).url
    assert "Waiting for a worker" in client.get(url).text
    run_now(Task.objects.get())
    shown = client.get(url)
    assert "Rent up to 8 &lt;b&gt;B200 after 4 h and retire 8 H100" in shown.text
    assert "<b>B200" not in shown.text
    assert shown.context["curve"]["data"][0]["x"] == [0, 8]
    assert client.get(f"{url}again/").context["form"]["joins_2"].value() == "and"
    assert b"Today's hardware" in b"".join(client.get(f"{url}?csv=options").streaming_content)


def test_the_api_starts_shows_and_cancels(history):
    client = signed_in(history.owner)
    days = {"first_day": "2026-10-01", "last_day": "2026-10-04"}
    body = {"cluster": "main", "options": [[{"action": "buy", "cards": 8, "model": "H100", "price": 2}]], **days}
    first, second = (client.post(API, body, content_type="application/json").json()["id"] for _ in range(2))
    run_now(Task.objects.get(pk=first))
    assert client.get(f"{API}{first}/").json()["result"]["options"][1]["extra_cost"] == 8 * 2 * HOURS
    assert client.post(f"{API}{second}/cancel/").json()["state"] == "cancelled"
    assert [client.get(API).json()["count"], signed_in(history.lead).get(API).json()["count"]] == [2, 0]


def test_the_command(history):
    option = "--option=retire 8 h100 price=1 and buy 16 RTX 6000 price=0.25 node_cards=8"
    found = json.loads(command(option, "--speed=RTX 6000=1", "--speed=H100=2", "--named-models=any", "--format=json"))
    assert [row["extra_cost"] for row in found["options"]] == [0, (16 * 0.25 - 8) * HOURS]
    assert Task.objects.get(pk=found["id"]).state == "done"
    text = command("--policy=fifo")
    assert text.startswith("Buy 8 H100: the smallest option")
    assert "Reclaiming idle cards would give for free: unknown." in text
    for bad, words in (("--option=buy H100", "is not a change"), ("--option=buy 8 H100 cost=1", "is not understood")):
        with pytest.raises(CommandError, match=words):
            command(bad)
