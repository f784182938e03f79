"""What each release stored opens whole today, and gives that release's figures. CI runs this on both databases."""

import gzip
import json
import re

import pytest

from tests.promises.sites import HERE, Site

RELEASES = sorted(path.parent for path in HERE.glob("*/backup.zip"))
TIMINGS = ("cpu_ms_per_pod",)
WHY_4 = ("why/?job=4&cluster=sim", "why 4 --cluster sim")
NO_HEAD_OF_LINE = {
    "part": "Head-of-line blocking",
    "card_hours": 0,
    "share": 0,
    "cost": 0,
    "meaning": "Free, while jobs that fitted stood behind one that did not.",
}
START_OF_4 = {
    "earliest": "2026-11-10T11:12:34+01:00",
    "likely": "2026-11-10T12:37:00+01:00",
    "latest": "2026-11-11T00:16:12+01:00",
}
ASK = "ask/?question=How much is left for alder?"
READ_AS = "\nRead as: balance · Lab/Vision/alder · 2026Q4 · remaining."
ONE_WITHOUT_LIMIT = "\n1 job has no time limit, and may take more."
FOUR_WITHOUT_LIMIT = "\n4 jobs have no time limit, and may take more.\n1 project in it is short of time:"


def with_figures(then):
    more = ". Its project is 12% over its share of the cluster. No job ahead of it wants these cards. The first"
    return then.replace("0 are free", "none is free").replace("; the first", more)


def why_4_today(then):
    start = "in 1 h 57 min, at 10 Nov 2026 12:37 CET. The range is 32 min to 13 h 36 min."
    return re.sub(r"in 2 h 52 min.*", start, with_figures(then).replace("The reason is higher_priority. ", ""))


# Figures that a release got wrong, with their right values. The changelog tells users of each.
CORRECTED = {
    # An overdraft counted as 0 unused. These are now what `report balances` always gave as remaining.
    "reports/2/?period=2026Q3 rows 0 unused": 390,
    "reports/2/?period=2026Q3 rows 1 unused": -30,
    "reports/2/?period=2026Q3 rows 2 unused": -30,
    # An open report left out imported history. Delivered is now all that was used, and over owed it gives the Impact
    # that the release's cockpit showed.
    **{
        f"reports/2/?period=2026Q4 rows {row} {name}": hours
        for rows, both in {(0,): (224.0417, 199.5083), (1, 2): (143.5833, 123.0833), (3, 4): (80.4583, 76.425)}.items()
        for row in rows
        for name, hours in zip(("owed", "delivered"), both, strict=True)
    },
    # The waterfall has a new part, of which this site has nothing.
    "operations/overview/ tables waterfall count": 11,
    "operations/overview/ tables waterfall rows": lambda then: [*then[:3], NO_HEAD_OF_LINE, *then[3:]],
    # Reasons give more figures and no code. Starts come from futures that are drawn for the whole queue.
    **{f"{asked} reasons 0 text": with_figures for asked in WHY_4},
    **{f"{asked} start {name}": time for asked in WHY_4 for name, time in START_OF_4.items()},
    **{f"{asked} answer": why_4_today for asked in WHY_4},
    **{f"operations/queue/ tables {table} rows 0 reason": "Cards in use" for table in ("demand", "waiting")},
    # Captions say what the figure means.
    **{f"operations/{view}/ figures 3 note": "mean activity, 13% measured" for view in ("overview", "idle")},
    "operations/queue/ figures 3 note": "9 in 10 of them waited no longer",
    # A balance gives the share that is used, and names the jobs whose commitment is unknown.
    "balance alder answer": lambda then: then.replace(" used.", " used (7%).") + ONE_WITHOUT_LIMIT,
    "balance/ answer": lambda then: then.replace(" used.", " used (10%).").replace(
        "26 Dec.", "27 Dec." + FOUR_WITHOUT_LIMIT
    ),
    # The assistant says how it read the question, and its context is the typed query.
    f"{ASK} answer": lambda then: then.replace(" used.", " used (7%).") + ONE_WITHOUT_LIMIT + READ_AS,
    f"{ASK} context": "measure=balance&project=alder&figure=remaining",
    f"{ASK} suggestions": ["Where did it go?"],
    # The forecast's band is calibrated. Its middle is as it was.
    "balances/?period=2026Q4 results 0 outlook earliest": "2026-12-27",
}
BAND = re.compile(r"balances/4/burn-down/ forecast \d+ (low|high)")
BAND_MOVES_BY = 10  # GPU-hours at most, of a band that is up to 424 wide.
PLACES_BY_ITS_SEARCH = """
from scheduler_bridge.state.policy import policy_of
from tuning.models import Evolution
search = Evolution.objects.get()
assert policy_of(search.cluster).tuning == search.tuning
"""


def differences(then, now, place=""):
    """Later releases may add fields, but neither drop nor alter one."""
    if isinstance(then, dict) and isinstance(now, dict):
        for name, value in then.items():
            if name in now:
                yield from differences(value, now[name], f"{place} {name}".strip())
            else:
                yield f"{place} {name} is missing"
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for number, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{place} {number}")
    elif BAND.fullmatch(place):
        if abs(then - now) > BAND_MOVES_BY:
            yield f"{place} should be near {then}, and is {now}"
    elif not place.endswith(TIMINGS):
        corrected = CORRECTED.get(place, then)
        if (expected := corrected(then) if callable(corrected) else corrected) != now:
            yield f"{place} should be {expected!r:.200}, and is {now!r:.200}"


@pytest.mark.parametrize("kept_as", ["database", "backup"])
@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_it_opens_with_the_same_figures(release, kept_as, empty_database, tmp_path):
    site = Site(tmp_path / "home", empty_database.url)
    vendor = "postgresql" if site.url else "sqlite"
    if kept_as == "backup":
        site.run("restore", release / "backup.zip")
    else:
        site.load(release / f"{vendor}.sql.gz")
        if vendor == "postgresql":  # Any first command upgrades SQLite.
            site.run("migrate")
    site.run("why", "4", "--cluster", "sim")  # It runs the futures, as a server would have.
    now = json.loads(site.run_script(HERE / "read_figures.py"))
    site.run("audit")
    site.run("shell", "--no-imports", "-c", PLACES_BY_ITS_SEARCH)
    then = json.loads(gzip.decompress((release / "figures.json.gz").read_bytes()))
    found = list(differences(then["backup" if kept_as == "backup" else vendor], now))
    assert not found, "\n".join(found)
