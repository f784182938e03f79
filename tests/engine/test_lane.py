"""Rules 6 and 7: the fast lane, shared cards and approved exceptions."""

import pytest

from engine.actions import Cause, End
from engine.decide import decide
from engine.jobs import JobClass
from engine.policy import Policy
from engine.tree import Exemption, ExemptionKind, WhenSpent
from engine.units import CARD, DAY_S, HOUR_S
from tests.engine.builders import NOW_S, codes, job, nodes, project, running, snapshot, starts

DEBUG, SESSION, SERVING = ({"job_class": c} for c in (JobClass.DEBUG, JobClass.INTERACTIVE, JobClass.SERVING))
LANE = {  # A job of the project that is last in line, and whether it gets the lane.
    "debug": (job("new", "birch", 2, **DEBUG), True),
    "session": (job("new", "birch", **SESSION), True),
    "too wide": (job("new", "birch", 4, **DEBUG), False),
    "too long": (job("new", "birch", time_limit_s=HOUR_S, **DEBUG), False),
    "training": (job("new", "birch"), False),
}


@pytest.mark.parametrize(("new", "fast"), LANE.values(), ids=list(LANE))
def test_who_gets_the_lane(new, fast):
    decision = decide(snapshot(nodes(1), running("old", "alder", hours=9), new), Policy())
    assert [(action.cause, action.deadline_s) for action in decision.actions] == [(Cause.LANE, NOW_S + 30)] * fast


def test_the_lane_breaks_no_protection():
    assert decide(snapshot(nodes(1), running("old"), job("new", **DEBUG)), Policy()).actions == ()


def test_one_lane_job_at_a_time_for_each_user():
    jobs = [job(name, "birch", user=name[0], **DEBUG) for name in ("x1", "x2", "y1")]
    decision = decide(snapshot(nodes(1), *jobs, job("first", gpus=6)), Policy())
    assert set(starts(decision)) == {"x1", "y1", "first"}


def test_the_reserve_is_lent_to_unfunded_work_and_taken_back():
    policy = Policy(lane_reserve=0.25)
    decision = decide(snapshot(nodes(1), *(job(str(index)) for index in range(9))), policy)
    assert [start.funded for start in starts(decision).values()] == [True] * 6 + [False] * 2
    runs = running("safe", gpus=6), running("lent", gpus=2, funded=False)
    assert decide(snapshot(nodes(1), *runs, job("new", **DEBUG)), policy).preempted == ["lent"]


RESERVES = {  # Nodes of 8 cards, settings, and how many cards get no protection.
    "one node is too small for one": (1, {}, 0),
    "two nodes keep room for a debug job": (2, {}, 2),
    "a large pool keeps its share": (25, {}, 4),
    "it follows the largest debug job": (2, {"debug_max_cards": 1}, 1),
    "the least size is a setting": (2, {"lane_reserve_from_cards": 17}, 0),
    "it can be switched off": (2, {"lane_reserve": 0}, 0),
}


@pytest.mark.parametrize(("count", "settings", "kept"), RESERVES.values(), ids=list(RESERVES))
def test_the_size_of_the_reserve(count, settings, kept):
    now = snapshot(nodes(count), *(job(str(index)) for index in range(8 * count)))
    funded = [start.funded for start in starts(decide(now, Policy(**settings))).values()]
    assert (len(funded), funded.count(False)) == (8 * count, kept)


@pytest.mark.parametrize(
    ("left", "when_spent", "funded"),
    [(-1, WhenSpent.BORROW, [True]), (-500, WhenSpent.BORROW, [False]), (-1, WhenSpent.STOP, [])],
)
def test_debugging_on_a_spent_budget(left, when_spent, funded):
    now = snapshot(nodes(1), job("new", **DEBUG), tree=[project("alder", left=left, when_spent=when_spent)])
    assert [start.funded for start in starts(decide(now, Policy())).values()] == funded


ENDINGS = {
    "idle session": (running("old", gpus=1, idle_since_s=NOW_S - HOUR_S // 2, **SESSION), Cause.IDLE),
    "briefly idle": (running("old", gpus=1, idle_since_s=NOW_S - 60, **SESSION), None),
    "no telemetry": (running("old", gpus=1, hours=3, **SESSION), None),
    "long session": (running("old", gpus=1, hours=4, **SESSION), Cause.OVERLONG),
    "long debug job": (running("old", gpus=1, hours=0.3, **DEBUG), Cause.OVERLONG),
    "idle training pays and stays": (running("old", gpus=1, idle_since_s=NOW_S - HOUR_S), None),
}


@pytest.mark.parametrize(("run", "cause"), ENDINGS.values(), ids=list(ENDINGS))
def test_lane_runs_end(run, cause):
    actions = decide(snapshot(nodes(1), run), Policy()).actions
    assert actions == ((End(job_id="old", deadline_s=NOW_S + 30, cause=cause),) if cause else ())


def test_slices_share_a_card_but_training_keeps_a_whole_one():
    slices = [job(f"s{index}", gpus=1 / 7, user=str(index), **SESSION) for index in range(8)]
    decision = decide(snapshot(nodes(1), *slices, job("train", gpus=0.5, job_class=JobClass.TRAINING)), Policy())
    spots = {name: start.spots[0] for name, start in starts(decision).items()}
    assert [spots[f"s{index}"].cards for index in range(8)] == [(0,)] * 7 + [(1,)]
    assert (spots["train"].cards, spots["train"].parts) == ((2,), CARD)


def test_a_slice_displaces_only_the_unfunded_slice_on_a_shared_card():
    runs = running("safe", gpus=0.5), running("free", gpus=0.5, funded=False, wants_unfunded=True)
    assert decide(snapshot(nodes(1, cards=1), *runs, job("new", gpus=0.5)), Policy()).preempted == ["free"]


@pytest.mark.parametrize(("turns", "started"), [(1, 1), (3, 3)])
def test_short_jobs_take_turns_on_a_card(turns, started):
    now = snapshot(nodes(1, cards=1), *(job(str(index), time_limit_s=600) for index in range(4)))
    found = starts(decide(now, Policy(turns_per_card=turns))).values()
    assert [(start.takes_turns, start.spots[0].parts) for start in found] == [(turns > 1, CARD // turns)] * started


def exemption(kind, of="birch", ends_at_s=NOW_S + DAY_S, **extra):
    return (Exemption(kind=kind, project_id=of, starts_at_s=NOW_S - DAY_S, ends_at_s=ends_at_s, **extra),)


@pytest.mark.parametrize(("ends_at_s", "victims"), [(NOW_S + 1, []), (NOW_S, ["old"])])
@pytest.mark.parametrize("kind", [ExemptionKind.SERVING, ExemptionKind.PROTECTION])
def test_an_exemption_protects_until_its_date(kind, ends_at_s, victims):
    exemptions = exemption(kind, ends_at_s=ends_at_s, cards=8, protection_s=2 * DAY_S)
    now = snapshot(nodes(1), running("old", hours=20, **SERVING), job("new", gpus=8), exemptions=exemptions)
    assert decide(now, Policy()).preempted == victims


def test_serving_is_always_charged_and_stays_under_its_cap():
    jobs = [job(name, "birch", 2, **SERVING) for name in "12"]
    exemptions = exemption(ExemptionKind.SERVING, cards=3)
    decision = decide(snapshot(nodes(1), *jobs, tree=[project("birch", left=-9)], exemptions=exemptions), Policy())
    assert [(name, start.funded) for name, start in starts(decision).items()] == [("1", True)]
    assert codes(decision, "2") == ["quota"]


def test_a_flagship_run_reserves_from_the_back_of_the_line():
    jobs = running("old", "alder"), job("first", gpus=8), job("flagship", "birch", 8)
    now = snapshot(nodes(1), *jobs, exemptions=exemption(ExemptionKind.RESERVATION, job_id="flagship"))
    assert [(r.job_id, r.expected_start_s) for r in decide(now, Policy()).reservations] == [
        ("flagship", NOW_S + 7 * HOUR_S)
    ]


def test_training_that_the_scheduler_put_on_slices_counts_as_slices():
    runs = [running(str(index), gpus=1 / 7, job_class=JobClass.TRAINING) for index in range(7)]
    assert "new" in starts(decide(snapshot(nodes(1, cards=2), *runs, job("new")), Policy()))
